"""What methods may ask of a model. They never ask what kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.features import Feature
from gpuxai.execution.reduction import Calls, Reduction
from gpuxai.kernels.bins import Bins
from gpuxai.kernels.device import Array
from gpuxai.kernels.events import Grid
from gpuxai.models.asks import Ask, no_points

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

    @property
    def calls(self) -> Sequence[Calls]: ...

    def moments(self, batch: Batch) -> np.ndarray:
        """Over the rows, shaped (MOMENTS, outputs, cells)."""

    def each_row(self, batch: Batch) -> Array:
        """Shaped (outputs, cells, padded rows)."""


class LeafCounts(Reduction):
    """The quickest way to sums of responses, for rows without weights."""

    light = True

    @abstractmethod
    def sums(self, state: Any, grids: Sequence[Grid]) -> np.ndarray:
        """Shaped (outputs, cells)."""


class Background(Protocol):
    """The rows that SHAP compares with."""

    @property
    def rows(self) -> int: ...

    def reduce(self, reduction: Reduction) -> Any: ...

    def gather(self) -> tuple[np.ndarray, np.ndarray]:
        """Their values, shaped (features, rows), and their shares of the weight."""


@dataclass(frozen=True)
class Game:
    """Which Shapley values are asked for."""

    engine: str
    players: np.ndarray
    """Each feature's player, numbered from 0."""
    sample: Callable[[int], Background]
    """Some rows of X, for a model that needs a background and is given none."""
    seed: int
    background: Background | None = None
    wanted_pairs: np.ndarray | None = None
    """A mask, players by players, of the interactions to find."""

    @property
    def size(self) -> int:
        return int(self.players.max()) + 1

    @property
    def grouped(self) -> bool:
        return not np.array_equal(self.players, np.arange(len(self.players)))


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
        """Float32 values shaped (outputs, players + pairs, padded rows)."""

    def standard_errors(self, batch: Batch) -> Array:
        """Of the values, which are exact unless they are `estimated`."""
        return 0 * self(batch)


class Estimate(Attribution):
    """Values that are found together with their standard errors."""

    @abstractmethod
    def _estimate(self, batch: Batch) -> Array:
        """Both, stacked."""

    def __call__(self, batch: Batch) -> Array:
        return batch.shared(self, lambda: self._estimate(batch))[0]

    def standard_errors(self, batch: Batch) -> Array:
        return batch.shared(self, lambda: self._estimate(batch))[1]


class Model(ABC):
    features: list[Feature]
    outputs: int
    task: Task
    engine: str
    bins: Bins | None = None
    """If the model has them: values with the same code are the same to it, and its points are codes."""
    only_device: str | None = None
    takes_offset = False
    shap_response: Response = "auto"

    @property
    def fingerprint(self) -> str | None:
        """A SHA-256 of all that decides the model's answers, whatever file it came from. None if it is only called."""
        return None

    @property
    def bulk(self) -> Sequence[Any]:
        """Itself, and the large parts of it that its answers refer to."""
        return (self,)

    def points(self, feature: int, values: np.ndarray) -> np.ndarray:
        """Values of a feature, in the form that `responses` and `on_grids` take."""
        values = self.features[feature].blanked(values.astype(np.float64))
        return values if self.bins is None else self.bins.encode_column(feature, values)

    def offsets(self, batch: Batch) -> Array:
        """What each row's offset adds to the raw outputs: (outputs, padded rows), or no cells without offsets."""
        return batch.offsets

    def join(self, asks: Sequence[Ask]) -> None:  # noqa: B027
        """Hears all that a pass will ask, and may arrange to answer some of it together."""

    def running(self) -> AbstractContextManager[Any]:
        """Held by the client for the length of a pass."""
        return nullcontext()

    def response_for(self, purpose: str) -> Response:
        """What a scorer should read, for a "decision", a "ranking" or a "value"."""
        return "auto"

    @abstractmethod
    def responses(self, batch: Batch, response: Response, groups: Sequence[Sequence[int]], points: Array) -> Array:
        """Each row's response with one group of features replaced: (outputs, groups × repeats + 1, padded rows).

        `points` is shaped (the groups' members × repeats, padded rows). Last comes the row as it is.
        """

    def predict(self, batch: Batch, response: Response) -> Array:
        """Shaped (outputs, padded rows)."""
        return self.responses(batch, response, [], no_points(batch))[:, 0]

    @abstractmethod
    def on_grids(self, grids: Sequence[Grid], response: Response) -> GridResponses: ...

    def leaf_counts(self, sets: Sequence[Sequence[int]], response: Response) -> LeafCounts | None:
        """For grids of these sets of features, if the response is a plain sum of leaves."""
        return None

    @abstractmethod
    def attribution(self, game: Game) -> Attribution: ...

    @abstractmethod
    def impurity(self) -> np.ndarray:
        """Each feature's total decrease of impurity, or gain, at any scale."""
