"""What methods may ask of a model. They never ask what kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.features import Feature
from gpuxai.kernels.bins import Bins
from gpuxai.kernels.device import Array
from gpuxai.kernels.events import Grid

Response = Literal["auto", "raw", "decision"]


@dataclass(frozen=True)
class Task:
    """What a model predicts."""

    kind: Literal["regression", "binary", "multiclass", "multilabel"]
    unit: str
    raw_unit: str
    classes: tuple[Any, ...] = ()
    """A classifier's labels. Those of a model trained on codes are 0, 1, ..."""
    precision: type = np.float64
    """Of the library's predictions. Log-loss is clipped at its epsilon, as in scikit-learn."""

    def unit_of(self, response: Response) -> str:
        return self.raw_unit if response == "raw" else self.unit


class GridResponses(Protocol):
    """Responses at every cell of some grids, laid end to end."""

    def totals(self, batch: Batch) -> np.ndarray:
        """Weighted sums over the rows, shaped (outputs, cells)."""

    def each_row(self, batch: Batch) -> np.ndarray:
        """Shaped (outputs, cells, rows)."""


Background = Callable[[], tuple[np.ndarray, np.ndarray, int]]
"""Gives the rows that SHAP compares with, if it needs any: their values (features, rows), their weights, and a seed."""


class Attribution(ABC):
    """SHAP values, or main effects followed by the interactions of `pairs`. Pairs that are not listed have none."""

    engine: str
    unit: str
    base_values: np.ndarray
    pairs: np.ndarray = np.zeros((0, 2), int)
    background_rows: int | None = None
    estimated = False
    row_bytes = 0
    """What it holds for each row, if much more than its values."""

    @abstractmethod
    def __call__(self, batch: Batch) -> Array:
        """Float32 values shaped (outputs, features + pairs, padded rows)."""

    def standard_errors(self, batch: Batch) -> Array:
        """Of the values, which are exact unless they are `estimated`."""
        return 0 * self(batch)


class Model(ABC):
    features: list[Feature]
    outputs: int
    task: Task
    engine: str
    bins: Bins | None = None
    """If the model has them: values with the same code are the same to it, and its points are codes."""
    only_device: str | None = None
    takes_offset = False

    def points(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Values of a feature, in the form that `responses` and `on_grids` take."""
        values = self.features[feature].blanked(values.astype(np.float64))
        return values if self.bins is None else self.bins.encode_column(feature, values)

    def offsets(self, batch: Batch) -> Array:
        """What each row's offset adds to the raw outputs: (outputs, padded rows), or no cells without offsets."""
        return batch.offsets

    def running(self) -> AbstractContextManager[Any]:
        """Held by the client for the length of a pass."""
        return nullcontext()

    def response_for(self, purpose: str) -> Response:
        """What a scorer should read, for a "decision", a "ranking" or a "value"."""
        return "auto"

    @abstractmethod
    def responses(self, batch: Batch, response: Response, features: Sequence[int], points: Array) -> Array:
        """Each row's response with one feature replaced, shaped (outputs, points + 1, padded rows).

        Each feature has an equal share of `points` (points, padded rows). Last comes the row as it is.
        """

    @abstractmethod
    def on_grids(self, grids: Sequence[Grid], response: Response) -> GridResponses: ...

    @abstractmethod
    def attribution(self, engine: str, background: Background, wanted_pairs: np.ndarray | None = None) -> Attribution:
        """With an (F, F) mask of pairs, their interactions too."""

    @abstractmethod
    def impurity(self) -> np.ndarray:
        """Each feature's total decrease of impurity, or gain, at any scale."""
