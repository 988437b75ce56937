"""Any model, answered by batched calls of its own predict."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from gpuxai.data.batch import Batch
from gpuxai.data.features import Feature
from gpuxai.errors import InputError
from gpuxai.execution.reduction import Calls
from gpuxai.kernels.device import Array, Device
from gpuxai.kernels.events import Grid
from gpuxai.models.coalitions import CALL_CELLS, Coalitions
from gpuxai.models.model import Attribution, Game, GridResponses, Model, Response
from gpuxai.models.predictor import Predictor

Replacement = Sequence[tuple[Any, Array]]
"""Some rows of a matrix, and what to put there."""


_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True, eq=False)
class Stages:
    """A model as two stages: features to a matrix, a column at a time, and the matrix to the predictor's input.

    The first stage is the identity, or a Pipeline's transforms. Those then run once for all the
    calls, which differ only in one feature's part of the matrix.
    """

    sources: np.ndarray
    """For each of the matrix's rows, the feature that it is made from."""
    to_input: Callable[[Array], Any]
    """From the matrix transposed, (rows, its width)."""
    to_matrix: Callable[[np.ndarray], np.ndarray] | None = None
    """From values shaped (rows, features) to the matrix transposed."""

    @classmethod
    def whole(cls, features: Sequence[Feature], to_input: Callable[[Array], Any] = np.asarray) -> "Stages":
        """With the identity as the first stage."""
        return cls(np.arange(len(features)), to_input)

    def matrix(self, values: Array) -> Array:
        """From values shaped (features, rows), to (width, rows)."""
        return values if self.to_matrix is None else np.ascontiguousarray(self.to_matrix(values.T).T)


class CalledModel(Model):
    engine = "predict"

    def __init__(
        self, features: list[Feature], stages: Stages, predictor: Predictor, first: np.ndarray, device: Device
    ) -> None:
        """`first` is some rows' values, shaped (rows, features)."""
        self.features, self.stages, self._predictor = features, stages, predictor
        self.only_device, self._example = device.name, first[:1].T
        sample = self.call(stages.matrix(device.adopt(first.T.copy())), "auto")
        self.outputs = len(sample)
        self.task = replace(predictor.task, precision=sample.dtype.type)
        self._rows_of = [np.flatnonzero(stages.sources == at) for at in range(len(features))]

    def response_for(self, purpose: str) -> Response:
        if purpose == "decision" and hasattr(self._predictor.model, "predict"):
            return "decision"
        ranked_by_margin = purpose == "ranking" and hasattr(self._predictor.model, "decision_function")
        return "raw" if ranked_by_margin else "auto"

    def call(self, matrix: Array, response: Response) -> Array:
        """Responses shaped (outputs, rows), for a matrix shaped (width, rows), which the model may overwrite."""
        if not self._predictor.offers(response):
            raise InputError('This classifier has no decision_function, so no raw output. Use response="auto".')
        try:
            responses = self._predictor(self.stages.to_input(matrix.T), response).T
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
            raise InputError(f"The model's own predict refuses these rows. {type(error).__name__}: {error}") from error
        if not np.isfinite(responses).all():
            raise InputError(
                "The model's own predict gives NaN or infinity for some rows, or for a row with one value replaced. "
                "Does it take missing values, and every value in each column's range?"
            )
        return responses

    def running(self) -> AbstractContextManager[Any]:
        """The executor has the threads, and BLAS's own would only fight them."""
        return _thread_pools().limit(limits=1, user_api="blas")  # type: ignore[no-any-return]

    def replaced(self, matrix: Array, response: Response, replacements: Iterator[Replacement]) -> Iterator[Array]:
        """The responses after each replacement, some at a time: (outputs, replacements, rows)."""
        while group := list(islice(replacements, max(CALL_CELLS // matrix.size, 1))):
            stack = matrix[:, None].repeat(len(group), axis=1)
            for at, replacement in enumerate(group):
                for rows, values in replacement:
                    stack[rows, at] = values
            yield self.call(stack.reshape(len(matrix), -1), response).reshape(self.outputs, len(group), -1)

    def responses(self, batch: Batch, response: Response, groups: Sequence[Sequence[int]], points: Array) -> Array:
        xp, rows, members = batch.device.xp, batch.rows, np.array([at for group in groups for at in group], int)
        repeats = len(points) // max(len(members), 1)
        # One transform serves every feature: each takes its own part of a matrix in which all were replaced.
        values = batch.values[:, None, :rows].repeat(repeats + 1, axis=1)
        values[members, :-1] = points[:, :rows].reshape(len(members), repeats, rows)
        same = values[:, :-1] == values[:, -1:]
        unchanged = xp.concatenate([same[0, :0], *(same[np.array(group)].all(axis=0) for group in groups)])
        matrix = self.stages.matrix(values.reshape(len(values), -1)).reshape(-1, repeats + 1, rows)
        parts = [np.concatenate([self._rows_of[at] for at in group]) for group in groups]
        replacements = ([(part, matrix[part, repeat])] for part in parts for repeat in range(repeats))
        found = xp.concatenate(list(self.replaced(matrix[:, -1], response, chain(replacements, [[]]))), axis=1)
        # A row that gets its own value back has its own response, whatever a library's rounding makes of its place.
        result = xp.zeros((self.outputs, found.shape[1], points.shape[1]), found.dtype)
        result[:, :-1, :rows], result[:, -1, :rows] = xp.where(unchanged, found[:, -1:], found[:, :-1]), found[:, -1]
        return result

    def on_grids(self, grids: Sequence[Grid], response: Response) -> GridResponses:
        def axis(feature: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            values = np.repeat(self._example, len(points), axis=1)
            values[feature] = points
            return self._rows_of[feature], self.stages.matrix(values)[self._rows_of[feature]]

        axes = [[axis(*pair) for pair in zip(grid.features, grid.codes, strict=True)] for grid in grids]
        return _CalledGrids(self, axes, response)

    def attribution(self, game: Game) -> Attribution:
        if game.engine != "auto":
            raise InputError(
                f'engine="{game.engine}" reads trees, and this model is explained by its predict. Use "auto".'
            )
        if game.wanted_pairs is not None:
            raise InputError("SHAP interaction values need a tree model. Use partial_dependence on a pair of features.")
        return Coalitions(self, game)

    def impurity(self) -> np.ndarray:
        raise InputError("impurity_importance (MDI) needs a tree model. Use permutation_importance.")


class _CalledGrids:
    def __init__(self, model: CalledModel, axes: list[list[tuple[np.ndarray, np.ndarray]]], response: Response) -> None:
        """`axes` has, for each axis of each grid, the matrix's rows and their values at its points."""
        self._model, self._axes, self._response = model, axes, response
        self.calls = [Calls(sum(math.prod(values.shape[1] for _, values in grid) for grid in axes), self._joined)]

    def _called(self, batch: Batch, cells: range) -> Iterator[Array]:
        def replacements() -> Iterator[Replacement]:
            for grid in self._axes:
                axes = [(rows, batch.device.adopt(values)) for rows, values in grid]
                for cell in np.ndindex(*(values.shape[1] for _, values in axes)):
                    yield [(rows, values[:, at, None]) for (rows, values), at in zip(axes, cell, strict=True)]

        model = self._model
        matrix = batch.shared(model.stages, lambda: model.stages.matrix(batch.values[:, : batch.rows]))
        return model.replaced(matrix, self._response, islice(replacements(), cells.start, cells.stop))

    def _joined(self, batch: Batch, cells: range) -> Array:
        return batch.device.xp.concatenate(list(self._called(batch, cells)), axis=1)

    def _responses(self, batch: Batch) -> Iterator[Array]:
        made = self.calls[0].made(batch)
        return self._called(batch, range(self.calls[0].count)) if made is None else iter([made])

    def moments(self, batch: Batch) -> np.ndarray:
        xp, weights, sums = batch.device.xp, batch.weights[0, : batch.rows], []
        for some in self._responses(batch):
            amounts = some * weights
            sums.append(xp.stack([amounts.sum(axis=2), (amounts * amounts).sum(axis=2), amounts @ weights]))
        return batch.device.to_host(xp.concatenate(sums, axis=2))

    def each_row(self, batch: Batch) -> Array:
        found = batch.device.xp.concatenate(list(self._responses(batch)), axis=1)
        result = batch.device.xp.zeros((*found.shape[:2], batch.values.shape[1]), found.dtype)
        result[..., : batch.rows] = found
        return result
