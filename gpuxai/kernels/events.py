"""Where each split's changes fall on a grid.

The grid points that reach a child form a box: on each axis, some runs of points. Adding a number
to a box is adding it, with alternating signs, to the box's corners in the grid's differences.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.splits import MANY_WORDS
from gpuxai.kernels.steps import FEATURE, OP, OPERAND, RULE, UP
from gpuxai.kernels.tour import Tour


class Grid(NamedTuple):
    """The product of some codes of each of some features. Sorted codes make the fewest events."""

    features: tuple[int, ...]
    codes: tuple[np.ndarray, ...]

    @property
    def cells(self) -> int:
        return math.prod(map(len, self.codes))

    @property
    def strides(self) -> list[int]:
        return [math.prod(map(len, self.codes[axis + 1 :])) for axis in range(len(self.codes))]


def share_walks(sets: Sequence[Sequence[int]], cells: Sequence[int] | None = None, most_cells: int = 0) -> list[slice]:
    """Runs of sets that share no feature and, if each has some cells, that do not have too many together."""
    starts, total = [0], 0
    taken: set[int] = set()
    for at, (features, own) in enumerate(zip(sets, cells or [0] * len(sets), strict=True)):
        if at and (taken.intersection(features) or total + own > most_cells):
            starts.append(at)
            taken, total = set(), 0
        taken.update(features)
        total += own
    return list(map(slice, starts, [*starts[1:], len(sets)]))


def running_sums(grids: Sequence[Grid]) -> np.ndarray:
    """The runs (first cell, end, distance back) that turn differences into values, along every axis."""
    runs = []
    for grid, origin in zip(grids, starts_of([grid.cells for grid in grids]), strict=False):
        for codes, stride in zip(grid.codes, grid.strides, strict=True):
            lines = np.arange(origin, origin + grid.cells, stride * len(codes))
            runs.append(np.column_stack([lines + stride, lines + stride * len(codes), np.full(len(lines), stride)]))
    return np.concatenate(runs).astype(np.int32)


def grid_events(tour: Tour, grids: Sequence[Grid]) -> tuple[np.ndarray, np.ndarray]:
    """Each step's first event, and the events: as `sweep.py` reads them."""
    features = tour.forest.features
    origin, stride, next_axis = np.full((3, features), -1, np.int64)
    codes = [np.empty(0, np.int32)] * features
    for grid, first_cell in zip(grids, starts_of([grid.cells for grid in grids]), strict=False):
        own = list(grid.features)
        origin[own], stride[own], next_axis[own] = first_cell, grid.strides, own[1:] + own[:1]
        for feature, axis in zip(own, grid.codes, strict=True):
            codes[feature] = axis
    axes = np.concatenate(codes).astype(np.int32), starts_of([len(axis) for axis in codes]), origin, stride, next_axis
    room = 4 * len(tour.steps) + 1
    while True:
        events = np.empty((room + max(grid.cells for grid in grids), 3), np.int32)
        starts = np.zeros(len(tour.steps) + 1, np.int32)
        if _fill_events(tour.steps, tour.parent, tour.bitsets, *axes, room, starts, events):
            return starts, events[: starts[-1]].copy()
        room *= 4


@compiled
def _goes_left(code: int, rule: int, operand: int, bitsets: np.ndarray) -> bool:
    if rule >= 0:
        return bool(np.int32(code + rule) < operand)
    return ((bitsets[operand + (code >> 5)] if rule == MANY_WORDS else operand) >> (code & 31)) & 1 == 1


@compiled
def _fill_events(
    steps: np.ndarray,
    parent: np.ndarray,
    bitsets: np.ndarray,
    codes: np.ndarray,
    axis_starts: np.ndarray,
    origin: np.ndarray,
    stride: np.ndarray,
    next_axis: np.ndarray,
    room: int,
    starts: np.ndarray,
    events: np.ndarray,
) -> bool:
    """False if the events need more room."""
    arrives = np.zeros(len(codes), np.int32)
    count = 0
    for step in range(len(steps)):
        own = axis = steps[step, FEATURE]
        first = count
        while steps[step, OP] != UP and origin[own] >= 0:
            begin, end = axis_starts[axis], axis_starts[axis + 1]
            for point in range(begin, end):
                arrives[point] = 1
            ancestor = parent[step]
            while ancestor >= 0:
                above = steps[ancestor >> 1]
                if above[FEATURE] == axis:
                    for point in range(begin, end):
                        arrives[point] &= _goes_left(codes[point], above[RULE], above[OPERAND], bitsets) != ancestor & 1
                ancestor = parent[ancestor >> 1]
            if axis == own:
                was_left = was_right = 0
                for point in range(begin, end):
                    left = arrives[point] & _goes_left(codes[point], steps[step, RULE], steps[step, OPERAND], bitsets)
                    right = arrives[point] - left
                    if left != was_left or right != was_right:
                        events[count, 0] = origin[own] + (point - begin) * stride[own]
                        events[count, 1], events[count, 2] = left - was_left, left + right - was_left - was_right
                        count += 1
                    was_left, was_right = left, right
            else:
                # Copy the events so far to every edge of this axis, the first edge last because it overwrites them.
                so_far, edges = count - first, 0
                for point in range(begin, end):
                    edges += arrives[point] != (arrives[point - 1] if point > begin else 0)
                count = first + edges * so_far
                for point in range(end - 1, begin - 1, -1):
                    sign = arrives[point] - (arrives[point - 1] if point > begin else 0)
                    edges -= sign != 0
                    for event in range(first, first + so_far * (sign != 0)):
                        copy = event + edges * so_far
                        events[copy, 0] = events[event, 0] + (point - begin) * stride[axis]
                        events[copy, 1], events[copy, 2] = sign * events[event, 1], sign * events[event, 2]
            axis = next_axis[axis]
            if axis == own:
                break
        starts[step + 1] = count
        if count > room:
            return False
    return True
