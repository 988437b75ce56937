"""SHAP interaction values, laid out as shap's: each pair's effect is halved between its two cells, and
the diagonal holds the main effects, so that a row of the matrix adds up to the feature's SHAP value.
"""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.errors import InputError
from gpuxai.execution.memory import check_fits
from gpuxai.execution.reduction import total_weight
from gpuxai.execution.threads import Threads
from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.device import Array
from gpuxai.methods.attributing import Attributing, magnitudes
from gpuxai.methods.picking import strongest
from gpuxai.methods.points import WithRows, plotted_count, row_fields
from gpuxai.methods.question import Question
from gpuxai.methods.result import About, drop_single_output, tidy
from gpuxai.methods.row_store import RowStore, Waiting
from gpuxai.methods.shap import explanation
from gpuxai.methods.study import Study

if TYPE_CHECKING:
    import pandas as pd

SUMMARY_ROWS, BLOCK_CELLS = 2000, 1 << 20
Pair = tuple[Hashable, Hashable]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InteractionRows(WithRows):
    pairs: list[Pair] | None
    """The pairs that were asked for, or None for the whole matrix."""

    @abstractmethod
    def cells(self) -> np.ndarray:
        """The values of the rows held, shaped (m, cells, K)."""

    @abstractmethod
    def cell_of(self, first: Hashable, second: Hashable) -> int:
        """A pair's place in `cells`."""

    def pair_values(self, first: Hashable, second: Hashable) -> np.ndarray:
        """One cell of the matrix for the rows held, shaped (m, K)."""
        return self.cells()[:, self.cell_of(first, second)]

    @abstractmethod
    def strengths(self) -> np.ndarray:
        """The mean |value| of each cell, shaped (F, F, K), with NaN for a pair that was not asked for."""

    def strongest_pairs(self, count: int = 10, output: Hashable | None = None) -> list[Pair]:
        """The pairs of different features with the greatest mean |value|, for one output or summed over all."""
        strengths = self.strengths()
        total = np.triu(
            np.nan_to_num(strengths.sum(axis=2) if output is None else strengths[..., self.output_index(output)]), 1
        )
        order = strongest(total.ravel(), min(count, int(np.count_nonzero(total))))
        names = self.feature_names
        return [(names[i], names[j]) for i, j in zip(*np.unravel_index(order, total.shape), strict=True)]

    def plot(self, *, ax: Any = None, output: Hashable | None = None, max_features: int = 12) -> Any:
        """The matrix of mean |value|, for one output or summed over all."""
        from gpuxai.plots import axes, interactions

        return axes.draw(interactions.matrix(self, output, max_features), ax)

    def plot_grid(self, *, ax: Any = None, output: Hashable | None = None, max_features: int = 5) -> Any:
        """A grid of beeswarms with the main effects on its diagonal, for one output, by default the last."""
        from gpuxai.plots import axes, interactions

        return axes.draw_all(interactions.grid(self, output, max_features), ax, columns=max_features)

    def plot_pair(self, first: Hashable, second: Hashable, *, ax: Any = None, output: Hashable | None = None) -> Any:
        """One cell against the first feature's values, coloured by the second's."""
        from gpuxai.plots import axes, interactions

        return axes.draw(interactions.pair(self, first, second, output), ax)

    def _place(self, first: Hashable, second: Hashable) -> int:
        """A pair's place among `pairs`."""
        names = {self.feature_names[self.feature_index(feature)] for feature in (first, second)}
        for place, pair in enumerate(self.pairs or []):
            if set(pair) == names:
                return place
        raise InputError(f"The pair {(first, second)!r} is not among the pairs that were asked for.")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InteractionValues(InteractionRows):
    values: np.ndarray
    """(n, F, F) or (n, F, F, K). With P pairs, (n, P) or (n, P, K). Float32."""
    base_values: np.ndarray
    weights: np.ndarray | None = None
    """(n,), if the rows have any."""

    def cells(self) -> np.ndarray:
        return self.values.reshape(len(self.values), -1, len(self.output_names))

    def cell_of(self, first: Hashable, second: Hashable) -> int:
        if self.pairs:
            return self._place(first, second)
        return self.feature_index(first) * len(self.feature_names) + self.feature_index(second)

    def strengths(self) -> np.ndarray:
        # In blocks, so that the values are not held twice.
        count = -(-self.values.size // BLOCK_CELLS)
        weights = np.ones(len(self.values)) if self.weights is None else self.weights
        blocks = list(zip(np.array_split(self.cells(), count), np.array_split(weights, count), strict=True))
        sums = Threads().map(lambda own: np.einsum("rck,r->ck", np.abs(own[0]), own[1]), blocks)
        means = np.sum(sums, axis=0) / total_weight(weights.sum())
        return _matrix(means, _cells(self.feature_names, self.pairs), len(self.feature_names))

    def _beginning(self, count: int) -> Self:
        rows = -(-count // self.values[0].size)
        return replace(self, rows=self.rows[:rows], values=self.values[:rows], weights=None)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each row, cell and output."""
        cells = np.array(self.feature_names, object)[_cells(self.feature_names, self.pairs)]
        values = self.values.reshape(len(self.rows), len(cells), -1)
        axes = {"row": self.rows, "feature": cells[:, 0], "output": self.output_names}
        return tidy(axes, feature_2=cells[:, 1:], value=values)[["row", "feature", "feature_2", "output", "value"]]

    def to_shap(self) -> Any:
        """A `shap.Explanation` of the whole matrix."""
        if self.pairs:
            raise InputError("shap's plots need the whole matrix. Ask for it with pairs=None.")
        return explanation(self, self.values, self.base_values)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InteractionSummary(InteractionRows):
    """`mean_abs` is of every row. `rows` and `data` are a seeded sample, for plots."""

    mean_abs: np.ndarray
    """(F, F) or (F, F, K), with NaN for a pair that was not asked for."""
    _sample: np.ndarray
    _places: np.ndarray
    """(F, F): each cell's place in `_sample` (m, places, K)."""
    path: Path | None = None
    """The Parquet folder with every row's values, if one was asked for."""

    def cells(self) -> np.ndarray:
        return self._sample

    def cell_of(self, first: Hashable, second: Hashable) -> int:
        if self.pairs:
            self._place(first, second)
        return int(self._places[self.feature_index(first), self.feature_index(second)])

    def strengths(self) -> np.ndarray:
        return np.atleast_3d(self.mean_abs)

    def to_frame(self) -> "pd.DataFrame":
        axes = {"feature": self.feature_names, "feature_2": self.feature_names, "output": self.output_names}
        return tidy(axes, mean_abs=self.strengths()).dropna(subset="mean_abs", ignore_index=True)


def _cells(names: list[Hashable], pairs: list[Pair] | None) -> np.ndarray:
    """(cells, 2): the pairs' features, or those of the whole matrix in C order."""
    if pairs is None:
        return np.indices((len(names),) * 2).reshape(2, -1).T
    return np.array([[names.index(name) for name in pair] for pair in pairs])


def _matrix(values: np.ndarray, cells: np.ndarray, features: int) -> np.ndarray:
    matrix = np.full((features, features, values.shape[1]), np.nan)
    matrix[cells[:, 1], cells[:, 0]] = matrix[cells[:, 0], cells[:, 1]] = values
    return matrix


class Interacting(Attributing):
    """Only the pairs that share a path are computed. The others read a cell of zeros that follows them."""

    def __init__(self, study: Study, question: Question) -> None:
        super().__init__(study, question)
        names = study.feature_names
        self.pairs = [(names[first], names[second]) for first, second in question.pairs or []] or None
        self.asked = _cells(names, self.pairs)
        first, second = self.attribution.pairs.T
        self.places = np.full((self.features,) * 2, self.features + len(first))
        self.places[first, second] = self.places[second, first] = self.features + np.arange(len(first))
        np.fill_diagonal(self.places, np.arange(self.features))
        check_fits(256 * self.cells * CPU.threads, "Working on these interactions", "Name fewer pairs with pairs=.")

    def cell_names(self) -> list[str]:
        return [f"{self.players.names[first]}:{self.players.names[second]}" for first, second in self._distinct]

    @property
    def _distinct(self) -> np.ndarray:
        """The matrix is symmetric, so half of it is written."""
        return self.asked if self.pairs else self.asked[self.asked[:, 0] <= self.asked[:, 1]]

    def written(self, batch: Batch) -> np.ndarray:
        return _with_zeros(batch.to_host(self.values(batch))).take(self.places[*self._distinct.T], axis=1)


def _with_zeros(values: Array) -> Array:
    """With one more cell, along the last axis but one."""
    return np.concatenate([values, np.zeros_like(values[..., :1, :])], axis=-2)


class Values(Interacting):
    def __init__(self, study: Study, question: Question) -> None:
        super().__init__(study, question)
        self.row_bytes += 4 * self.outputs * len(self.asked)
        size = study.table.rows * (4 * self.outputs * len(self.asked) + 8 * (self.features + self.outputs + 1))
        way_out = "Stream them to Parquet with out=, name fewer with pairs=, or use shap_interaction_summary."
        check_fits(size, f"The interaction values of {study.table.rows:,} rows", way_out)
        self._store = RowStore(study.table.rows)

    def step(self, batch: Batch) -> Waiting:
        arrays = self.rows(batch)
        arrays["values"] = _with_zeros(arrays["values"]).take(batch.device.adopt(self.places[*self.asked.T]), axis=1)
        if batch.weighted:
            arrays["weights"] = batch.weights[0]
        return self._store.put(batch, arrays)

    def finish(self, state: Waiting, about: About, study: Study) -> InteractionValues:
        arrays = self._store.finish(state)
        values, data = arrays["values"], arrays["data"]
        if self.pairs is None:
            values = values.reshape(len(data), self.features, self.features, self.outputs)
        fields = {
            "pairs": self.pairs,
            "weights": arrays.get("weights"),
            "base_values": drop_single_output(arrays["base_values"]),
            **row_fields(study, self.players),
        }
        return InteractionValues(values=drop_single_output(values), data=data, **fields, **about)


class Summary(Interacting):
    def __init__(self, study: Study, question: Question) -> None:
        super().__init__(study, question)
        self._picked = study.sample(plotted_count(SUMMARY_ROWS, self.cells))

    def step(self, batch: Batch) -> dict[str, Any]:
        totals = {"sums": magnitudes(batch, self.values(batch))[0], "weight": float(batch.weights.sum())}
        return totals | self.sampled(batch, self._picked)

    def finish(self, state: dict[str, Any], about: About, study: Study) -> InteractionSummary:
        means = _with_zeros(state["sums"] / total_weight(state["weight"]))[self.places[*self.asked.T]]
        return InteractionSummary(
            mean_abs=drop_single_output(_matrix(means, self.asked, self.features)),
            pairs=self.pairs,
            _sample=_with_zeros(np.concatenate(state["values"])),
            _places=self.places,
            data=np.concatenate(state["data"]),
            **row_fields(study, self.players, self._picked),
            **about,
        )
