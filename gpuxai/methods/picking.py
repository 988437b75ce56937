"""Which few of many to show or keep."""

import numpy as np

from gpuxai.methods.arguments import whole_number


def strongest(strengths: np.ndarray, count: int | None = None) -> np.ndarray:
    """The places of the greatest few, or of all, the greatest first. Ties keep their order."""
    return np.argsort(-np.asarray(strengths, float), kind="stable")[:count]


def top_features(strengths: np.ndarray, max_features: int) -> np.ndarray:
    return strongest(strengths, whole_number("max_features", max_features, 1))


def evenly_spaced(total: int, most: int) -> np.ndarray:
    """Places among `total`, from the first to the last."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(int)
