"""Checks our form of a model against its own library's prediction, so that a misread model is refused."""

from collections.abc import Callable

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.features import Feature
from gpuxai.errors import InputError
from gpuxai.kernels.cpu import CPU
from gpuxai.models.model import Model, Response

PROBE_ROWS = 256
TOLERANCE = 1e-4
"""Of the predictions' range, on top of float32's rounding of their size."""


def check_model(model: Model, predict: Callable[[np.ndarray, Response], np.ndarray], first_rows: np.ndarray) -> None:
    """On the user's first rows, shaped (features, rows), and on rows at and beside the model's cuts."""
    random = np.random.default_rng(0)
    probes = np.stack([_probe(*pair, random) for pair in zip(model.features, model.bins.cuts, strict=True)])
    values = np.concatenate([first_rows, probes], axis=1)
    columns, present = CPU.columns(values), CPU.columns(np.ones((1, values.shape[1])))
    batch = Batch(CPU, 0, values.shape[1], columns, columns[:0], present, present)
    for response in ("raw", "auto"):
        ours = batch.to_host(model.responses(batch, response, [], model.codes(batch)[:0])[:, 0]).T
        theirs = predict(values.T, response).reshape(len(ours), -1)
        if ours.shape != theirs.shape:
            difference = f"it has {theirs.shape[1]} outputs, and its trees give {ours.shape[1]}"
        else:
            allowed = TOLERANCE * np.ptp(theirs) + 2e-5 * np.abs(theirs) + 1e-12
            excess = np.nan_to_num(np.abs(ours - theirs) - allowed, nan=np.inf)
            if (excess <= 0).all():
                continue
            worst = np.unravel_index(excess.argmax(), excess.shape)
            difference = f"it predicts {theirs[worst]:.7g} for a row to which its trees give {ours[worst]:.7g}"
        raise InputError(
            f"gpuxai cannot read this model faithfully, and will not explain another in its place: {difference}."
        )


def _probe(feature: Feature, cuts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if feature.categorical:
        choices = np.arange(len(cuts) + 2 if feature.levels is None else len(feature.levels), dtype=np.float64)
    else:
        choices = np.concatenate([cuts, np.nextafter(cuts, -np.inf), [0.0]])
        choices = choices[np.abs(choices) <= feature.largest]
    values = feature.blanked(random.choice(choices, PROBE_ROWS))
    if feature.takes_missing:
        values[random.random(PROBE_ROWS) < 0.1] = np.nan
    return values
