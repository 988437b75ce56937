"""Where curves fall and where they rise."""

from collections.abc import Sequence

import numpy as np

from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.device import Array, Device, Tables
from gpuxai.kernels.lanes import Column, Lanes, Table, larger, magnitude, vectorized, where
from gpuxai.kernels.totals import add_count, add_total

WAYS = 2
"""Falls, and then rises."""
TOLERANCE = 1e-6
"""A move counts if it passes this share of the response. A smaller one may be float32's rounding."""


@vectorized
def add_moves(totals: Table, at: int, weighted: int, size: Lanes, weight: Lanes) -> None:
    """Totals the weights and the weighted sizes. A row that does not move has size 0."""
    if weighted:
        add_total(totals, 2 * at, where(size > 0, weight, 0))
        add_total(totals, 2 * at + 1, weight * size)
    else:
        add_count(totals, 2 * at, size > 0, 1.0)
        add_total(totals, 2 * at + 1, size)


@vectorized
def total_moves_of(
    cells: Table,
    starts: Table,
    curve: int,
    origin: int,
    stride: int,
    weighted: int,
    responses: Column,
    weights: Column,
    totals: Table,
    largest: Column,
) -> None:
    """The curve runs through the responses at origin + stride × cells[starts[curve] : starts[curve + 1]].

    For each point and way, totals the moves that end there. For each way, keeps each row's largest move.
    """
    present = weights[0] > 0
    most_down = where(weights[0] < 0, responses[origin], 0)  # zeros, of the responses' type
    most_up = most_down
    for point in range(starts[curve] + 1, starts[curve + 1]):
        if cells[point] != cells[point - 1]:
            before = responses[origin + stride * cells[point - 1]]
            move = where(present, responses[origin + stride * cells[point]] - before, 0)
            move = where(magnitude(move) > magnitude(before) * TOLERANCE, move, 0)
            rise = larger(move, 0)
            most_up = larger(most_up, rise)
            most_down = larger(most_down, rise - move)
            add_moves(totals, point * WAYS, weighted, rise - move, weights[0])
            add_moves(totals, point * WAYS + 1, weighted, rise, weights[0])
    largest[curve * WAYS] = most_down
    largest[curve * WAYS + 1] = most_up


@vectorized
def total_moves(
    cells: Table,
    starts: Table,
    origins: Table,
    curves: int,
    weighted: int,
    responses: Column,
    weights: Column,
    totals: Table,
    largest: Column,
) -> None:
    for curve in range(curves):
        total_moves_of(cells, starts, curve, origins[curve], 1, weighted, responses, weights, totals, largest)


class Routes:
    """A curve for each output of each grid, through some of the grid's cells."""

    def __init__(self, cells: Sequence[np.ndarray], outputs: int) -> None:
        curves = [own for own in cells for _ in range(outputs)]
        self.starts = starts_of([len(own) for own in curves]).astype(np.int32)
        self.tables = Tables(cells=np.concatenate(curves).astype(np.int32), starts=self.starts)

    def room(self, device: Device, pitch: int) -> tuple[Array, Array]:
        """For a kernel's totals, and each row's largest moves."""
        curves, points = len(self.starts) - 1, int(self.starts[-1])
        return device.xp.zeros(2 * WAYS * points), device.empty((curves * WAYS, pitch), np.float64)

    def moves(
        self, device: Device, responses: Array, origins: np.ndarray, weights: Array, weighted: bool
    ) -> dict[str, np.ndarray]:
        """`responses` is shaped (outputs, cells, rows), and each grid's cells start at its origin."""
        outputs, cells, pitch = responses.shape
        origins = device.table((origins[:, None] + cells * np.arange(outputs)).astype(np.int32))
        room, flat = self.room(device, pitch), responses.reshape(-1, pitch)
        device.launch(total_moves, *self.tables.on(device), origins, len(origins), weighted, flat, weights, *room)
        return self.summed(device, *room, weights)

    @staticmethod
    def summed(device: Device, totals: Array, largest: Array, weights: Array) -> dict[str, np.ndarray]:
        """By way: the `shares` and `sizes` at each point, and each curve's `rows` with a move and `largest` move."""
        shares, sizes = device.to_host(totals).reshape(-1, WAYS, 2).T
        by_curve = {"rows": ((largest > 0) * weights).sum(axis=1), "largest": largest.max(axis=1)}
        by_way = {name: device.to_host(own).reshape(-1, WAYS).T for name, own in by_curve.items()}
        return {"shares": shares, "sizes": sizes, **by_way}
