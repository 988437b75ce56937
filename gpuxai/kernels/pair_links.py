"""The pairs of splits on one path, from which the soft tree gets interactions."""

from typing import NamedTuple

import numpy as np

from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.device import check_index_range
from gpuxai.kernels.steps import DOWN, OP, PLAYER
from gpuxai.kernels.tour import Tour


class Links(NamedTuple):
    """From each rising step to its nearest ancestor on every other player, if that pair is wanted."""

    starts: np.ndarray
    ancestors: np.ndarray
    pairs: np.ndarray
    """Places in an (F, F) array."""


def links_of(tour: Tour, wanted: np.ndarray | None) -> Links:
    if wanted is None:
        return Links(np.zeros(1, np.int32), *np.zeros((2, 0), np.int32))
    feature = np.ascontiguousarray(tour.steps[:, PLAYER])
    most = int(np.diff(tour.starts) @ tour.path_players.astype(np.int64))
    check_index_range(2 * most, "pairs")
    starts, links = _last_ancestors(feature, tour.steps[:, OP] != DOWN, tour.parent, wanted, most)
    return Links(starts, *links.T)


def linked_pairs(links: Links, players: int) -> np.ndarray:
    return np.column_stack(np.divmod(np.flatnonzero(np.bincount(links.pairs)), players))


@compiled
def _last_ancestors(
    feature: np.ndarray, rising: np.ndarray, parent: np.ndarray, wanted: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    starts, links = np.zeros(len(feature) + 1, np.int32), np.empty((most, 2), np.int32)
    seen_by = np.zeros(len(wanted), np.int32)
    count = 0
    for step in range(len(feature)):
        own, ancestor = feature[step], parent[step]
        seen_by[own] = step + 1
        while rising[step] and ancestor >= 0:
            other = feature[ancestor >> 1]
            if seen_by[other] != step + 1 and wanted[own, other]:
                links[count, 0], links[count, 1] = ancestor, min(own, other) * len(wanted) + max(own, other)
                count += 1
            seen_by[other] = step + 1
            ancestor = parent[ancestor >> 1]
        starts[step + 1] = count
    return starts, links[:count]
