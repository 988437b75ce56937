"""The most extreme SHAP values of each feature, which a sample of the rows would miss."""

from typing import NamedTuple

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.kernels.device import Array


class Tails(NamedTuple):
    """Both shaped (2, F, K): the lowest SHAP value over all rows and then the highest, with its feature's value."""

    values: np.ndarray
    data: np.ndarray


def tails_of(batch: Batch, values: Array, data: Array) -> Tails:
    """`values` is shaped (K, F, padded rows), and `data` (F, padded rows). Among equal values the first row counts."""
    xp, rows = batch.device.xp, values[..., : batch.rows]
    at = xp.stack([rows.argmin(axis=2).T, rows.argmax(axis=2).T])
    outputs, features = xp.arange(values.shape[0]), xp.arange(values.shape[1])[:, None]
    return Tails(batch.device.to_host(values[outputs, features, at]), batch.device.to_host(data[features, at]))


def merge_tails(first: Tails, second: Tails) -> Tails:
    further = np.stack([second.values[0] < first.values[0], second.values[1] > first.values[1]])
    return Tails(*(np.where(further, later, earlier) for earlier, later in zip(first, second, strict=True)))
