"""One sweep for several methods. It finds each feature's whole curve, with a cell for every code, and all read that."""

from collections.abc import Sequence

import numpy as np

from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.device import Array, Device, Scratch, Tables
from gpuxai.kernels.events import Grid, grid_events
from gpuxai.kernels.lanes import Column, Table, vectorized
from gpuxai.kernels.links import Link
from gpuxai.kernels.moments import MOMENTS, add_moments, all_moments, needed_moments
from gpuxai.kernels.reversals import Routes, total_moves_of
from gpuxai.kernels.sweep import respond, set_intercepts, walk
from gpuxai.kernels.sweep_tables import Rows, Sweep

CURVE = 7
FIRST_CELL, CODES, FIRST_MEAN, MEAN_STOP, FIRST_ROUTE, FIRST_READ, READ_STOP = range(CURVE)
"""A feature's ints: its cells, those whose moments are wanted, its routes or -1, and the points that read it."""


@vectorized
def along_curves(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    trees: Table,
    scales: Table,
    players: Table,
    event_starts: Table,
    events: Table,
    curves: Table,
    mean_codes: Table,
    reads: Table,
    route_codes: Table,
    route_starts: Table,
    tree_count: int,
    width: int,
    outputs: int,
    link: int,
    offset_count: int,
    curve_count: int,
    cells: int,
    mean_count: int,
    moments: int,
    given_count: int,
    codes: Column,
    offsets: Column,
    weights: Column,
    given: Column,
    result: Column,
    totals: Table,
    moves: Table,
    largest: Column,
    responses: Column,
    states: Column,
    values: Column,
    sums: Column,
    changes: Column,
    margins: Column,
) -> None:
    walk(
        steps, bitsets, leaves, trees, players, players, event_starts, events,
        tree_count, width, outputs, cells, 0, 0, codes, codes, states, values, sums, changes,
    )  # fmt: skip
    set_intercepts(scales, outputs, offset_count, offsets, margins)
    for at in range(0, curve_count * CURVE, CURVE):
        size = curves[at + CODES]
        for code in range(size):
            cell = curves[at + FIRST_CELL] + code
            if code > 0:
                for k in range(outputs):
                    changes[k * cells + cell] += changes[k * cells + cell - 1]
            respond(link, scales, outputs, cells, cell, sums, changes, margins)
            for k in range(outputs):
                responses[k * size + code] = margins[k]
        for k in range(outputs):
            for mean in range(curves[at + FIRST_MEAN], curves[at + MEAN_STOP]):
                add_moments(totals, k * mean_count + mean, moments, responses[k * size + mean_codes[mean]], weights[0])
            if curves[at + FIRST_ROUTE] >= 0:
                route = curves[at + FIRST_ROUTE] + k
                total_moves_of(route_codes, route_starts, route, k * size, responses, weights[0], moves, largest)
            for read in range(curves[at + FIRST_READ], curves[at + READ_STOP]):
                result[k * given_count + reads[read]] = responses[given[reads[read]] + k * size]


class JointSweep:
    def __init__(
        self, sweep: Sweep, link: Link, means: Sequence[Grid], routes: dict[int, np.ndarray], read: np.ndarray
    ) -> None:
        """`means` has a feature at most once, `routes` has codes by feature, and `read` has each point's feature."""
        self._sweep, self._link = sweep, link
        features = sorted({*(grid.features[0] for grid in means), *routes, *read.tolist()})
        sizes = sweep.tour.bins.sizes[features]
        grids = [Grid((at,), (np.arange(size),)) for at, size in zip(features, sizes, strict=True)]
        starts, events = grid_events(sweep.tour, grids)
        mean_starts, reads = starts_of([grid.cells for grid in means]), read.argsort(kind="stable")
        curves = np.zeros((len(features), CURVE), np.int32)
        curves[:, FIRST_CELL], curves[:, CODES], curves[:, FIRST_ROUTE] = starts_of(sizes)[:-1], sizes, -1
        averaged = np.searchsorted(features, [grid.features[0] for grid in means])
        curves[averaged, FIRST_MEAN], curves[averaged, MEAN_STOP] = mean_starts[:-1], mean_starts[1:]
        curves[np.searchsorted(features, list(routes)), FIRST_ROUTE] = sweep.outputs * np.arange(len(routes))
        curves[:, FIRST_READ], curves[:, READ_STOP] = (
            read[reads].searchsorted(features, side) for side in ("left", "right")
        )
        self._tables = Tables(
            players=sweep.players([grid.features for grid in grids]),
            event_starts=starts,
            events=events,
            curves=curves,
            mean_codes=np.concatenate([[], *(grid.codes[0] for grid in means)]).astype(np.int32),
            reads=reads.astype(np.int32),
        )
        self._routes = Routes(list(routes.values()) or [np.empty(0)], sweep.outputs)
        self._sizes = len(features), int(sizes.sum()), int(mean_starts[-1])
        self._scratch = Scratch(sweep.outputs * int(sizes.max()), sweep.dtype), *sweep.scratch(int(sizes.sum()))

    def __call__(
        self, device: Device, rows: Rows, weights: Array, weighted: bool, points: Array
    ) -> tuple[np.ndarray, dict[str, np.ndarray], Array]:
        """The moments, the moves, and the responses at the points, shaped (outputs, points, rows)."""
        sweep, pitch, outputs = self._sweep, weights.shape[1], self._sweep.outputs
        result = device.empty((outputs * len(points), pitch), sweep.dtype)
        totals, room = device.xp.zeros(outputs * self._sizes[2] * MOMENTS), self._routes.room(device, pitch)
        room[1][...] = 0
        tables = *sweep.tables.on(device), sweep.scales(device, self._link), *self._tables.on(device)
        sizes = *sweep.sizes, self._link.kind, len(rows.offsets), *self._sizes, needed_moments(weighted), len(points)
        arrays = *rows, weights, points, result, totals, *room, *self._scratch
        device.launch(along_curves, *tables, *self._routes.tables.on(device), *sizes, *arrays)
        moments = all_moments(device.to_host(totals).reshape(outputs, -1, MOMENTS), weighted)
        return moments, Routes.summed(device, *room, weights), result.reshape(outputs, -1, pitch)
