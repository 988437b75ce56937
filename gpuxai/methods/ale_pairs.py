"""Second-order ALE: what a pair of features does beyond the two main effects.

Each cell's mean second difference is accumulated along both axes. Then both main effects of that
surface are taken out, and its mean. Nothing depends on which feature comes first.
"""

import itertools
from typing import Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.execution.memory import check_fits
from gpuxai.kernels.bins import Bins, tally
from gpuxai.kernels.device import Tables
from gpuxai.methods.ale_axes import Axis
from gpuxai.methods.ratios import ratio
from gpuxai.models.model import Model, Response


class PairEffects:
    def __init__(self, model: Model, response: Response, pair: tuple[int, ...], axes: list[Axis]) -> None:
        self._model, self._response, self._pair, self._axes = model, response, pair, axes
        self._bins = Bins([axis.cuts for axis in axes])
        self._shape = tuple(axis.unused + 1 for axis in axes)
        check_fits(64 * model.outputs * self._shape[0] * self._shape[1], "This pair's cells", "Use fewer bins.")
        self._tables = [
            [
                Tables(slots=slots.astype(np.int32), ends=model.points(at, ends.ravel()))
                for slots, ends in zip(axis.slots, axis.ends, strict=True)
            ]
            for at, axis in zip(pair, axes, strict=True)
        ]

    def step(self, batch: Batch) -> dict[str, Any]:
        device, size = batch.device, np.array([self._shape[0] * self._shape[1]])
        first, second = self._bins.encode(device, batch.values[np.array(self._pair)])
        state: dict[str, Any] = dict.fromkeys(["changes", "weights", "counts"], 0)
        for one, other in itertools.product(*self._tables):
            (rows, first_ends), (columns, second_ends) = one.on(device), other.on(device)
            corners = [first_ends[2 * first + end] for end in (0, 0, 1, 1)]
            corners += [second_ends[2 * second + end] for end in (0, 1, 0, 1)]
            found = self._model.responses(batch, self._response, [self._pair], device.xp.stack(corners))
            found, cells = found.astype(np.float64), (rows[first] * self._shape[1] + columns[second])[None]
            state["changes"] += tally(
                device, size, cells, batch.weights, (found[:, 3] + found[:, 0]) - (found[:, 1] + found[:, 2])
            )
            state["weights"] += tally(device, size, cells, batch.weights)
            state["counts"] += tally(device, size, cells, batch.present)
        return state

    def finish(self, state: dict[str, np.ndarray]) -> dict[tuple[int, ...], dict[str, Any]]:
        first, second = self._axes
        changes, weights, counts = (
            state[name].reshape(*self._shape, -1)[: first.steps, : second.steps]
            for name in ("changes", "weights", "counts")
        )
        empty = weights[..., 0] == 0
        local = _fill(ratio(changes, weights), empty, self._axes)
        surface = np.pad(local.cumsum(axis=0).cumsum(axis=1), [(1, 0), (1, 0), (0, 0)])
        surface = (
            surface
            - _main_effect(surface, weights)[:, None]
            - _main_effect(surface.swapaxes(0, 1), weights.swapaxes(0, 1))
        )
        middles = (surface[1:, 1:] + surface[1:, :-1] + surface[:-1, 1:] + surface[:-1, :-1]) / 4
        surface -= ratio((middles * weights).sum(axis=(0, 1)), weights.sum())
        effect = np.moveaxis(surface, 2, 0)[:, : first.points, : second.points]
        fields = {
            "counts": counts[..., 0].astype(np.int64),
            "empty": empty,
            "interval": None,
            "apart": effect[:, :0, :0].reshape(len(effect), 0),
        }
        return {self._pair: {"effect": effect, **fields}}


def _main_effect(surface: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along the first axis."""
    steps = np.diff(surface, axis=0)
    local = ratio(((steps[:, 1:] + steps[:, :-1]) / 2 * weights).sum(axis=1), weights.sum(axis=1))
    return np.pad(local.cumsum(axis=0), [(1, 0), (0, 0)])


def _fill(local: np.ndarray, empty: np.ndarray, axes: list[Axis]) -> np.ndarray:
    """An empty cell takes the mean of the nearest full ones, with both axes scaled to a length of 1."""
    from scipy.spatial import KDTree

    if empty.all() or not empty.any():
        return local
    centers = np.stack(np.meshgrid(*(axis.centers / axis.span for axis in axes), indexing="ij"), axis=-1)
    tree, known = KDTree(centers[~empty]), local[~empty]
    nearest = tree.query_ball_point(centers[empty], tree.query(centers[empty])[0] * (1 + 1e-9))
    local[empty] = [known[own].mean(axis=0) for own in nearest]
    return local
