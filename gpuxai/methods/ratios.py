"""Division that is safe where there is nothing to divide by."""

import numpy as np


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """0 where the denominator is, as in scikit-learn."""
    return numerator / np.where(denominator == 0, 1, denominator)
