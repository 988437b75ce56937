"""Lays a tour out for the soft-tree kernel, and launches it."""

from functools import cache

import numpy as np

from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.device import (
    MOST_ROWS_AT_ONCE,
    Array,
    Device,
    Fixed,
    Passing,
    Scratch,
    Stages,
    Tables,
    check_index_range,
    stage_starts,
)
from gpuxai.kernels.factors import ECHO_SLOT, FACTORS, GAP, POINT, POINTS_AT, PULL_LEFT, PULL_RIGHT
from gpuxai.kernels.forest import LEAF
from gpuxai.kernels.forks import PLAIN_FORK, SPUR
from gpuxai.kernels.pair_links import Links, linked_pairs, links_of
from gpuxai.kernels.quadrature import points_for_trees, quadrature
from gpuxai.kernels.softtree import FEWEST_POINTS, soft_tree
from gpuxai.kernels.steps import DOWN, ECHO, FORK, HERE, LEFT, OP, PARTNER, STEP, TWIG, UP
from gpuxai.kernels.tour import Tour

STEP_BYTES = 4 * (STEP + FACTORS)
PRUNED_SHARE, MOST_PRUNED_SPLITS = 0.9, 1 << 21
"""An output gets a layout of its own if under this share of the splits changes it. These take 300 bytes a split."""


class SoftTree:
    """SHAP values or, given an (F, F) mask of the pairs wanted, interaction values.

    `pairs` (P, 2) lists the wanted pairs that share a path. All others are exactly 0. A main
    effect is the SHAP value less the listed pairs, so it needs all of its feature's.

    Where leaves have several numbers, each takes a pass of its own, without the subtrees in which it is level.
    With many classes, those are most of an unpruned forest.
    """

    def __init__(self, tour: Tour, wanted: np.ndarray | None = None) -> None:
        forest = self._forest = tour.forest
        self.base_values = forest.intercept + forest.weight * tour.by_output(tour.tree_means)
        links = links_of(tour, wanted)
        self.pairs = linked_pairs(links, tour.player_count)
        self.cells = tour.player_count + len(self.pairs)
        levels = _levels(forest.value, forest.left, forest.right, tour.node[tour.steps[:, OP] != DOWN])
        splits, sizes = int((tour.steps[:, OP] != UP).sum()), np.isnan(levels).sum(axis=1)
        # A classifier's leaves add up to 1, so the values of its costliest output are minus the sum of the others'.
        leaf_sums = forest.value[forest.left == LEAF].sum(axis=1)
        adds_up = forest.width == forest.outputs > 1 and np.allclose(leaf_sums, 1, rtol=0, atol=1e-12)
        by_size = sizes.argsort(kind="stable")[: forest.width - adds_up]
        self._derived = int(np.setdiff1d(range(forest.width), by_size)[0]) if adds_up else None
        affordable = np.cumsum(sizes[by_size]) <= max(2 * splits, MOST_PRUNED_SPLITS)
        whole = cache(lambda: _Layout(tour, links, self.pairs))
        self._passes: dict[int, tuple[_Layout, Tables]] = {}
        for k, prune in zip(by_size.tolist(), affordable & (sizes[by_size] < PRUNED_SHARE * splits), strict=True):
            own = tour.pruned(~np.isnan(levels[k])) if prune else tour
            layout = _Layout(own, links_of(own, wanted), self.pairs) if prune else whole()
            self._passes[k] = layout, Tables(factors=_step_factors(own, layout.plain_forks, levels[k]))

    def __call__(self, device: Device, codes: Array) -> Array:
        """Float32 values shaped (outputs × cells, rows)."""
        width, pitch = self._forest.width, codes.shape[1]
        result = device.empty((width, self._forest.outputs // width * self.cells, pitch), np.float32)
        for k, (layout, factors) in self._passes.items():
            layout.launch(device, factors.on(device)[0], codes, result[k])
        if self._derived is not None:
            result[self._derived] = 0
            result[self._derived] = 0 - result.sum(axis=0)
        return result.reshape(width, -1, self.cells, pitch).swapaxes(0, 1).reshape(-1, pitch)


class _Layout:
    """All that the kernel needs but for the leaves."""

    def __init__(self, tour: Tour, links: Links, pairs: np.ndarray) -> None:
        forest, steps, interacting = tour.forest, tour.steps.copy(), len(pairs) > 0
        points = points_for_trees(tour).clip(FEWEST_POINTS)
        at_points, steps[:, POINTS_AT], shared = _point_factors(tour, points, interacting)
        echoes = tour.steps[:, ECHO]
        steps[:, ECHO_SLOT] = np.where(echoes < 0, -1, 2 * tour.steps[echoes >> 1, HERE] + (echoes & 1))
        steps[:, OP] = _ops(tour, links.starts if interacting else None)
        self.plain_forks = np.flatnonzero(steps[:, OP] == PLAIN_FORK)
        players, stage_trees = tour.player_count, stage_starts(np.diff(tour.starts) * STEP_BYTES)
        trees = tour.starts[:-1], tour.starts[1:], forest.tree_output // forest.width, points, shared
        cell_of = np.zeros(players**2 * interacting, np.int32)
        cell_of[pairs @ [players, 1]] = players + np.arange(len(pairs))
        self._tables = Tables(
            steps=steps,
            bitsets=tour.bitsets,
            trees=np.column_stack(trees).astype(np.int32),
            at_points=at_points,
            link_starts=links.starts,
            links=np.column_stack([tour.slots_below(links.ancestors), cell_of[links.pairs]]).astype(np.int32),
            pairs=pairs.astype(np.int32),
            stage_trees=stage_trees,
        )
        outputs, cells, stack = forest.outputs // forest.width, players + len(pairs), tour.slots * int(points.max())
        stages = Stages(len(stage_trees) - 1)
        self._sizes = stages, int(stages), forest.features, Fixed(interacting), outputs, players, cells
        stacks = [Passing(size, np.float32) for size in (stack, tour.slots, int(points.max()), stack * interacting)]
        self._scratch = Scratch(2 * forest.features, np.int32), *stacks, Scratch(outputs * cells, np.float32)
        # More rows share the cost of setting a step up, as long as their scratch stays near the first cache.
        self._rows_at_once = MOST_ROWS_AT_ONCE // (2 if interacting else 1)

    def launch(self, device: Device, factors: Array, codes: Array, result: Array) -> None:
        arguments = factors, *self._tables.on(device), *self._sizes, codes, result, *self._scratch
        device.launch(soft_tree, *arguments, width=self._rows_at_once)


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


@compiled
def _levels(value: np.ndarray, left: np.ndarray, right: np.ndarray, children_first: np.ndarray) -> np.ndarray:
    """For each of the leaves' numbers and each node: what all leaves below it have there, or NaN if they differ."""
    levels = np.empty((value.shape[1], len(value)))
    for k in range(len(levels)):
        for node in range(len(value)):
            levels[k, node] = value[node, k]
        for node in children_first:
            levels[k, node] = levels[k, left[node]] if levels[k, left[node]] == levels[k, right[node]] else np.nan
    return levels


def _step_factors(tour: Tour, plain_forks: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    anchors, twigs = leaves.copy(), tour.steps[:, OP] == TWIG
    left, right = tour.forest.left[tour.node], tour.forest.right[tour.node]
    on_right = anchors[right[twigs]]
    anchors[tour.node[twigs]] = on_right + tour.shares[twigs, 0] * (anchors[left[twigs]] - on_right)
    anchored = np.arange(len(anchors))
    anchored[tour.node[~twigs]] = np.where(tour.steps[:, LEFT] == 0, left, right)[~twigs]
    for _ in range(tour.slots.bit_length()):
        anchored = anchored[anchored]
    gaps = (anchors[anchored[left]] - anchors[anchored[right]]) * tour.forest.weight
    factors = np.column_stack([tour.shares[:, [0, 1, 0]] * [1, 1, -1], gaps]).astype(np.float32)
    for twig in (plain_forks + 1, plain_forks + 2):
        factors[twig, PULL_LEFT : PULL_RIGHT + 1] *= factors[twig, GAP, None]
    return factors


def _point_factors(tour: Tour, points: np.ndarray, slopes: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table, where each step's factors lie, and where each tree's shared ones do."""
    step_points = np.repeat(points, np.diff(tour.starts))
    ups = tour.steps[:, OP] == UP
    special = (tour.steps[:, ECHO] >= 0) & ~ups | slopes & (tour.steps[:, OP] == DOWN)
    check_index_range(POINT * int(step_points @ special + points.sum()), "factors")
    blocks, places, shared, stored = [], np.empty_like(step_points), np.empty_like(points), 0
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
        shared[points == count] = places[step_points == count] = stored
        places[own] += count * POINT * np.arange(1, len(block))
        blocks.append(block.ravel())
        stored += block.size
    rising = ups & (tour.steps[:, ECHO] >= 0)
    places[rising] = places[tour.steps[rising, PARTNER]]
    return np.concatenate(blocks), places, shared
