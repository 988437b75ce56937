"""The form of a scorer. Responses are shaped (outputs, sets of predictions, rows)."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.kernels.device import Array


class Scorer(ABC):
    purpose = "value"
    """As in `Model.response_for`."""

    @abstractmethod
    def step(self, batch: Batch, responses: Array) -> tuple[np.ndarray, Array, Array]:
        """The state, each row's merit in each set (sets, rows), and its mass (1, rows).

        To first order, a score is the weighted sum of the merits over that of the masses, plus a
        constant. Intervals rest on that.
        """

    @abstractmethod
    def scores(self, state: np.ndarray, weight: float) -> np.ndarray: ...


class PilotRows(NamedTuple):
    """A seeded sample's responses, for the scorers that are no mean over rows to find their gradients."""

    responses: np.ndarray
    classes: np.ndarray
    shares: np.ndarray


def predicted_class(xp: Any, responses: Array) -> Array:
    """The first of the most probable classes, as the libraries choose."""
    if len(responses) == 1:
        return (responses[0] > 0.5).astype(np.int16)
    best, chosen = responses[0], (responses[1] > responses[0]).astype(np.int16)
    for k in range(2, len(responses)):
        best = xp.maximum(best, responses[k - 1])
        chosen = xp.maximum(chosen, (responses[k] > best) * np.int16(k))
    return chosen
