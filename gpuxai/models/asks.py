"""What methods ask of a model for each batch. They say so before a pass, so that one walk may answer several."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.device import Array
from gpuxai.kernels.events import Grid
from gpuxai.kernels.reversals import Routes

if TYPE_CHECKING:
    from gpuxai.models.model import Model, Response


class Ask(ABC):
    response: "Response"
    joint: Callable[[Batch], dict["Ask", Any]] | None = None
    """Answers this and others, if the model has joined them."""

    @abstractmethod
    def alone(self, batch: Batch) -> Any: ...

    def __call__(self, batch: Batch) -> Any:
        if (joint := self.joint) is None:
            return batch.shared(self, lambda: self.alone(batch))
        return batch.shared(joint, lambda: joint(batch))[self]


class OnGrids(Ask):
    def __init__(self, model: "Model", grids: Sequence[Grid], response: "Response") -> None:
        self.grids, self.response, self.responses = grids, response, model.on_grids(grids, response)


class Means(OnGrids):
    """As `GridResponses.moments`."""

    def alone(self, batch: Batch) -> np.ndarray:
        return self.responses.moments(batch)


class Moves(OnGrids):
    """As `Routes.moves`, along some cells of each grid."""

    def __init__(self, model: "Model", grids: Sequence[Grid], response: "Response", cells: list[np.ndarray]) -> None:
        super().__init__(model, grids, response)
        self.cells, self.routes, self._outputs = cells, Routes(cells, model.outputs), model.outputs
        self._origins = starts_of([grid.cells for grid in grids])

    @property
    def row_bytes(self) -> int:
        return 8 * self._outputs * (4 * len(self.grids) + (0 if self.joint else int(self._origins[-1])))

    def alone(self, batch: Batch) -> dict[str, np.ndarray]:
        return self.routes.moves(
            batch.device, self.responses.each_row(batch), self._origins[:-1], batch.weights, batch.weighted
        )


def no_points(batch: Batch) -> Array:
    """The points of no group, which leave only each row's own response."""
    return batch.device.empty((0, batch.values.shape[1]), np.int32)


class AtPoints(Ask):
    """As `Model.responses`, at the points that a function gives for a batch."""

    def __init__(
        self,
        model: "Model",
        response: "Response",
        groups: Sequence[Sequence[int]],
        repeats: int,
        points: Callable[[Batch], Array],
    ) -> None:
        self._model, self.response, self.groups, self.repeats, self.points = model, response, groups, repeats, points

    def alone(self, batch: Batch) -> Array:
        return self._model.responses(batch, self.response, self.groups, self.points(batch))
