"""Lays a tour out for the soft-tree kernel, and launches it."""

import numpy as np

from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.device import (
    Array,
    Device,
    Fixed,
    Scratch,
    Tables,
    check_index_range,
    fixed_if,
)
from gpuxai.kernels.forest import LEAF
from gpuxai.kernels.softtree import GAPS, soft_tree
from gpuxai.kernels.tour import DOWN, HERE, OP, PLAYER, TWIG, Tour

USUAL_POINTS = 3
"""Exact to depth 6, the boosters' default. The kernel is compiled apart for it."""


class SoftTree:
    """SHAP values or, given an (F, F) mask of the pairs wanted, interaction values.

    `pairs` (P, 2) lists the wanted pairs that share a path. All others are exactly 0. A main
    effect is the SHAP value less the listed pairs, so it needs all of its feature's.
    """

    def __init__(self, tour: Tour, wanted: np.ndarray | None = None) -> None:
        forest = self._forest = tour.forest
        self.base_values = forest.intercept + forest.weight * tour.by_output(tour.tree_means)
        link_starts, links, self.pairs = _pair_links(tour, wanted)
        self._players = tour.player_count
        self.cells = self._players + len(self.pairs)
        points = quadrature_points(tour.path_players)
        self._common_points = USUAL_POINTS if points.max() <= USUAL_POINTS else 0
        points = points.clip(self._common_points)
        # A classifier's leaves add up to 1, so its last output's values are minus the sum of the others'.
        leaf_sums = forest.value[forest.left == LEAF].sum(axis=1)
        self._derived = int(forest.width == forest.outputs > 1 and np.allclose(leaf_sums, 1, rtol=0, atol=1e-12))
        self._width = forest.width - self._derived
        factors, offsets = _factors(tour, points, self._width, slopes=len(self.pairs) > 0)
        trees = np.column_stack([tour.starts[:-1], tour.starts[1:], forest.tree_output, points, offsets])
        self._tables = Tables(
            steps=tour.steps,
            bitsets=tour.bitsets,
            trees=trees.astype(np.int32),
            factors=factors,
            link_starts=link_starts,
            links=links,
            pairs=self.pairs.astype(np.int32),
        )
        stack = tour.slots * int(points.max())
        sizes = (
            stack,
            stack * self._width,
            tour.slots,
            max(int(points.max()), self._width),
            stack * (len(self.pairs) > 0),
            forest.outputs * self.cells,
        )
        self._scratch = [Scratch(size, np.float32) for size in sizes]

    def __call__(self, device: Device, codes: Array) -> Array:
        """Float32 values shaped (outputs × cells, rows)."""
        forest = self._forest
        result = device.empty((forest.outputs * self.cells, codes.shape[1]), np.float32)
        shape = Fixed(self._common_points), fixed_if(1, self._width), Fixed(len(self.pairs) > 0)
        sizes = len(forest.roots), *shape, forest.outputs - self._derived, self._players, self.cells
        device.launch(soft_tree, *self._tables.on(device), *sizes, codes, result, *self._scratch)
        if self._derived:
            result[-self.cells :] = 0 - result[: -self.cells].reshape(self._width, self.cells, -1).sum(axis=0)
        return result


def quadrature(count: int) -> np.ndarray:
    """Gauss-Legendre points on [0, 1], and their weights."""
    return (np.array(np.polynomial.legendre.leggauss(count)) + [[1], [0]]) / 2


def quadrature_points(path_features: np.ndarray) -> np.ndarray:
    """⌈d/2⌉ points are exact for d features on a path. Past 64 features, 4√d leave less than float32's error."""
    return np.ceil(np.minimum(path_features / 2, 4 * np.sqrt(path_features))).clip(1).astype(np.int64)


def _factors(tour: Tour, points: np.ndarray, width: int, slopes: bool) -> tuple[np.ndarray, np.ndarray]:
    """The table of factors, with each tree's two offsets. Trees with equal points are laid out together."""
    forest = tour.forest
    anchors, twigs = forest.value.copy(), tour.steps[:, OP] == TWIG
    left, right = forest.left[tour.node], forest.right[tour.node]
    on_right = anchors[right[twigs]]
    anchors[tour.node[twigs]] = on_right + tour.shares[twigs, :1] * (anchors[left[twigs]] - on_right)
    anchored = np.arange(len(anchors))
    anchored[tour.node[~twigs]] = right[~twigs]
    for _ in range(tour.slots.bit_length()):
        anchored = anchored[anchored]
    gaps = anchors[anchored[left]] - anchors[anchored[right]]

    lengths = np.diff(tour.starts)
    strides = GAPS + width + points * (4 if slopes else 2)
    order = np.argsort(points, kind="stable")
    starts = starts_of((lengths * strides)[order])
    offsets = np.empty_like(points)
    offsets[order] = starts[:-1]
    rules, step_points = np.empty_like(points), np.repeat(points, lengths)
    stored = int(starts[-1])
    check_index_range(stored, "factors")
    table = np.empty(stored + int(np.unique(points).sum()), np.float32)
    for count in np.unique(points):
        t, w = quadrature(count)
        own = step_points == count
        z = tour.echo_share[own, None]
        shares = tour.shares[own][:, [0, 1, 0]] * [1, 1, -1]
        blocks = [shares, gaps[own, :width] * forest.weight, t / (known := z + t * (1 - z)), w * z / known**2]
        for side in range(2 * slopes):
            below = z * tour.shares[own, side, None]
            blocks.append((1 - below) / (below + t * (1 - below)))
        first, stride = offsets[points == count].min(), strides[points == count][0]
        np.concatenate(blocks, axis=1, out=table[first : first + len(z) * stride].reshape(len(z), stride))
        table[stored : stored + count] = -1 / (1 - t)
        rules[points == count] = stored
        stored += count
    return table, np.column_stack([offsets, rules])


def _pair_links(tour: Tour, wanted: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if wanted is None:
        return np.zeros(1, np.int32), np.zeros(0, np.int32), np.zeros((0, 2), np.int32)
    feature = np.ascontiguousarray(tour.steps[:, PLAYER])
    most = int(np.diff(tour.starts) @ tour.path_players.astype(np.int64))
    check_index_range(2 * most, "pairs")
    starts, links = _last_ancestors(feature, tour.steps[:, OP] != DOWN, tour.parent, wanted, most)
    links[:, 0] = (tour.steps[links[:, 0] >> 1, HERE] | 1) + 1 + (links[:, 0] & 1)
    occurs = np.zeros(wanted.size, bool)
    occurs[links[:, 1]] = True
    links[:, 1] = (len(wanted) - 1 + np.cumsum(occurs))[links[:, 1]]
    return starts, links, np.argwhere(occurs.reshape(wanted.shape))


@compiled
def _last_ancestors(
    feature: np.ndarray, rising: np.ndarray, parent: np.ndarray, wanted: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each rising step, its nearest ancestor on every other feature, with the pair's place in an (F, F) array."""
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
