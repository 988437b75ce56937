"""Lays a tour out for counting, launches it, and turns its totals into sums on grids."""

from collections.abc import Sequence

import numpy as np

from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.compiling import compiled
from gpuxai.kernels.counting import BYTE, ON, TOTALS, WORD, count_leaves
from gpuxai.kernels.device import Array, Device, Notes, Scratch, Tables, padded
from gpuxai.kernels.events import Grid, grid_events, running_sums, share_walks
from gpuxai.kernels.lanes import BIT_ROWS
from gpuxai.kernels.steps import DOWN, ECHO, OP, OPERAND, PARTNER, PLAYER, RULE, TWIG
from gpuxai.kernels.sweep import CELL, OF_GAP, OF_OWN
from gpuxai.kernels.tour import Tour

MOST_STEPS = 1 << 23
"""Over all walks and the leaves' numbers. Each takes 24 bytes in every batch's totals."""


def is_affordable(tour: Tour, sets: Sequence[Sequence[int]]) -> bool:
    return len(share_walks(sets)) * len(tour.steps) * tour.forest.width <= MOST_STEPS


class Counting:
    """Sums of the raw output, without offsets, on grids of some sets of features. The grids may be chosen later."""

    def __init__(self, tour: Tour, sets: Sequence[Sequence[int]]) -> None:
        self._spans = share_walks(sets)
        self._walks = [_Walk(tour, sets[span]) for span in self._spans]
        self._intercept = tour.intercept[:, None]

    def totals(self, device: Device, codes: Array, rows: int) -> np.ndarray:
        """These add up over batches."""
        words = padded(-(-rows // WORD))
        if codes.shape[1] < WORD * words:
            codes, given = device.empty((len(codes), WORD * words), np.int32), codes
            codes[:, :rows], codes[:, rows:] = given[:, :rows], 0
        # Word w has the rows w, w + words, and so on, so that the codes keep their order.
        present = (1 << (rows - np.arange(words) + words - 1) // words) - 1
        columns = codes.reshape(-1, words), device.columns(present.astype(np.int32)[None])
        return np.stack([walk.totals(device, *columns) for walk in self._walks])

    def sums(self, totals: np.ndarray, rows: int, grids: Sequence[Grid]) -> np.ndarray:
        """Shaped (outputs, cells), with the grids' cells end to end."""
        walks = zip(self._walks, totals, self._spans, strict=True)
        return np.hstack([walk.sums(own, grids[span]) for walk, own, span in walks]) + rows * self._intercept


class _Walk:
    """For sets that share no feature. Each is a player, and all other features are one more."""

    def __init__(self, tour: Tour, sets: Sequence[Sequence[int]]) -> None:
        forest = tour.forest
        tour = self._tour = tour.grouped(tour.players(sets, others=len(sets)))
        places = np.column_stack([tour.places, tour.steps[:, OPERAND] - tour.steps[:, RULE]])
        leaves = tour.leaves() * forest.weight
        self._tables = Tables(steps=tour.steps, bitsets=tour.bitsets, places=places, leaves=leaves)
        bits, most_sets = int(tour.bins.sizes.max()).bit_length(), int(tour.path_players.max()) + 1
        self._sizes = len(tour.steps), forest.features, bits, forest.width, most_sets
        stack = tour.slots * most_sets
        self._scratch = *(Scratch(size, np.int32) for size in (BYTE, forest.features * (bits + 1), stack)), Notes(stack)

    def totals(self, device: Device, codes: Array, present: Array) -> np.ndarray:
        totals = device.xp.zeros((len(self._tour.steps), TOTALS, self._tour.forest.width))
        arrays = codes, present, totals.reshape(-1), *self._scratch
        device.launch(count_leaves, *self._tables.on(device), *self._sizes, *arrays, width=2 * BIT_ROWS)
        return device.to_host(totals)

    def sums(self, totals: np.ndarray, grids: Sequence[Grid]) -> np.ndarray:
        tour, cells = self._tour, starts_of([grid.cells for grid in grids])
        outputs = np.repeat(tour.forest.tree_output, np.diff(tour.starts))
        sums = np.zeros((tour.forest.outputs, cells[-1]))
        _fill_sums(totals, tour.steps, outputs, cells, *grid_events(tour, grids), running_sums(grids), sums)
        return sums


@compiled
def _fill_sums(
    totals: np.ndarray,
    steps: np.ndarray,
    outputs: np.ndarray,
    first_cells: np.ndarray,
    event_starts: np.ndarray,
    events: np.ndarray,
    runs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A grid starts from the rows' own leaves, less those below its player's first splits. Events add the rest."""
    whole, before = np.zeros(len(sums)), np.zeros(len(steps))
    for k in range(totals.shape[2]):
        for step in range(len(steps)):
            output, op, player = outputs[step] + k, steps[step, OP], steps[step, PLAYER]
            before[step] = whole[output]
            whole[output] += totals[step, ON, k]
            if op != DOWN and steps[step, ECHO] < 0 and player < len(first_cells) - 1:
                first_step = step if op == TWIG else steps[step, PARTNER]
                sums[output, first_cells[player]] -= whole[output] - before[first_step]
            left, right = totals[step, 0, k], totals[step, 1, k]
            for event in events[event_starts[step] : event_starts[step + 1]]:
                sums[output, event[CELL]] += (left - right) * event[OF_GAP] + right * event[OF_OWN]
    for output in range(len(sums)):
        for cell in first_cells[:-1]:
            sums[output, cell] += whole[output]
        for run in runs:
            for cell in range(run[0], run[1]):
                sums[output, cell] += sums[output, cell - run[2]]
