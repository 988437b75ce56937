"""Accumulated local effects (ALE), after Apley and Zhu (2020).

Edges are type-1 quantiles without duplicates, and bins are (a, b] with the first one closed. A
bin's local effect is the weighted mean, over its own rows, of the response at b less that at a.
The effects are accumulated, and centred so that the mean of a bin's two edges, weighted by its
rows, is 0.

Missing and special values stay out of the bins. The effect of one is the effect at the middle
edge, plus the mean change, over the rows that hold the value, from that edge to the value.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.distribution import Distribution
from gpuxai.errors import InputError
from gpuxai.kernels.bins import Bins, by_column, just_above, starts_of, tally
from gpuxai.kernels.device import Tables
from gpuxai.methods.arguments import feature_sets, one_of, values_by_feature, whole_number
from gpuxai.methods.census import Census, Need
from gpuxai.methods.curves import Curve, CurvePlan
from gpuxai.methods.result import About, Effects
from gpuxai.methods.study import Method, Study

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LocalEffects(Curve):
    effect: np.ndarray
    """(K, edges)"""
    counts: np.ndarray
    """(edges - 1,): the rows in each bin."""

    def to_frame(self) -> "pd.DataFrame":
        """`count` is the rows in the bin that ends at each edge."""
        return self._frame("effect", self.effect, count=np.append(0, self.counts)[: self.effect.shape[1]])

    def plot(self, *, ax: Any = None, output: Hashable | None = None) -> Any:
        """A line for every output, or for `output`, over a rug of the data."""
        from gpuxai.plots.effects import local_effects

        return local_effects(self, ax, output)


class Edges:
    def __init__(self, study: Study, bins: int, custom: Any) -> None:
        self._bins = whole_number("bins", bins, 1)
        self._custom = values_by_feature("edges", custom, study.layout.features)
        for at, edges in self._custom.items():
            if len(edges) < 2 or (np.diff(edges) <= 0).any():
                raise InputError(f"edges for {study.feature_names[at]!r} must be two or more ascending numbers.")

    def _ranks(self, size: int) -> np.ndarray:
        bins = min(self._bins, size)
        return (-(-np.arange(bins + 1) * size // bins) - 1).clip(0)

    def needs(self, features: set[int]) -> list[Need]:
        return [Need(at, self._ranks) for at in sorted(features - set(self._custom))]

    def values(self, feature: int, column: Distribution) -> np.ndarray:
        if feature in self._custom:
            return self._custom[feature]
        return np.unique(column.ranked(self._ranks(column.size))) if column.size else np.empty(0)


class Ale(Method):
    def __init__(self, study: Study, census: Census, features: Any, edges: Edges, response: str) -> None:
        model = self._model = study.model
        self._response = one_of("response", response, ["auto", "raw"])
        self.unit, self.engine = model.task.unit_of(self._response), model.engine
        self._features = _numeric_features(study, features)
        columns = census.distributions(edges.needs(set(self._features)))
        self._plans = [_Plan(study, census, at, edges.values(at, columns[at]), columns) for at in self._features]
        self._bins = Bins([plan.cuts for plan in self._plans])
        ends = [model.points(at, plan.ends.ravel()) for at, plan in zip(self._features, self._plans, strict=True)]
        self._tables = Tables(ends=np.concatenate(ends), starts=2 * starts_of(self._bins.sizes)[:-1])
        self.row_bytes = len(self._features) * (40 + 24 * model.outputs)

    def step(self, batch: Batch) -> dict[str, np.ndarray]:
        device, sizes = batch.device, self._bins.sizes
        ends, starts = self._tables.on(device)
        codes = self._bins.encode(device, batch.values[device.adopt(np.array(self._features))])
        lower = 2 * codes + starts[:, None]
        points = device.xp.stack([ends[lower], ends[lower + 1]], axis=1).reshape(2 * len(codes), -1)
        responses = self._model.responses(batch, self._response, self._features, points)
        changes = (responses[:, 1:-1:2] - responses[:, 0:-1:2]).reshape(-1, codes.shape[1])
        return {
            "changes": tally(device, sizes, codes, batch.weights, changes),
            "weights": tally(device, sizes, codes, batch.weights),
            "counts": tally(device, sizes, codes, batch.present),
        }

    def finish(self, state: dict[str, np.ndarray], about: About, study: Study) -> Effects[LocalEffects]:
        totals = (by_column(state[name], self._bins.sizes) for name in ("changes", "weights", "counts"))
        items = [plan.finish(about, *own) for plan, *own in zip(self._plans, *totals, strict=True)]
        return Effects(_items={item.key: item for item in items}, **about)


def _numeric_features(study: Study, features: Any) -> list[int]:
    known = study.layout.features
    sets = feature_sets(features, study.feature_names)
    if features is None:
        sets = [members for members in sets if not known[members[0]].categorical]
    if not sets or any(len(members) > 1 or known[members[0]].categorical for members in sets):
        raise InputError("ALE takes single numeric features. Use partial_dependence for categories and pairs.")
    return [members[0] for members in sets]


class _Plan:
    """One feature's cuts, and for each code that they give, its slot and the two values that it compares.

    The slots are the bins, then the values apart, and last whatever lies outside the edges.
    """

    def __init__(
        self, study: Study, census: Census, feature: int, edges: np.ndarray, columns: list[Distribution]
    ) -> None:
        self._curve = CurvePlan(study, census, (feature,), [edges], columns)
        self._edges, apart, special = len(edges), self._curve.apart, study.special(feature)
        self._bins, self._middle = max(len(edges) - 1, 0), len(edges) // 2
        self.cuts = np.unique(np.concatenate([edges[:1], just_above(edges), special, just_above(special)]))
        least = np.concatenate([[np.nan, -np.inf], self.cuts])
        inside = (least >= edges[0]) & (least <= edges[-1]) if self._bins else False
        self._slots = np.where(inside, (np.searchsorted(edges, least) - 1).clip(0), self._bins + len(apart))
        for slot, value in enumerate(apart, self._bins):
            self._slots[np.isnan(least) if np.isnan(value) else least == value] = slot
        middle = np.full(len(apart), edges[self._middle]) if len(edges) else apart
        spare = [*edges, *apart, 0][0]  # any value that the model takes
        self.ends = np.column_stack([[*edges[:-1], *middle, spare], [*edges[1:], *apart, spare]])[self._slots]

    def finish(self, about: About, changes: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> LocalEffects:
        def by_slot(amounts: np.ndarray) -> np.ndarray:
            return np.bincount(self._slots, amounts, self._bins + len(self._curve.apart) + 1)[:-1]

        weights, bins = by_slot(weights), self._bins
        local = np.stack([by_slot(output) for output in changes.T]) / np.where(weights > 0, weights, 1)
        effect = np.cumsum(np.pad(local[:, :bins], [(0, 0), (1, 0)]), axis=1)
        effect -= ((effect[:, 1:] + effect[:, :-1]) / 2 @ weights[:bins] / (weights[:bins].sum() or 1))[:, None]
        apart = np.where(weights[bins:] > 0, effect[:, [self._middle]] + local[:, bins:], np.nan)
        fields = self._curve.fields(about, apart)
        return LocalEffects(effect=effect[:, : self._edges], counts=by_slot(counts)[:bins].astype(np.int64), **fields)
