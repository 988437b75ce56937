"""Checks our form of a model against its own library's prediction, so that a misread model is refused."""

from collections.abc import Callable

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.features import Feature
from gpuxai.errors import InputError
from gpuxai.kernels.cpu import CPU
from gpuxai.models.model import Response
from gpuxai.models.trees import TreeModel

PROBE_ROWS = 256
TOLERANCE = 1e-4
"""Of the predictions' range, on top of what a library loses by summing in float32."""


class Misread(InputError):
    pass


def check_model(model: TreeModel, predict: Callable[[np.ndarray, Response], np.ndarray], first: np.ndarray) -> None:
    """On the user's first rows, shaped (rows, features), and on rows at and beside the model's cuts."""
    random = np.random.default_rng(0)
    probes = np.column_stack([_probe(*pair, random) for pair in zip(model.features, model.bins.cuts, strict=True)])
    values = np.concatenate([first, probes])
    batch = Batch.of(CPU, values.T)
    for response in ("raw", "auto"):
        ours = batch.to_host(model.predict(batch, response)).T
        agree(ours, predict(values, response).reshape(len(ours), -1))


def agree(ours: np.ndarray, theirs: np.ndarray) -> None:
    if ours.shape != theirs.shape:
        difference = f"it has {theirs.shape[1]} outputs, and its trees give {ours.shape[1]}"
    else:
        allowed = TOLERANCE * np.ptp(theirs) + 2e-5 * np.abs(theirs) + 1e-12
        excess = np.nan_to_num(np.abs(ours - theirs) - allowed, nan=np.inf)
        if (excess <= 0).all():
            return
        worst = np.unravel_index(excess.argmax(), excess.shape)
        difference = f"it predicts {theirs[worst]:.7g} for a row to which its trees give {ours[worst]:.7g}"
    raise Misread(
        f"gpuxai would misread this model: {difference}. "
        "To explain it by its own predictions, pass its predict or predict_proba method as the model."
    )


def _probe(feature: Feature, cuts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if feature.levels is not None:
        choices = np.arange(len(feature.levels), dtype=np.float64)
    elif feature.coded:
        choices = np.concatenate([cuts, cuts - 1, [0.0]]).clip(0)
    else:
        choices = np.concatenate([cuts, np.nextafter(cuts, -np.inf), [0.0]])
        choices = choices[np.abs(choices) <= feature.largest]
    values = feature.blanked(random.choice(choices if len(choices) else [np.nan], PROBE_ROWS))
    if feature.takes_missing:
        values[random.random(PROBE_ROWS) < 0.1] = np.nan
    return values
