"""One sweep for several methods. It finds each feature's whole curve, with a cell for every code, and all read that.

Events give a curve but for a constant, which follows from the row's own output at its own code.
"""

from collections.abc import Sequence

import numpy as np

from gpuxai.kernels.bins import MISSING, starts_of
from gpuxai.kernels.device import Array, Device, Scratch, Tables
from gpuxai.kernels.events import Grid
from gpuxai.kernels.lanes import Column, Lanes, Table, vectorized, where
from gpuxai.kernels.links import Link
from gpuxai.kernels.moments import MOMENTS, add_moments, all_moments, needed_moments
from gpuxai.kernels.reversals import Routes, total_moves_of
from gpuxai.kernels.splits import copy_codes
from gpuxai.kernels.sweep import respond, set_intercepts, sweep
from gpuxai.kernels.sweep_tables import Rows, Sweep

CURVE = 10
FEATURE, FIRST_CELL, CODES, FIRST_SHOWN, SHOWN_STOP = range(5)
FIRST_MEAN, MEAN_STOP, FIRST_ROUTE, FIRST_READ, READ_STOP = range(5, CURVE)
"""A feature's ints: its cells, those that are *shown* for all rows, the places among those whose moments are wanted,
its routes through them or -1, and the points that read it.
"""


@vectorized
def cell_of(code: Lanes, size: int) -> Lanes:
    """Missing comes last. That saves an event at each split that sends it right, as most of XGBoost's do."""
    return where(code == MISSING, size, code) - 1


@vectorized
def along_curves(
    steps: Table,
    bitsets: Table,
    leaves: Table,
    trees: Table,
    scales: Table,
    roles: Table,
    events: Table,
    curves: Table,
    shown_cells: Table,
    mean_places: Table,
    reads: Table,
    route_places: Table,
    route_starts: Table,
    tree_count: int,
    features: int,
    width: int,
    outputs: int,
    link: int,
    offset_count: int,
    curve_count: int,
    cells: int,
    mean_count: int,
    moments: int,
    given_count: int,
    given_codes: Column,
    offsets: Column,
    weights: Column,
    given: Column,
    result: Column,
    totals: Table,
    moves: Table,
    largest: Column,
    anchors: Column,
    codes: Column,
    notes: Table,
    values: Column,
    gaps: Column,
    sums: Column,
    changes: Column,
    intercepts: Column,
    responses: Column,
) -> None:
    copy_codes(features, given_codes, codes)
    sweep(
        steps, bitsets, leaves, trees, roles, events, tree_count, width, outputs, cells, 0, 0,
        codes, codes, notes, values, gaps, sums, changes,
    )  # fmt: skip
    set_intercepts(scales, outputs, offset_count, offsets, intercepts)
    for at in range(0, curve_count * CURVE, CURVE):
        first = curves[at + FIRST_CELL]
        size = curves[at + CODES]
        for k in range(outputs):
            running = changes[k * cells + first]
            for cell in range(k * cells + first + 1, k * cells + first + size):
                running += changes[cell]
                changes[cell] = running
            anchors[k] = sums[k] - changes[cell_of(codes[curves[at + FEATURE]], size) + (k * cells + first)]
        for read in range(curves[at + FIRST_READ], curves[at + READ_STOP]):
            own_cell = cell_of(given[reads[read]], size) + first
            respond(link, outputs, cells, own_cell, 0, anchors, changes, intercepts, responses)
            for k in range(outputs):
                result[k * given_count + reads[read]] = responses[k]
        for shown in range(curves[at + FIRST_SHOWN], curves[at + SHOWN_STOP]):
            place = (shown - curves[at + FIRST_SHOWN]) * outputs
            respond(link, outputs, cells, first + shown_cells[shown], place, anchors, changes, intercepts, responses)
        for k in range(outputs):
            for mean in range(curves[at + FIRST_MEAN], curves[at + MEAN_STOP]):
                add_moments(
                    totals, k * mean_count + mean, moments, responses[mean_places[mean] * outputs + k], weights[0]
                )
            if curves[at + FIRST_ROUTE] >= 0:
                total_moves_of(
                    route_places, route_starts, curves[at + FIRST_ROUTE] + k, k, outputs, moments == MOMENTS,
                    responses, weights, moves, largest,
                )  # fmt: skip


class JointSweep:
    def __init__(
        self, sweep: Sweep, link: Link, means: Sequence[Grid], routes: dict[int, np.ndarray], read: np.ndarray
    ) -> None:
        """`means` has a feature at most once, `routes` has codes by feature, and `read` has each point's feature."""
        self._sweep, self._link = sweep, link
        features = sorted({*(grid.features[0] for grid in means), *routes, *read.tolist()})
        sizes = sweep.tour.bins.sizes[features]
        grids = [Grid((at,), (np.roll(np.arange(size), -1),)) for at, size in zip(features, sizes, strict=True)]
        mean_codes = {grid.features[0]: grid.codes[0] for grid in means}
        shown = {at: np.union1d(mean_codes.get(at, []), routes.get(at, [])).astype(int) for at in features}
        shown_starts = starts_of([len(own) for own in shown.values()])
        mean_starts, reads = starts_of([grid.cells for grid in means]), read.argsort(kind="stable")
        curves = np.zeros((len(features), CURVE), np.int32)
        curves[:, FIRST_CELL], curves[:, CODES], curves[:, FIRST_ROUTE] = starts_of(sizes)[:-1], sizes, -1
        curves[:, FIRST_SHOWN], curves[:, SHOWN_STOP] = shown_starts[:-1], shown_starts[1:]
        curves[:, FEATURE] = features
        averaged = np.searchsorted(features, [grid.features[0] for grid in means])
        curves[averaged, FIRST_MEAN], curves[averaged, MEAN_STOP] = mean_starts[:-1], mean_starts[1:]
        curves[np.searchsorted(features, list(routes)), FIRST_ROUTE] = sweep.outputs * np.arange(len(routes))
        curves[:, FIRST_READ], curves[:, READ_STOP] = (
            read[reads].searchsorted(features, side) for side in ("left", "right")
        )
        indices = {
            "shown_cells": [(own - 1) % size for own, size in zip(shown.values(), sizes, strict=True)],
            "mean_places": [shown[at].searchsorted(own) for at, own in mean_codes.items()],
            "reads": [reads],
        }
        flat = {name: np.concatenate([[], *own]).astype(np.int32) for name, own in indices.items()}
        self._tables = Tables(**sweep.grid_tables(grids, anchored=True), curves=curves, **flat)
        route_places = [shown[at].searchsorted(own) for at, own in routes.items()]
        self._routes = Routes(route_places or [np.empty(0)], sweep.outputs)
        self._sizes = len(features), int(sizes.sum()), int(mean_starts[-1])
        self._scratch = sweep.scratch(int(sizes.sum()), responses=int(np.diff(shown_starts).max()) + 1)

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
        arrays = *rows, weights, points, result, totals, *room, Scratch(outputs, sweep.sum_dtype), *self._scratch
        device.launch(along_curves, *tables, *self._routes.tables.on(device), *sizes, *arrays, width=sweep.rows_at_once)
        moments = all_moments(device.to_host(totals).reshape(outputs, -1, MOMENTS), weighted)
        return moments, Routes.summed(device, *room, weights), result.reshape(outputs, -1, pitch)
