"""Lays a tour out for the sweep at points, and launches it."""

from collections.abc import Sequence

import numpy as np

from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.device import Array, Device, Scratch, Tables
from gpuxai.kernels.links import Link
from gpuxai.kernels.points import FIRST_CHANGE, FIRST_POINT, IN_RUNS, LEFT_BOUND, LEFT_SHIFT, PLAYERS_ECHO, POINT_ROLES
from gpuxai.kernels.splits import MISSING_LEFT
from gpuxai.kernels.steps import ECHO, FEATURE, OPERAND, RULE
from gpuxai.kernels.sweep import at_points
from gpuxai.kernels.sweep_tables import Rows, Sweep
from gpuxai.kernels.walk import MOVERS

MOST_BUCKETS = 64
LOWEST, WRAP = -(2**31), 2**32


class PointSweep:
    """Responses with each group of features replaced, `repeats` times."""

    def __init__(self, sweep: Sweep, groups: Sequence[Sequence[int]], repeats: int) -> None:
        tour, members = sweep.tour, [feature for group in groups for feature in group]
        players, feature, rule = tour.players(groups), tour.steps[:, FEATURE], tour.steps[:, RULE]
        bits = np.frexp(tour.bins.sizes // MOST_BUCKETS)[1]
        buckets = ((tour.bins.sizes >> bits) + 1) * (players >= 0)
        bucket_starts = sweep.notes + starts_of(buckets)
        echoes = sweep.echoes(players)
        roles = sweep.roles(players, echoes, POINT_ROLES)
        if members:
            bucket = bucket_starts[feature] + (tour.steps[:, OPERAND] - rule >> bits[feature])
            np.copyto(roles[:, MOVERS], bucket, where=(players[feature] >= 0) & (rule >= 0))
            places = np.zeros_like(players)
            places[members] = np.arange(len(members))
            roles[:, FIRST_POINT], roles[:, FIRST_CHANGE] = (places * repeats)[feature], (players * repeats)[feature]
            roles[:, PLAYERS_ECHO] = echoes
            _fill_runs(tour.steps, roles)
        by_feature = np.column_stack([np.arange(len(bits)), bucket_starts[:-1], buckets, bits])
        self._tables = Tables(roles=roles, members=by_feature[members].astype(np.int32))
        self._sweep, self._cells = sweep, len(groups) * repeats + 1
        self._sizes = self._cells, repeats, len(members)
        self._scratch = Scratch((len(members) + 1) * repeats, np.int32), *sweep.scratch(self._cells, int(buckets.sum()))

    def __call__(self, device: Device, link: Link, rows: Rows, points: Array) -> Array:
        """As `Model.responses`."""
        sweep, pitch = self._sweep, rows.codes.shape[1]
        result = device.empty((sweep.outputs * self._cells, pitch), sweep.dtype)
        tables = *sweep.tables.on(device), sweep.scales(device, link), *self._tables.on(device)
        sizes = *sweep.sizes, link.kind, len(rows.offsets), *self._sizes
        device.launch(at_points, *tables, *sizes, *rows, points, result, *self._scratch, width=sweep.rows_at_once)
        return result.reshape(sweep.outputs, self._cells, pitch)


@compiled
def _run(low: int, high: int, missing: int) -> tuple[int, int]:
    """The codes from `low` up to `high`, and perhaps missing's 0, as a run that may wrap around to that.

    Gives its first code and its length, which is -1 if the codes make no single run.
    """
    if not missing:
        return low, max(high - low, 0)
    if low >= high:
        return 0, 1
    return (0, high) if low == 1 else (low, WRAP - low + 1) if high == -LOWEST else (0, -1)


@compiled
def _fill_runs(steps: np.ndarray, roles: np.ndarray) -> None:
    """Marks the splits that are IN_RUNS, and gives them their shifts and bounds.

    The codes that get to each side of such a split are one run, and so are those at its player's splits above it.
    All of these splits have thresholds, on the same feature.
    """
    # For each side: the codes from one up to another, and whether missing gets there too.
    sides = np.empty((2 * len(steps), 3), np.int64)
    for step in range(len(steps)):
        echo, rule, own = roles[step, PLAYERS_ECHO], steps[step, RULE], roles[step]
        if rule < 0 or echo != steps[step, ECHO] or (echo >= 0 and not roles[echo >> 1, IN_RUNS]):
            continue
        low, high, missing = (1, -LOWEST, 1) if echo < 0 else (sides[echo, 0], sides[echo, 1], sides[echo, 2])
        threshold = np.int32(steps[step, OPERAND] - rule)
        own[IN_RUNS] = 1
        for side in range(2):
            codes = sides[2 * step + side]
            codes[0], codes[1] = (max(low, threshold), high) if side else (low, min(high, threshold))
            codes[2] = missing and (rule == MISSING_LEFT) != side
            first, length = _run(codes[0], codes[1], codes[2])
            own[LEFT_SHIFT + 2 * side], own[LEFT_BOUND + 2 * side] = LOWEST - first, LOWEST + length
            own[IN_RUNS] &= length >= 0
