"""Lays a tour out for the soft-tree kernel, and launches it."""

import numpy as np

from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.device import MOST_ROWS_AT_ONCE, Array, Device, Fixed, Scratch, Tables, check_index_range, fixed_if
from gpuxai.kernels.factors import ECHO_SLOT, POINT, POINTS_AT
from gpuxai.kernels.forest import LEAF
from gpuxai.kernels.forks import PLAIN_FORK, SPUR
from gpuxai.kernels.softtree import FEWEST_POINTS, MOST_POINTS, soft_tree
from gpuxai.kernels.steps import DOWN, ECHO, FORK, HERE, OP, PLAYER, TWIG, UP
from gpuxai.kernels.tour import Tour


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
        points = quadrature_points(tour.path_players).clip(FEWEST_POINTS)
        # A classifier's leaves add up to 1, so its last output's values are minus the sum of the others'.
        leaf_sums = forest.value[forest.left == LEAF].sum(axis=1)
        self._derived = int(forest.width == forest.outputs > 1 and np.allclose(leaf_sums, 1, rtol=0, atol=1e-12))
        self._width = forest.width - self._derived
        steps, interacting = tour.steps.copy(), len(self.pairs) > 0
        at_points, steps[:, POINTS_AT], rules = _point_factors(tour, points, interacting)
        echoes = tour.steps[:, ECHO]
        steps[:, ECHO_SLOT] = np.where(echoes < 0, -1, 2 * tour.steps[echoes >> 1, HERE] + (echoes & 1))
        steps[:, OP] = _ops(tour, link_starts if interacting else None)
        turns = _turns(tour, points, rules)
        self._turns = len(turns)
        self._tables = Tables(
            steps=steps,
            bitsets=tour.bitsets,
            turns=turns,
            factors=_step_factors(tour, self._width),
            at_points=at_points,
            link_starts=link_starts,
            links=links,
            pairs=self.pairs.astype(np.int32),
        )
        # More rows share the cost of setting a step up, as long as their scratch stays near the first cache.
        self._rows_at_once = MOST_ROWS_AT_ONCE // (2 if interacting or self._width > 1 else 1)
        stack = tour.slots * MOST_POINTS
        self._scratch = [
            Scratch(2 * forest.features, np.int32),
            *(Scratch(size, np.float32) for size in (stack, stack * self._width * (self._width > 1), tour.slots)),
            Scratch(MOST_POINTS, np.float32),
            *(Scratch(size, np.float32) for size in (stack * interacting, forest.outputs * self.cells)),
        ]

    def __call__(self, device: Device, codes: Array) -> Array:
        """Float32 values shaped (outputs × cells, rows)."""
        forest = self._forest
        result = device.empty((forest.outputs * self.cells, codes.shape[1]), np.float32)
        shape = forest.features, fixed_if(1, self._width), Fixed(len(self.pairs) > 0)
        sizes = self._turns, *shape, forest.outputs - self._derived, self._players, self.cells
        device.launch(
            soft_tree, *self._tables.on(device), *sizes, codes, result, *self._scratch, width=self._rows_at_once
        )
        if self._derived:
            result[-self.cells :] = 0 - result[: -self.cells].reshape(self._width, self.cells, -1).sum(axis=0)
        return result


def quadrature(count: int) -> np.ndarray:
    """Gauss-Legendre points on [0, 1], and their weights."""
    return (np.array(np.polynomial.legendre.leggauss(count)) + [[1], [0]]) / 2


def quadrature_points(path_features: np.ndarray) -> np.ndarray:
    """⌈d/2⌉ points are exact for d features on a path. Past 64 features, 4√d leave less than float32's error."""
    return np.ceil(np.minimum(path_features / 2, 4 * np.sqrt(path_features))).clip(1).astype(np.int64)


def _ops(tour: Tour, link_starts: np.ndarray | None) -> np.ndarray:
    """With links, only plain forks are done in one go, and only those that have a link for every pair."""
    ops, forks = tour.steps[:, OP].copy(), tour.forks()
    echoes = tour.steps[:, ECHO] >= 0
    plain = forks[~(echoes[forks] | echoes[forks + 1] | echoes[forks + 2])]
    if link_starts is None:
        ops[np.flatnonzero((ops[:-2] == DOWN) & (ops[1:-1] == TWIG) & (ops[2:] == UP))] = SPUR
        ops[forks] = FORK
    else:
        linked = np.diff(link_starts) == tour.places[:, 1]
        plain = plain[linked[plain + 1] & linked[plain + 2] & linked[plain + 3]]
    ops[plain] = PLAIN_FORK
    return ops


def _turns(tour: Tour, points: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """Each tree's points are shared evenly among as few turns as will do."""
    counts = -(-points // MOST_POINTS)
    tree = np.repeat(np.arange(len(points)), counts)
    turn = np.arange(len(tree)) - starts_of(counts)[tree]
    first, stop = (points[tree] * own // counts[tree] for own in (turn, turn + 1))
    spans = tour.starts[tree], tour.starts[tree + 1], tour.forest.tree_output[tree], stop - first
    return np.column_stack([*spans, first * POINT, rules[tree] + first * POINT]).astype(np.int32)


def _step_factors(tour: Tour, width: int) -> np.ndarray:
    forest = tour.forest
    anchors, twigs = forest.value.copy(), tour.steps[:, OP] == TWIG
    left, right = forest.left[tour.node], forest.right[tour.node]
    on_right = anchors[right[twigs]]
    anchors[tour.node[twigs]] = on_right + tour.shares[twigs, :1] * (anchors[left[twigs]] - on_right)
    anchored = np.arange(len(anchors))
    anchored[tour.node[~twigs]] = np.where(forest.left[left] == LEAF, left, right)[~twigs]
    for _ in range(tour.slots.bit_length()):
        anchored = anchored[anchored]
    gaps = anchors[anchored[left]] - anchors[anchored[right]]
    return np.hstack([tour.shares[:, [0, 1, 0]] * [1, 1, -1], gaps[:, :width] * forest.weight], dtype=np.float32)


def _point_factors(tour: Tour, points: np.ndarray, slopes: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table, where each step's factors lie, and each tree's rule. Most steps share their rule's."""
    step_points = np.repeat(points, np.diff(tour.starts))
    special = (tour.steps[:, ECHO] >= 0) | slopes & (tour.steps[:, OP] == DOWN)
    check_index_range(POINT * int(step_points @ special + points.sum()), "factors")
    blocks, places, rules, stored = [], np.empty_like(step_points), np.empty_like(points), 0
    for count in np.unique(points):
        t, w = quadrature(count)
        own = np.flatnonzero(special & (step_points == count))
        block = np.zeros((1 + len(own), count, POINT), np.float32)
        block[0] = np.column_stack([t, np.ones(count), w, -1 / (1 - t)])
        z = tour.echo_share[own, None]
        known = z + t * (1 - z)
        block[1:, :, 0], block[1:, :, 1] = t / known, z / known**2
        for side in range(2 * slopes):
            below = z * tour.shares[own, side, None]
            block[1:, :, 2 + side] = (1 - below) / (below + t * (1 - below))
        rules[points == count] = places[step_points == count] = stored
        places[own] += count * POINT * np.arange(1, len(block))
        blocks.append(block.ravel())
        stored += block.size
    return np.concatenate(blocks), places, rules


def _pair_links(tour: Tour, wanted: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if wanted is None:
        return np.zeros(1, np.int32), np.zeros(0, np.int32), np.zeros((0, 2), np.int32)
    feature = np.ascontiguousarray(tour.steps[:, PLAYER])
    most = int(np.diff(tour.starts) @ tour.path_players.astype(np.int64))
    check_index_range(2 * most, "pairs")
    starts, links = _last_ancestors(feature, tour.steps[:, OP] != DOWN, tour.parent, wanted, most)
    links[:, 0] = tour.slots_below(links[:, 0])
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
