"""Lays a tour out for the sweep's kernels, and launches them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.device import Array, Device, Notes, Scratch, Tables, fixed_if
from gpuxai.kernels.events import Grid, grid_events, running_sums, share_walks
from gpuxai.kernels.lanes import BIT_ROWS, WIDTH
from gpuxai.kernels.links import Link
from gpuxai.kernels.moments import MOMENTS, all_moments, needed_moments
from gpuxai.kernels.steps import ECHO, FEATURE, FORK, OP
from gpuxai.kernels.sweep import CELL, EVENT, EVENT_STOP, FIRST_EVENT, GRID_ROLES, on_grid
from gpuxai.kernels.tour import Tour
from gpuxai.kernels.walk import ALL_ROWS, FIRST_MARK, LISTED, MARKS, MOVERS, NO_ROWS, STRAYED, STRAYS

MOST_GRID_CELLS = 1 << 17
"""Of one walk, over all outputs: 16 MB for 32 rows. More grids take more walks."""


class Rows(NamedTuple):
    """Both Columns. There is an offset for each output, or none."""

    codes: Array
    offsets: Array


class Sweep:
    """What the sweep's kernels share: the leaves as summands, and the stacks."""

    def __init__(self, tour: Tour) -> None:
        forest = tour.forest
        self.tour = tour
        unit = _fixed_point_unit(tour)
        self.sum_dtype, self.dtype = ("int32", "float32") if unit else ("float64", "float64")
        leaves = tour.leaves().swapaxes(1, 2)
        has_split = np.diff(tour.starts) > 0
        steps = tour.steps.copy()
        steps[tour.forks(), OP] = FORK
        self.notes = FIRST_MARK + tour.slots * MARKS
        self.tables = Tables(
            steps=steps,
            bitsets=tour.bitsets,
            leaves=(np.rint(leaves / unit) if unit else leaves).astype(self.sum_dtype),
            trees=np.column_stack([tour.starts[:-1], tour.starts[1:], forest.tree_output])[has_split],
        )
        self._scales = np.concatenate([[(unit or 1.0) * forest.weight, 1], tour.intercept])
        self.outputs = forest.outputs
        self.sizes = int(has_split.sum()), forest.features, fixed_if(1, forest.width), forest.outputs

    @property
    def rows_at_once(self) -> int:
        """Fewer where a split changes more bytes, which would no longer stay in the cache."""
        return BIT_ROWS if self.sum_dtype == "int32" and self.tour.forest.width == 1 else WIDTH

    def scratch(self, cells: int, buckets: int = 0, responses: int = 1) -> list[Scratch]:
        """What all the sweep's kernels end with, from `codes` on."""
        forest, outputs = self.tour.forest, self.outputs
        summed = self.tour.slots * forest.width, (LISTED + 1) * forest.width, outputs, outputs * cells
        return [
            Scratch(2 * forest.features, np.int32),
            Notes(self.notes + buckets),
            *(Scratch(size, self.sum_dtype) for size in summed),
            *(Scratch(size, self.dtype) for size in (outputs + 1, outputs * responses)),
        ]

    def scales(self, device: Device, link: Link) -> Array:
        return device.table((self._scales * link.slope).astype(self.dtype))

    def echoes(self, players: np.ndarray) -> np.ndarray:
        """The tour's own will do, unless some player has several features."""
        grouped = np.bincount(players[players >= 0]).max(initial=0) > 1
        return self.tour.echoes(players) if grouped else self.tour.steps[:, ECHO]

    def roles(self, players: np.ndarray, echoes: np.ndarray, count: int) -> np.ndarray:
        """With the walk's own filled in, so that every row may take the other side of a player's splits."""
        roles = np.zeros((len(echoes), count), np.int32)
        roles[:, MOVERS] = np.where(players >= 0, ALL_ROWS, NO_ROWS)[self.tour.steps[:, FEATURE]]
        roles[:, STRAYS] = self.tour.slots_below(echoes) * MARKS + STRAYED
        return roles

    def grid_tables(self, grids: Sequence[Grid], anchored: bool = False) -> dict[str, np.ndarray]:
        """The roles and the events. Curves that will be `anchored` at a known value need none at their first cell."""
        players = self.tour.players([grid.features for grid in grids])
        starts, events = grid_events(self.tour, grids)
        if anchored:
            kept = ~np.isin(events[:, CELL], starts_of([grid.cells for grid in grids]))
            starts, events = starts_of(kept)[starts], events[kept]
        roles = self.roles(players, self.echoes(players), GRID_ROLES)
        roles[:, FIRST_EVENT], roles[:, EVENT_STOP] = starts[:-1] * EVENT, starts[1:] * EVENT
        return {"roles": roles, "events": events}


def _fixed_point_unit(tour: Tour) -> float | None:
    """The unit in which int32 holds every sum, if that is fine enough.

    Integer sums do not depend on their order, so rows that reach the same leaves tie exactly, and
    they take half the room of float64. Sums on the way may wrap around, and come back.
    A forest's votes are left in its library's float64.
    """
    forest = tour.forest
    largest = tour.by_output(np.maximum.reduceat(np.abs(forest.value), forest.roots)).max()
    squares = np.add.reduceat(tour.leaf_reach[:, None] * forest.value**2, forest.roots)
    spread = np.sqrt(tour.by_output((squares - tour.tree_means**2).clip(0)).max())
    unit = 2.0 ** (int(np.frexp(largest * 1.001)[1]) - 31)  # with room for the leaves' rounding
    rounding = unit * np.sqrt(len(forest.roots) * forest.width / forest.outputs / 12)
    return None if forest.averaged or not rounding <= 2e-6 * spread else unit


class GridSweep:
    """Responses on grids, their cells laid end to end in C order. Grids that share no feature share a walk."""

    def __init__(self, sweep: Sweep, grids: Sequence[Grid], link: Link) -> None:
        self._sweep, self._link = sweep, link
        self._walks: list[tuple[Tables, int, int]] = []
        sets, cells = [grid.features for grid in grids], [grid.cells for grid in grids]
        for together in (grids[span] for span in share_walks(sets, cells, MOST_GRID_CELLS // sweep.outputs)):
            runs = running_sums(together)
            tables = Tables(**sweep.grid_tables(together), runs=runs)
            self._walks.append((tables, sum(grid.cells for grid in together), len(runs)))

    def moments(self, device: Device, rows: Rows, weights: Array, weighted: bool) -> np.ndarray:
        """Shaped (MOMENTS, outputs, cells)."""
        walks = [self._walk(device, walk, rows, weights, needed_moments(weighted))[1] for walk in self._walks]
        return np.concatenate([all_moments(device.to_host(totals), weighted) for totals in walks], axis=2)

    def each_row(self, device: Device, rows: Rows, weights: Array) -> Array:
        """Shaped (outputs, cells, rows)."""
        walks = [self._walk(device, walk, rows, weights, 0)[0] for walk in self._walks]
        return walks[0] if len(walks) == 1 else device.xp.concatenate(walks, axis=1)

    def _walk(
        self, device: Device, walk: tuple[Tables, int, int], rows: Rows, weights: Array, moments: int
    ) -> tuple[Array, Array]:
        sweep, (tables, cells, runs), pitch = self._sweep, walk, weights.shape[1]
        result = device.empty((0 if moments else sweep.outputs * cells, pitch), sweep.dtype)
        totals = device.xp.zeros(sweep.outputs * cells * MOMENTS)
        shared = *sweep.tables.on(device), sweep.scales(device, self._link), *tables.on(device)
        sizes = *sweep.sizes, self._link.kind, len(rows.offsets), cells, runs, moments
        device.launch(
            on_grid, *shared, *sizes, *rows, weights, result, totals, *sweep.scratch(cells), width=sweep.rows_at_once
        )
        return result.reshape(-1, cells, pitch), totals.reshape(sweep.outputs, cells, MOMENTS)
