"""Decoded values, put back into the form in which a library takes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpuxai.data.features import Feature


def as_frame(values: np.ndarray, features: Sequence[Feature]) -> pd.DataFrame:
    """Values shaped (rows, features), with their categories by label."""

    def column(numbers: np.ndarray, feature: Feature) -> Any:
        if feature.levels is None:
            return numbers
        return pd.Categorical.from_codes(np.nan_to_num(numbers, nan=-1).astype(np.int32), list(feature.levels))

    return pd.DataFrame(
        {feature.name: column(values[:, at], feature) for at, feature in enumerate(features)}, copy=False
    )
