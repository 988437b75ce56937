"""What a model takes from each column, and how a column's name finds it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpuxai.errors import InputError, listed

FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Feature:
    """A column as numbers: a category is its place in `levels`, and a missing value is NaN."""

    name: Hashable
    levels: tuple[Any, ...] | None = None
    coded: bool = False
    """A category whose labels the model does not store: the column holds its codes."""
    arrays_hold_codes: bool = False
    rounds_integer_arrays: bool = False
    unseen_is_missing: bool = False
    takes_missing: bool = True
    least: float = -np.inf
    largest: float = FLOAT32_MAX
    """The library refuses a greater magnitude."""
    sentinel: tuple[float, float] | None = None
    """The model reads the values from the first up to the second as missing."""
    role: str = "column"

    @property
    def categorical(self) -> bool:
        return self.coded or self.levels is not None

    def __str__(self) -> str:
        return f"{self.role} {self.name!r}"

    @cached_property
    def _codes(self) -> dict[Any, int]:
        levels = list(enumerate(self.levels or ()))
        untyped = {plain(level): code for code, level in levels}
        return (untyped if len(untyped) == len(levels) else {}) | {level: code for code, level in levels}

    def code_of(self, label: Any) -> int | None:
        """Files do not keep a label's type, so 1, 1.0 and " 1" are one label unless the model tells them apart."""
        return self._codes[label] if label in self._codes else self._codes.get(plain(label))

    def with_labels(self, known: Sequence[Any], found: Sequence[Any]) -> "Feature":
        """As a category with a model's own labels, in its spelling, and then the others that were found."""
        own = replace(self, levels=tuple(dict.fromkeys(known)))
        return replace(self, levels=(*(own.levels or ()), *(label for label in found if own.code_of(label) is None)))

    def exactly(self) -> "Feature":
        """For values that the user names, none of which may turn into a missing one."""
        return replace(self, unseen_is_missing=False, sentinel=None)

    def labels(self, values: np.ndarray) -> np.ndarray:
        """Numbers without NaN, as the user knows them."""
        if self.levels is None:
            return values
        kind = object if any(isinstance(level, str) for level in self.levels) else None
        return np.array(self.levels, dtype=kind)[values.astype(np.intp)]

    def blanked(self, values: Any) -> Any:
        """The values, with the sentinel made NaN in place."""
        if self.sentinel:
            values[(values >= self.sentinel[0]) & (values < self.sentinel[1])] = np.nan
        return values


def plain(label: Any) -> Any:
    """A label as the number or truth value that it spells, if it spells one."""
    if not isinstance(label, str):
        return label
    text = label.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def is_text(label: Any) -> bool:
    return isinstance(plain(label), str)


def loose(name: Hashable) -> str:
    """A name without what saving a file tends to change: padding, letter case, and spaces for underscores."""
    return "_".join(str(name).casefold().split())


def find_columns(wanted: Sequence[Hashable], present: Sequence[Hashable], where: str) -> list[int]:
    """Each wanted name's position: spelled exactly if there is one, else loosely."""
    exact: dict[Hashable, list[int]] = {}
    similar: dict[str, list[int]] = {}
    claimed = set(wanted)
    for position, name in enumerate(present):
        exact.setdefault(name, []).append(position)
        if name not in claimed:
            similar.setdefault(loose(name), []).append(position)
    found = [exact.get(name) or similar.get(loose(name), []) for name in wanted]
    if absent := [name for name, positions in zip(wanted, found, strict=True) if not positions]:
        raise InputError(f"{where} has no column {listed(absent)}. Its columns are {listed(present, 30)}.")
    for name, positions in zip(wanted, found, strict=True):
        if len(positions) > 1:
            names = listed(present[position] for position in positions)
            raise InputError(f"{where} has several columns that could be {name!r}: {names}. Keep one of them.")
    return [positions[0] for positions in found]
