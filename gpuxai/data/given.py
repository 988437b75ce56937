"""Arguments such as y, which are either the names of columns of X or values of their own."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from gpuxai.data.features import loose
from gpuxai.data.sources import is_dask
from gpuxai.errors import InputError

MOST_NAMED = 1000
"""A longer list of text is values."""


class Given(NamedTuple):
    """One column of y, of the weights or of the offsets: the name of a column of X, or else its values."""

    argument: str
    label: Hashable
    values: Any = None


def _is_name(value: Any) -> bool:
    return isinstance(value, str | int | np.integer)


def names_in(value: Any) -> list[Hashable]:
    """The columns of X that an argument may be naming."""
    if isinstance(value, list | tuple) and len(value) <= MOST_NAMED and all(isinstance(item, str) for item in value):
        return list(value) if len(set(value)) == len(value) else []
    return [value] if _is_name(value) else []


def given_columns(argument: str, value: Any, present: Sequence[Hashable]) -> list[Given]:
    if value is None:
        return []
    names = names_in(value)
    if argument == "keep" and not names:
        if not isinstance(value, Iterable):
            raise InputError(f"keep must be names of columns, not a {type(value).__name__}.")
        names = list(dict.fromkeys(value))
    if _is_name(value) or argument == "keep" or not set(map(loose, names)).isdisjoint(map(loose, present)):
        return [Given(argument, name) for name in names]
    if hasattr(type(value), "columns") and getattr(value, "ndim", 2) == 2:
        names = value.column_names if hasattr(type(value), "column_names") else value.columns
        return [Given(argument, name, value[name]) for name in names]
    # A set has no order, and a mapping would give its keys.
    if isinstance(value, Set | Mapping) or not (is_dask(value) or hasattr(value, "__len__")):
        raise InputError(f"{argument} must be a column's name or its values, not a {type(value).__name__}.")
    if isinstance(value, list) and value and isinstance(value[0], list | tuple):
        value = np.array(value, dtype=object)
    if (dimensions := getattr(value, "ndim", 1)) not in (1, 2):
        raise InputError(f"{argument} must have a value for each row, but its shape is {value.shape}.")
    if dimensions == 2:
        return [Given(argument, argument, value[:, at]) for at in range(value.shape[1])]
    return [Given(argument, argument, value)]
