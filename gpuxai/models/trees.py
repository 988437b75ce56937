"""A tree model, answered by the kernels."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.features import Feature
from gpuxai.errors import InputError
from gpuxai.execution.reduction import Reduction, add, total_weight
from gpuxai.kernels.bins import Bins
from gpuxai.kernels.counting_tables import Counting, is_affordable
from gpuxai.kernels.device import MOST_BITS_AT_ONCE, Array
from gpuxai.kernels.events import Grid
from gpuxai.kernels.forest import Forest
from gpuxai.kernels.links import IDENTITY, Link
from gpuxai.kernels.paths import Paths
from gpuxai.kernels.pattern_counts import Found, PatternCounter
from gpuxai.kernels.patterns_tables import PatternTables
from gpuxai.kernels.points_tables import PointSweep
from gpuxai.kernels.softtree_tables import SoftTree
from gpuxai.kernels.steps import FEATURE, OP, OPERAND, RULE
from gpuxai.kernels.sweep_tables import GridSweep, Rows, Sweep
from gpuxai.kernels.tour import Tour
from gpuxai.models.asks import Ask
from gpuxai.models.joining import join
from gpuxai.models.model import Attribution, Game, GridResponses, LeafCounts, Model, Response, Task

KEPT_STEPS, FEWEST_KEPT = 1 << 22, 8
"""Of the sweeps at points that a model keeps laid out, at 40 bytes a step."""


class NoTrees(Exception):
    """A model that is no sum of constant leaves. Its reader may know how best to call it."""

    def __init__(self, called: Model | None = None) -> None:
        self.called = called


@dataclass(frozen=True)
class Reading:
    """What a reader takes from a library's model."""

    forest: Forest
    link: Link
    features: list[Feature]
    task: Task
    impurity: np.ndarray
    predict: Callable[[np.ndarray, Response], np.ndarray]
    """The library's own prediction, shaped (rows, outputs), for values shaped (rows, features)."""
    offset: Literal["adds", "replaces the intercept", None] = None
    absent_is_missing: bool = False
    """Whether the library reads what a sparse matrix leaves out as missing, and not as 0."""
    sparse_takes_missing: bool = True
    """Whether it takes a NaN that a sparse matrix stores."""
    xgboost_shap: Callable[[np.ndarray | None], Attribution] | None = None


class TreeModel(Model):
    engine = "gpuxai"
    shap_response = "raw"
    bins: Bins

    def __init__(self, reading: Reading) -> None:
        self.features, self.task, forest = reading.features, reading.task, reading.forest
        self.outputs, self.takes_offset = forest.outputs, reading.offset is not None
        self._replaced_intercept = forest.intercept * (reading.offset == "replaces the intercept")
        self._tour = Tour(forest)
        self._sweep = Sweep(self._tour)
        self._point_sweeps: dict[tuple[Any, ...], PointSweep] = {}
        self.bins = self._tour.bins
        self._links = {"auto": reading.link, "raw": Link(IDENTITY)}
        self._impurity, self._xgboost_shap = reading.impurity, reading.xgboost_shap

    def __getstate__(self) -> dict[str, object]:
        """Workers need the library's model only in the engine that calls it."""
        return {**self.__dict__, "_xgboost_shap": None, "_point_sweeps": {}}

    @cached_property
    def fingerprint(self) -> str:
        tour, forest = self._tour, self._tour.forest
        splits = tour.steps[:, [OP, FEATURE, RULE, OPERAND]], tour.bitsets, *self.bins.cuts, forest.tree_output
        amounts = forest.value, forest.cover, forest.intercept, np.array([forest.weight, *self._links["auto"]])
        digest = hashlib.sha256(repr([(own.levels, own.sentinel) for own in self.features]).encode())
        for array in (*splits, *amounts):
            digest.update(repr(array.shape).encode() + array.tobytes())
        return digest.hexdigest()

    @property
    def bulk(self) -> Sequence[Any]:
        return self, self._sweep, self._tour, self._tour.forest, self.bins

    def offsets(self, batch: Batch) -> Array:
        if not len(batch.offsets):
            return batch.offsets
        return batch.offsets - batch.device.adopt(self._replaced_intercept[:, None])

    def rows(self, batch: Batch) -> Rows:
        return Rows(batch.codes(self.bins), self.offsets(batch))

    def responses(self, batch: Batch, response: Response, groups: Sequence[Sequence[int]], points: Array) -> Array:
        repeats = len(points) // max(sum(map(len, groups)), 1)
        key = repeats, *map(tuple, groups)
        if (sweep := self._point_sweeps.get(key)) is None:
            sweep = PointSweep(self._sweep, groups, repeats)
            room = max(KEPT_STEPS // (len(self._tour.steps) + 1), FEWEST_KEPT)
            # A new dict, since threads share the model.
            self._point_sweeps = dict([*self._point_sweeps.items(), (key, sweep)][-room:])
        return sweep(batch.device, self._links[response], self.rows(batch), points)

    def on_grids(self, grids: Sequence[Grid], response: Response) -> GridResponses:
        return _SweptGrids(self, GridSweep(self._sweep, grids, self._links[response]))

    def leaf_counts(self, sets: Sequence[Sequence[int]], response: Response) -> LeafCounts | None:
        if self._links[response] != Link(IDENTITY) or not is_affordable(self._tour, sets):
            return None
        return _Counts(self, Counting(self._tour, sets))

    def join(self, asks: Sequence[Ask]) -> None:
        for response, link in self._links.items():
            join(self._sweep, link, self.rows, [ask for ask in asks if ask.response == response])

    def attribution(self, game: Game) -> Attribution:
        if game.engine == "xgboost":
            if self._xgboost_shap is None:
                raise InputError('engine="xgboost" explains bare XGBoost models only. Use "auto" for this one.')
            if game.background or game.grouped:
                raise InputError('engine="xgboost" takes no background and no groups. Use "auto".')
            return self._xgboost_shap(game.wanted_pairs)
        tour = self._tour.grouped(game.players) if game.grouped else self._tour
        if not game.background:
            return _TreeValues(self, SoftTree(tour, game.wanted_pairs), None)
        paths = Paths(tour)
        counter = PatternCounter(paths, game.background.rows)
        counts, found, weight = game.background.reduce(_CountPatterns(self.bins, counter))
        tables = PatternTables(
            paths, counter.shares(counts, Found.merged(*found), total_weight(weight)), game.wanted_pairs
        )
        return _TreeValues(self, tables, game.background.rows)

    def impurity(self) -> np.ndarray:
        return self._impurity


@dataclass(frozen=True)
class _SweptGrids:
    model: TreeModel
    sweep: GridSweep
    calls = ()

    def moments(self, batch: Batch) -> np.ndarray:
        return self.sweep.moments(batch.device, self.model.rows(batch), batch.weights, batch.weighted)

    def each_row(self, batch: Batch) -> Array:
        return self.sweep.each_row(batch.device, self.model.rows(batch), batch.weights)


@dataclass(frozen=True)
class _Counts(LeafCounts):
    model: TreeModel
    counting: Counting
    block_rows = MOST_BITS_AT_ONCE

    def step(self, batch: Batch) -> dict[str, Any]:
        totals = self.counting.totals(batch.device, batch.codes(self.model.bins), batch.rows)
        return {"totals": totals, "rows": batch.rows, "offsets": batch.to_host(self.model.offsets(batch)).sum(axis=1)}

    def sums(self, state: dict[str, Any], grids: Sequence[Grid]) -> np.ndarray:
        sums = self.counting.sums(state["totals"], state["rows"], grids)
        sums[: len(state["offsets"])] += state["offsets"][:, None]
        return sums


class _CountPatterns(Reduction):
    def __init__(self, bins: Bins, counter: PatternCounter) -> None:
        self._bins, self._counter, self.row_bytes = bins, counter, counter.row_bytes

    def step(self, batch: Batch) -> tuple[np.ndarray, list[Found], float]:
        counts, found = self._counter(batch.device, batch.codes(self._bins), batch.weights, batch.rows)
        return counts, [found], float(batch.weights.sum())

    def merge(self, first: Any, second: Any) -> Any:
        counts, found, weight = map(add, first, second)
        # Sorting is put off until the new patterns outnumber the old, so that it costs no more than they do.
        if sum(len(own.ends) for own in found[1:]) > len(found[0].ends):
            found = [Found.merged(*found)]
        return counts, found, weight


class _TreeValues(Attribution):
    def __init__(self, model: TreeModel, kernel: SoftTree | PatternTables, background_rows: int | None) -> None:
        self._bins, self._kernel, self.background_rows = model.bins, kernel, background_rows
        self.engine, self.unit = model.engine, model.task.raw_unit
        self.base_values, self.pairs = kernel.base_values, kernel.pairs

    def __call__(self, batch: Batch) -> Array:
        values = self._kernel(batch.device, batch.codes(self._bins))
        return values.reshape(len(self.base_values), self._kernel.cells, -1)
