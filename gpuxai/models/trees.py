"""A tree model, answered by the kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.features import Feature
from gpuxai.errors import InputError
from gpuxai.kernels.bins import Bins
from gpuxai.kernels.links import IDENTITY, Link
from gpuxai.kernels.device import Array
from gpuxai.kernels.events import Grid
from gpuxai.kernels.forest import Forest
from gpuxai.kernels.softtree_tables import SoftTree
from gpuxai.kernels.sweep_tables import GridSweep, Rows, Sweep
from gpuxai.kernels.tour import Tour
from gpuxai.models.model import Attribution, Background, GridResponses, Model, Response, Task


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
    xgboost_shap: Callable[[np.ndarray | None], Attribution] | None = None


class TreeModel(Model):
    engine = "gpuxai"
    bins: Bins

    def __init__(self, reading: Reading) -> None:
        self.features, self.task, forest = reading.features, reading.task, reading.forest
        self.outputs, self.takes_offset = forest.outputs, reading.offset is not None
        self._replaced_intercept = forest.intercept * (reading.offset == "replaces the intercept")
        self._tour = Tour(forest)
        self._sweep = Sweep(self._tour)
        self.bins = self._tour.bins
        self._links = {"auto": reading.link, "raw": Link(IDENTITY)}
        self._impurity, self._xgboost_shap = reading.impurity, reading.xgboost_shap

    def __getstate__(self) -> dict[str, object]:
        """Workers need the library's model only in the engine that calls it."""
        return {**self.__dict__, "_xgboost_shap": None}

    def offsets(self, batch: Batch) -> Array:
        if not len(batch.offsets):
            return batch.offsets
        return batch.offsets - batch.device.adopt(self._replaced_intercept[:, None])

    def rows(self, batch: Batch) -> Rows:
        return Rows(batch.codes(self.bins), self.offsets(batch))

    def responses(self, batch: Batch, response: Response, features: Sequence[int], points: Array) -> Array:
        return self._sweep.at_points(batch.device, self._links[response], self.rows(batch), features, points)

    def on_grids(self, grids: Sequence[Grid], response: Response) -> GridResponses:
        return _SweptGrids(self, GridSweep(self._sweep, grids, self._links[response]))

    def attribution(self, engine: str, background: Background, wanted_pairs: np.ndarray | None = None) -> Attribution:
        if engine != "xgboost":
            return _SoftTreeValues(self, SoftTree(self._tour, wanted_pairs))
        if self._xgboost_shap is None:
            raise InputError('engine="xgboost" explains bare XGBoost models only. Use "auto" for this one.')
        return self._xgboost_shap(wanted_pairs)

    def impurity(self) -> np.ndarray:
        return self._impurity


@dataclass(frozen=True)
class _SweptGrids:
    model: TreeModel
    sweep: GridSweep

    def totals(self, batch: Batch) -> np.ndarray:
        return self.sweep.totals(batch.device, self.model.rows(batch), batch.weights)

    def each_row(self, batch: Batch) -> np.ndarray:
        return self.sweep.each_row(batch.device, self.model.rows(batch), batch.weights)[..., : batch.rows]


class _SoftTreeValues(Attribution):
    def __init__(self, model: TreeModel, soft_tree: SoftTree) -> None:
        self._bins, self._soft_tree = model.bins, soft_tree
        self.engine, self.unit = model.engine, model.task.raw_unit
        self.base_values, self.pairs = soft_tree.base_values, soft_tree.pairs

    def __call__(self, batch: Batch) -> Array:
        values = self._soft_tree(batch.device, batch.codes(self._bins))
        return values.reshape(len(self.base_values), self._soft_tree.cells, -1)
