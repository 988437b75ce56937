"""Answers the asks about single features of a tree model from one sweep, where that is quicker."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.kernels.joint import JointSweep
from gpuxai.kernels.links import Link
from gpuxai.kernels.steps import DOWN, OP
from gpuxai.kernels.sweep_tables import Rows, Sweep
from gpuxai.models.asks import Ask, AtPoints, Means, Moves, OnGrids

MOST_CELLS = 1 << 16
"""Of the whole curves, over all outputs: 8 MB for 32 rows."""


def join(sweep: Sweep, link: Link, rows: Callable[[Batch], Rows], asks: Sequence[Ask]) -> None:
    """Only integer sums are the same in any order, so only they give the numbers that each ask would get alone."""
    single = [ask for ask in asks if all(len(members) == 1 for members in _sets(ask))]
    means, moves = (next((ask for ask in single if isinstance(ask, kind)), None) for kind in (Means, Moves))
    chosen = [ask for ask in single if ask in (means, moves) or isinstance(ask, AtPoints)]
    cells = sweep.tour.bins.sizes[list({members[0] for ask in chosen for members in _sets(ask)})].sum()
    # A cell costs about what a split does. Moves alone would also write every row's curves out and read them back.
    walks = (sum(bool(_sets(ask)) for ask in chosen) - 1) * (sweep.tour.steps[:, OP] != DOWN).sum()
    own = sum(grid.cells * (1 + 2 * (ask is moves)) for ask in chosen if isinstance(ask, OnGrids) for grid in ask.grids)
    if sweep.sum_dtype == "int32" and 0 < cells * sweep.outputs < min(walks + own * sweep.outputs, MOST_CELLS):
        joint = _Joint(sweep, link, rows, chosen)
        for ask in chosen:
            ask.joint = joint


def _sets(ask: Any) -> Sequence[Sequence[int]]:
    return [grid.features for grid in ask.grids] if isinstance(ask, OnGrids) else ask.groups  # type: ignore[no-any-return]


class _Joint:
    def __init__(self, sweep: Sweep, link: Link, rows: Callable[[Batch], Rows], asks: Sequence[Ask]) -> None:
        self._rows, self._asks = rows, asks
        self._at_points = [ask for ask in asks if isinstance(ask, AtPoints)]
        means = [grid for ask in asks if isinstance(ask, Means) for grid in ask.grids]
        routes = {
            grid.features[0]: grid.codes[0][cells]
            for ask in asks
            if isinstance(ask, Moves)
            for grid, cells in zip(ask.grids, ask.cells, strict=True)
        }
        # After an ask's points comes the row as it is: any feature's curve, at the row's own code.
        self._any_feature = next(members[0] for ask in asks for members in _sets(ask))
        read = [at for ask in self._at_points for at in (*np.repeat(ask.groups, ask.repeats), self._any_feature)]
        self._sweep = JointSweep(sweep, link, means, routes, np.array(read, int))

    def __call__(self, batch: Batch) -> dict[Ask, Any]:
        rows = self._rows(batch)
        own = rows.codes[self._any_feature, None]
        points = batch.device.xp.concatenate(
            [own[:0], *(a for ask in self._at_points for a in (ask.points(batch), own))]
        )
        moments, moves, responses = self._sweep(batch.device, rows, batch.weights, batch.weighted, points)
        answers: dict[Ask, Any] = {ask: moments if isinstance(ask, Means) else moves for ask in self._asks}
        for ask in self._at_points:
            count = len(ask.groups) * ask.repeats + 1
            answers[ask], responses = responses[:, :count], responses[:, count:]
        return answers
