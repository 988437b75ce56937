"""Lays a tour out for the sweep's kernels, and launches them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuxai.kernels.device import Array, Device, Scratch, Tables, fixed_if
from gpuxai.kernels.events import Grid, grid_events, running_sums
from gpuxai.kernels.links import Link
from gpuxai.kernels.sweep import LOST, at_points, on_grid
from gpuxai.kernels.tour import Tour

MOST_GRID_CELLS = 1 << 17
"""Of one walk, over all outputs: 16 MB for a vector of rows. More grids take more walks."""


class Rows(NamedTuple):
    """Both Columns. There is an offset for each output, or none."""

    codes: Array
    offsets: Array


class Sweep:
    """What the two kernels share: the leaves as summands, and the stacks."""

    def __init__(self, tour: Tour) -> None:
        forest = tour.forest
        self.tour = tour
        unit = _fixed_point_unit(tour)
        self.sum_dtype, self.dtype = ("int32", "float32") if unit else ("float64", "float64")
        leaves = forest.value[np.stack([forest.left[tour.node], forest.right[tour.node]], axis=1)].swapaxes(1, 2)
        has_split = np.diff(tour.starts) > 0
        intercept = forest.intercept + forest.weight * tour.by_output(tour.tree_means * ~has_split[:, None])
        self.tables = Tables(
            steps=tour.steps,
            bitsets=tour.bitsets,
            leaves=(np.rint(leaves / unit) if unit else leaves).astype(self.sum_dtype),
            trees=np.column_stack([tour.starts[:-1], tour.starts[1:], forest.tree_output])[has_split],
        )
        self._scales = np.concatenate([[(unit or 1.0) * forest.weight, 1], intercept])
        self.outputs = forest.outputs
        self.sizes = int(has_split.sum()), fixed_if(1, forest.width), forest.outputs

    def scratch(self, cells: int) -> list[Scratch]:
        slots, width = self.tour.slots, self.tour.forest.width
        summed = [Scratch(size, self.sum_dtype) for size in (slots * width, self.outputs, self.outputs * cells)]
        return [Scratch(slots, np.int32), *summed, Scratch(2 * self.outputs, self.dtype)]

    def scales(self, device: Device, link: Link) -> Array:
        return device.table((self._scales * link.slope).astype(self.dtype))

    def players(self, groups: Sequence[Sequence[int]]) -> np.ndarray:
        players = np.full(self.tour.forest.features, LOST, np.int32)
        for player, features in enumerate(groups):
            players[list(features)] = player
        return players

    def at_points(self, device: Device, link: Link, rows: Rows, features: Sequence[int], points: Array) -> Array:
        """Responses shaped (outputs, points + 1, rows). Each feature has an equal share of `points` (points, rows)."""
        cells, pitch = len(points) + 1, rows.codes.shape[1]
        result = device.empty((self.outputs * cells, pitch), self.dtype)
        players = device.table(self.players([[feature] for feature in features]))
        repeats = len(points) // max(len(features), 1)
        sizes = *self.sizes, link.kind, len(rows.offsets), cells, repeats
        scratch = Scratch(cells + repeats, np.int32), *self.scratch(cells)
        tables = *self.tables.on(device), self.scales(device, link), players
        device.launch(at_points, *tables, *sizes, *rows, points, result, *scratch)
        return result.reshape(self.outputs, cells, pitch)


def _fixed_point_unit(tour: Tour) -> float | None:
    """The unit in which int32 holds every sum, if that is fine enough.

    Integer sums do not depend on their order, so rows that reach the same leaves tie exactly, and
    they take half the room of float64. A forest's votes are left in its library's float64.
    """
    forest = tour.forest
    largest = tour.by_output(np.maximum.reduceat(np.abs(forest.value), forest.roots)).max()
    squares = np.add.reduceat(tour.leaf_reach[:, None] * forest.value**2, forest.roots)
    spread = np.sqrt(tour.by_output((squares - tour.tree_means**2).clip(0)).max())
    unit = 2.0 ** (int(np.frexp(largest)[1]) - 30)
    rounding = unit * np.sqrt(len(forest.roots) * forest.width / forest.outputs / 12)
    return None if forest.averaged or not rounding <= 2e-6 * spread else unit


class GridSweep:
    """Responses on grids, their cells laid end to end in C order. Grids that share no feature share a walk."""

    def __init__(self, sweep: Sweep, grids: Sequence[Grid], link: Link) -> None:
        self._sweep, self._link = sweep, link
        self._walks: list[tuple[Tables, int, int]] = []
        for together in _share_walks(grids, MOST_GRID_CELLS // sweep.outputs):
            starts, events = grid_events(sweep.tour, together)
            runs = running_sums(together)
            players = sweep.players([grid.features for grid in together])
            tables = Tables(players=players, event_starts=starts, events=events, runs=runs)
            self._walks.append((tables, sum(grid.cells for grid in together), len(runs)))

    def totals(self, device: Device, rows: Rows, weights: Array) -> np.ndarray:
        """Weighted sums over the rows, shaped (outputs, cells)."""
        return np.concatenate([self._walk(device, walk, rows, weights, False) for walk in self._walks], axis=1)

    def each_row(self, device: Device, rows: Rows, weights: Array) -> np.ndarray:
        """Shaped (outputs, cells, rows)."""
        return np.concatenate([self._walk(device, walk, rows, weights, True) for walk in self._walks], axis=1)

    def _walk(
        self, device: Device, walk: tuple[Tables, int, int], rows: Rows, weights: Array, keep: bool
    ) -> np.ndarray:
        sweep, (tables, cells, runs) = self._sweep, walk
        result = device.empty((sweep.outputs * cells if keep else 1, weights.shape[1]), sweep.dtype)
        totals = device.xp.zeros(sweep.outputs * cells)
        sizes = *sweep.sizes, self._link.kind, len(rows.offsets), cells, runs, int(keep)
        arrays = *rows, weights, result, totals
        shared = *sweep.tables.on(device), sweep.scales(device, self._link)
        device.launch(on_grid, *shared, *tables.on(device), *sizes, *arrays, *sweep.scratch(cells))
        return device.to_host(
            result.reshape(sweep.outputs, cells, -1) if keep else totals.reshape(sweep.outputs, cells)
        )


def _share_walks(grids: Sequence[Grid], most_cells: int) -> list[list[Grid]]:
    walks: list[list[Grid]] = []
    taken: set[int] = set()
    cells = 0
    for grid in grids:
        if not walks or taken.intersection(grid.features) or cells + grid.cells > most_cells:
            walks.append([])
            taken, cells = set(), 0
        walks[-1].append(grid)
        taken.update(grid.features)
        cells += grid.cells
    return walks
