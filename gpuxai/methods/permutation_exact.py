"""Permutation importance as the mean over all permutations, with no shuffle noise.

Over all permutations, a row receives each of a column's values as often as the column holds it.
So for a score that adds over rows, the mean is the score at each code, weighted by its frequency.
"""

from functools import partial
from typing import Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.kernels.bins import by_column, starts_of
from gpuxai.kernels.events import Grid
from gpuxai.methods.census import MOST_DISTINCT, Census
from gpuxai.methods.groups import Players
from gpuxai.methods.intervals import BANDS, Intervals
from gpuxai.methods.permutation import Scoring
from gpuxai.methods.scoring.catalog import adds_over_rows, make_scorer
from gpuxai.methods.study import Study


class ExactPermutation(Scoring):
    def __init__(self, study: Study, census: Census, scoring: Any, players: Players) -> None:
        super().__init__(study, census, scoring, players)
        model = self._model = study.model
        if players.groups:
            raise InputError('n_repeats="exact" takes no groups. Give a number of repeats.')
        for name, own in self.asked.items():
            if not adds_over_rows(own, model.task):
                raise InputError(
                    f'n_repeats="exact" needs a score that adds over rows, and {name} does not. Give a number.'
                )
        self.scorers = {name: make_scorer(own, model, census, None) for name, own in self.asked.items()}
        self._bins, known, values = census.codebook
        counts = [own for own in known if own is not None]
        if len(counts) < len(known):
            name = study.feature_names[[own is None for own in known].index(True)]
            raise InputError(
                f'n_repeats="exact" would give every row each value of {name!r}, which has over {MOST_DISTINCT:,}. '
                "Give a number of repeats, or use max_rows."
            )
        self._present = [np.flatnonzero(own) for own in counts]
        self._frequencies = np.concatenate([own[own > 0] for own in counts]) / study.table.rows
        self._sizes = np.array([len(codes) for codes in self._present])
        points = [
            codes.astype(np.int32) if values is None else values[at][codes] for at, codes in enumerate(self._present)
        ]
        grids = [Grid((at,), (own,)) for at, own in enumerate(points)]
        responses = {model.response_for(scorer.purpose) for scorer in self.scorers.values()}
        self._grids = {response: model.on_grids(grids, response) for response in responses}
        self.calls = [calls for own in self._grids.values() for calls in own.calls]
        self.intervals = Intervals(counts, np.inf)
        self.row_bytes = int(self._sizes.sum()) * (16 + 8 * model.outputs)

    def step(self, batch: Batch) -> dict[str, Any]:
        device, states, starts = batch.device, {}, starts_of(self._sizes).tolist()
        bands = self.intervals.bands(batch, batch.codes(self._bins))
        frequencies = device.adopt(self._frequencies)
        for name, scorer in self.scorers.items():
            response = self._model.response_for(scorer.purpose)
            curves = batch.shared((self, response), partial(self._grids[response].each_row, batch))
            unshuffled = batch.shared((self._model, response), partial(self._model.predict, batch, response))
            baseline, own, mass = scorer.step(batch, unshuffled[:, None])
            drops = own - scorer.step(batch, curves)[1]
            spans = zip(starts, starts[1:], strict=False)
            drop = device.xp.stack([frequencies[first:last] @ drops[first:last] for first, last in spans])
            states[name] = {
                "baseline": baseline,
                "drops": device.to_host(drops @ batch.weights[0]),
                "spread": self.intervals.own_totals(batch, bands, drop, mass),
            }
        return states

    def outcome(self, name: str, state: dict[str, Any]) -> tuple[float, np.ndarray, dict[str, Any]]:
        by_code = by_column(state["drops"] * self._frequencies, self._sizes)
        bands = zip(self.intervals.code_bands, self._present, by_code, strict=True)
        donor = np.stack([np.bincount(own[codes], drops, BANDS + 1) for own, codes, drops in bands])
        importances = np.array([[drops.sum() / self.weight] for drops in by_code])
        return (
            float(self.scorers[name].scores(state["baseline"], self.weight)[0]),
            importances,
            state["spread"] | {"donor": donor},
        )
