"""A tree model, answered by the kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.features import Feature
from gpuxai.errors import InputError
from gpuxai.kernels import links
from gpuxai.kernels.device import Array
from gpuxai.kernels.events import Grid
from gpuxai.kernels.forest import Forest
from gpuxai.kernels.softtree_tables import SoftTree
from gpuxai.kernels.sweep_tables import GridSweep, Sweep
from gpuxai.kernels.tour import Tour
from gpuxai.models.model import Attribution, GridResponses, Model, Response, Task


@dataclass(frozen=True)
class Reading:
    """What a reader takes from a library's model."""

    forest: Forest
    link: int
    features: list[Feature]
    named: bool
    task: Task
    impurity: np.ndarray
    predict: Callable[[np.ndarray, Response], np.ndarray]
    """The library's own prediction, shaped (rows, outputs), for values shaped (rows, features)."""
    xgboost_shap: Callable[[np.ndarray | None], Attribution] | None = None


class TreeModel(Model):
    engine = "gpuxai"

    def __init__(self, reading: Reading) -> None:
        self.features, self.named, self.task = reading.features, reading.named, reading.task
        self.outputs = reading.forest.outputs
        self._tour = Tour(reading.forest)
        self._sweep = Sweep(self._tour)
        self.bins = self._tour.bins
        self._links = {"auto": reading.link, "raw": links.IDENTITY}
        self._impurity, self._xgboost_shap = reading.impurity, reading.xgboost_shap

    def __getstate__(self) -> dict[str, object]:
        """Workers need the library's model only in the engine that calls it."""
        return {**self.__dict__, "_xgboost_shap": None}

    def responses(self, batch: Batch, response: Response, features: Sequence[int], points: Array) -> Array:
        return self._sweep.at_points(batch.device, self._links[response], self.codes(batch), features, points)

    def on_grids(self, grids: Sequence[Grid], response: Response) -> GridResponses:
        return _SweptGrids(self, GridSweep(self._sweep, grids, self._links[response]))

    def attribution(self, engine: str, wanted_pairs: np.ndarray | None = None) -> Attribution:
        if engine != "xgboost":
            return _SoftTreeValues(self, SoftTree(self._tour, wanted_pairs))
        if self._xgboost_shap is None:
            raise InputError('engine="xgboost" explains XGBoost models only. Use "auto" for this one.')
        return self._xgboost_shap(wanted_pairs)

    def impurity(self) -> np.ndarray:
        return self._impurity


@dataclass(frozen=True)
class _SweptGrids:
    model: Model
    sweep: GridSweep

    def totals(self, batch: Batch) -> np.ndarray:
        return self.sweep.totals(batch.device, self.model.codes(batch), batch.weights)

    def each_row(self, batch: Batch) -> np.ndarray:
        return self.sweep.each_row(batch.device, self.model.codes(batch), batch.weights)[..., : batch.rows]


class _SoftTreeValues:
    row_bytes = 0

    def __init__(self, model: Model, soft_tree: SoftTree) -> None:
        self._model, self._soft_tree = model, soft_tree
        self.engine, self.unit = model.engine, model.task.raw_unit
        self.base_values, self.pairs = soft_tree.base_values, soft_tree.pairs

    def __call__(self, batch: Batch) -> Array:
        values = self._soft_tree(batch.device, self._model.codes(batch))
        return values.reshape(self._model.outputs, self._soft_tree.cells, -1)
