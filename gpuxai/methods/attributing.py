"""What the SHAP methods share: a batch's values, and the parts of them that a result keeps."""

from typing import Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.kernels.device import Array
from gpuxai.kernels.moments import magnitude_moments
from gpuxai.methods.question import Question
from gpuxai.methods.result import drop_single_output
from gpuxai.methods.study import Method, Study


class Attributing(Method):
    def __init__(self, study: Study, question: Question) -> None:
        self.model, self.players, self.attribution = study.model, question.players, question.attribution
        self.unit, self.engine = self.attribution.unit, self.attribution.engine
        self.features, self.outputs = len(self.players.names), study.model.outputs
        self.cells = self.outputs * (self.features + len(self.attribution.pairs))
        self.row_bytes = max(12 * self.cells, self.attribution.row_bytes)

    def values(self, batch: Batch) -> Array:
        return batch.shared(self, lambda: self.attribution(batch))

    def data(self, batch: Batch) -> Array:
        """Each player's value. A group of several features has none."""
        if not self.players.groups:
            return batch.values
        data = batch.values[np.array([members[0] for members in self.players.members])]
        data[np.flatnonzero([len(members) > 1 for members in self.players.members])] = np.nan
        return data

    def base_values(self, batch: Batch) -> Array:
        """Shaped (outputs, rows)."""
        offsets, shared = self.model.offsets(batch), batch.device.adopt(self.attribution.base_values[:, None])
        return batch.device.xp.broadcast_to(
            shared + offsets if len(offsets) else shared, (len(shared), offsets.shape[1])
        )

    def rows(self, batch: Batch) -> dict[str, Array]:
        """What a result holds for each row."""
        arrays = {"values": self.values(batch), "base_values": self.base_values(batch), "data": self.data(batch)}
        if self.attribution.estimated:
            arrays["standard_errors"] = self.attribution.standard_errors(batch)
        return arrays

    def sampled(self, batch: Batch, positions: np.ndarray) -> dict[str, list[np.ndarray]]:
        """A state with the rows at these positions."""
        picked = batch.among(positions)
        return {name: [by_row(batch, array, picked)] for name, array in self.rows(batch).items()}

    def row_results(self, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
        facts = {"standard_errors": None, "background_rows": self.attribution.background_rows}
        shaped = {name: array if name == "data" else drop_single_output(array) for name, array in arrays.items()}
        return {**facts, "groups": dict(self.players.groups), **shaped}

    def cell_names(self) -> list[str]:
        return [str(name) for name in self.players.names]

    def written(self, batch: Batch) -> np.ndarray:
        """The values of `cell_names`, shaped (outputs, cells, rows)."""
        return batch.to_host(self.values(batch))


def by_row(batch: Batch, array: Array, picked: np.ndarray) -> np.ndarray:
    """On the host, with the axes reversed so that the rows come first. In memory they stay last."""
    return batch.device.to_host(array[..., batch.device.adopt(picked)]).T


def magnitudes(batch: Batch, values: Array) -> np.ndarray:
    """The moments of |value| over the rows, shaped (MOMENTS, cells, outputs)."""
    moments = magnitude_moments(batch.device, values.reshape(-1, values.shape[2]), batch.weights, batch.weighted)
    return moments.reshape(-1, *values.shape[:2]).swapaxes(1, 2)
