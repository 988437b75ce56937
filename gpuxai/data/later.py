"""Values that stay where the work runs, and that the client only describes."""

import operator
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np


class Later:
    """A call that Dask makes within the task that needs its result. The arguments may be Dask's own lazy values."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function, self.arguments = function, arguments

    def __getitem__(self, index: Any) -> "Later":
        return Later(operator.getitem, self, index)


class Runner(Protocol):
    """What reading a table needs of an executor."""

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]: ...

    def hold(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """As `map`, but the results stay where the work runs, so each may be a `Later`."""


def same(value: Any) -> Any:
    return value


class Attachment:
    """A value for each part of a table, by the part's first row. A task gets only that of its own part."""

    def __init__(self, by_part: Mapping[int, Any]) -> None:
        self.key, self.by_part = uuid.uuid4().hex, by_part

    def __getstate__(self) -> dict[str, Any]:
        return {"key": self.key}


class Span(NamedTuple):
    """An array whose last axis is the rows from position `start` on."""

    start: int
    array: np.ndarray

    def between(self, start: int, rows: int) -> np.ndarray:
        return self.array[..., start - self.start : start - self.start + rows]
