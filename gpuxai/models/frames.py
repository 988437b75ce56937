"""Decoded values, put back into the form in which a library or a user's function takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuxai.data.features import Feature
from gpuxai.data.inputs import CATEGORY, LABELLED, ORDERED, TEXT


@dataclass(frozen=True)
class Form:
    features: Sequence[Feature]
    kinds: Sequence[str] | None = None
    """As in `Inputs`. By default, categories and float64."""
    as_array: bool = False
    blank: Any = np.nan
    """What stands for missing text."""

    def __call__(self, values: Any) -> Any:
        """From values shaped (rows, features)."""
        kinds = self.kinds or [CATEGORY if feature.levels is not None else "float64" for feature in self.features]
        if self.as_array and all(feature.levels is None for feature in self.features):
            return _numbers(values, kinds[0] if len(set(kinds)) == 1 else "float64")
        columns = {f.name: self._column(values[:, at], f, kinds[at]) for at, f in enumerate(self.features)}
        frame = pd.DataFrame(columns, copy=False)
        return frame.to_numpy() if self.as_array else frame

    def _column(self, numbers: np.ndarray, feature: Feature, kind: str) -> Any:
        if feature.levels is None:
            return _numbers(numbers, kind)
        codes = np.nan_to_num(numbers, nan=-1).astype(np.int32)
        if kind in (CATEGORY, ORDERED):
            return pd.Categorical.from_codes(codes, list(feature.levels), kind == ORDERED, validate=False)
        if kind == TEXT or any(isinstance(level, str) for level in feature.levels):
            return pd.Series(np.array([*feature.levels, self.blank], object)[codes], dtype=object, copy=False)
        return _numbers(np.array([*feature.levels, np.nan], np.float64)[codes], kind)


def _numbers(numbers: Any, kind: str) -> Any:
    """In the user's type, unless that would change a value: a grid has points between the integers."""
    if kind in (*LABELLED, "float64"):
        return numbers
    with np.errstate(invalid="ignore", over="ignore"):
        cast = numbers.astype(kind)
    return cast if kind.startswith("float") or (cast == numbers).all() else numbers


def library_rows(values: np.ndarray, features: Sequence[Feature], names: Any = None) -> Any:
    """For a tree library's own predict: an array, or a frame if there are labels to recode or names to give."""
    if names is None and all(feature.levels is None for feature in features):
        return values
    return Form(features)(values).set_axis(range(len(features)) if names is None else names, axis=1)
