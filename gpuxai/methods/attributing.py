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

    def base_values(self, batch: Batch, picked: np.ndarray | None = None) -> np.ndarray:
        """Shaped (rows, outputs)."""
        offsets = by_row(batch, self.model.offsets(batch), picked)
        return self.attribution.base_values + (offsets if offsets.shape[1] else np.zeros((len(offsets), 1)))

    def rows(self, batch: Batch, picked: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """What a result holds for each row, or for those picked."""
        arrays = {
            "values": by_row(batch, self.values(batch), picked),
            "base_values": self.base_values(batch, picked),
            "data": by_row(batch, self.data(batch), picked),
        }
        if self.attribution.estimated:
            arrays["standard_errors"] = by_row(batch, self.attribution.standard_errors(batch), picked)
        return arrays

    def sampled(self, batch: Batch, positions: np.ndarray) -> dict[str, list[np.ndarray]]:
        """A state with the rows at these positions."""
        return {name: [array] for name, array in self.rows(batch, batch.among(positions)).items()}

    def row_results(self, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
        facts = {"standard_errors": None, "background_rows": self.attribution.background_rows}
        shaped = {name: array if name == "data" else drop_single_output(array) for name, array in arrays.items()}
        return {**facts, "groups": dict(self.players.groups), **shaped}

    def cell_names(self) -> list[str]:
        return [str(name) for name in self.players.names]

    def written(self, batch: Batch) -> np.ndarray:
        """The values of `cell_names`, shaped (outputs, cells, rows)."""
        return batch.to_host(self.values(batch))


def by_row(batch: Batch, array: Array, picked: np.ndarray | None = None) -> np.ndarray:
    """On the host, with the axes reversed so that the rows come first. In memory they stay last."""
    rows = array[..., : batch.rows] if picked is None else array[..., batch.device.adopt(picked)]
    return batch.device.to_host(rows).T


def magnitudes(batch: Batch, values: Array) -> np.ndarray:
    """The moments of |value| over the rows, shaped (MOMENTS, cells, outputs)."""
    moments = magnitude_moments(batch.device, values.reshape(-1, values.shape[2]), batch.weights, batch.weighted)
    return moments.reshape(-1, *values.shape[:2]).swapaxes(1, 2)
