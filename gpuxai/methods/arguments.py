"""Checks of the arguments that several methods share."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from gpuxai.data.decode import BadValue, Dialect, decode
from gpuxai.data.features import Feature
from gpuxai.errors import InputError, listed
from gpuxai.methods.result import index_of


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def one_of(name: str, value: Any, choices: Iterable[str]) -> Any:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listed(choices, 30)}, not {value!r}.")
    return value


def feature_sets(features: Any, names: list[Hashable]) -> list[tuple[int, ...]]:
    """`features` is None for all, one feature, a tuple for their joint effect, or a list of those."""
    if features is None:
        return [(at,) for at in range(len(names))]
    several = isinstance(features, Iterable) and not isinstance(features, str | tuple)
    sets = []
    for item in features if several else [features]:
        members = tuple(
            index_of(name, names, "feature") for name in (item if isinstance(item, tuple | list) else [item])
        )
        if not members or len(set(members)) < len(members):
            raise InputError(f"A joint effect needs different features, not {item!r}.")
        sets.append(members)
    if not sets:
        raise InputError("features is empty. Name at least one, or pass None for all.")
    return list(dict.fromkeys(sets))


def feature_pairs(pairs: Any, names: list[Hashable]) -> list[tuple[int, int]]:
    if isinstance(pairs, str) or not hasattr(pairs, "__len__") or not len(pairs):
        raise InputError(f"pairs must be a list of pairs of features, or None, not {pairs!r}.")
    for pair in pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"Each of pairs must name two features, as in [('age', 'income')], not {pair!r}.")
    return [(index_of(first, names, "feature"), index_of(second, names, "feature")) for first, second in pairs]


def values_by_feature(name: str, given: Any, features: Iterable[Feature]) -> dict[int, np.ndarray]:
    """A dict from features to lists of their values, decoded."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{name} must be a dict from features to lists of values, not a {type(given).__name__}.")
    features = list(features)
    decoded = {}
    for key, values in given.items():
        at = index_of(key, [feature.name for feature in features], "feature")
        if np.ndim(values) != 1 or not len(values):
            raise InputError(f"{name} for {key!r} must be a flat list with at least one value.")
        try:
            column = pa.array(list(values), from_pandas=True)
            decoded[at] = decode(column, features[at].exactly(), Dialect())
        except BadValue as bad:
            raise InputError(f"{name} for {key!r} has {bad.shown}, but {bad.problem}.") from None
        except pa.ArrowException as error:
            raise InputError(f"{name} for {key!r} must hold values of one type: {error}.") from None
        if not np.isfinite(decoded[at]).all():
            raise InputError(f"{name} for {key!r} must not hold a missing or infinite value.")
    return decoded
