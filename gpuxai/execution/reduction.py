"""The form of every method, and of one pass over the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gpuxai.data.batch import Batch, Layout
from gpuxai.data.table import Chunk, Part, Table
from gpuxai.errors import InputError
from gpuxai.kernels.choice import choose_device


class Reduction(ABC):
    """`step` gives a batch's state and `merge` joins neighbouring states, earlier rows first.

    Neither may change its arguments, or depend on where batches begin and end.
    """

    row_bytes = 0
    """Roughly what a step holds for each row."""

    @abstractmethod
    def step(self, batch: Batch) -> Any: ...

    def merge(self, first: Any, second: Any) -> Any:
        return add(first, second)


def add(first: Any, second: Any) -> Any:
    """Arrays and numbers are summed and lists are joined, inside any nesting of dicts."""
    if isinstance(first, dict):
        return {key: add(first[key], second[key]) for key in first}
    return first + second


class Progress(NamedTuple):
    """The states after some rows, with the devices that made them."""

    states: list[Any]
    devices: frozenset[str]


@dataclass(frozen=True)
class Pass:
    """Reductions that share one read of the data. It is all that a worker needs besides its parts."""

    layout: Layout
    reductions: Sequence[Reduction]
    device: str

    def chunks(self, part: Part, shares: int = 1) -> Iterator[Chunk]:
        """Within the device's memory budget, and at least `shares` of them if the rows are worth splitting."""
        device = choose_device(self.device)
        fit = device.batch_bytes // (self.layout.row_bytes + max(reduction.row_bytes for reduction in self.reductions))
        count = shares * -(-part.rows // (max(fit, 32) * shares))
        most_rows = max(-(-part.rows // count), min(device.least_batch_rows, fit), 32)
        return part.chunks(self.layout.names, most_rows, on_gpu=device.name == "cuda")

    def step(self, chunk: Chunk) -> Progress:
        batch = self.layout.batch(chunk, choose_device(self.device))
        return Progress([reduction.step(batch) for reduction in self.reductions], frozenset([batch.device.name]))

    def merge(self, *progress: Progress) -> Progress:
        def both(first: Progress, second: Progress) -> Progress:
            pairs = zip(self.reductions, first.states, second.states, strict=True)
            return Progress([reduction.merge(a, b) for reduction, a, b in pairs], first.devices | second.devices)

        return reduce(both, progress)


class Executor(ABC):
    @abstractmethod
    def run(self, work: Pass, table: Table, done: Callable[[int], Any]) -> Progress:
        """`done` hears of each run of rows that is finished."""

    @abstractmethod
    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]: ...

    def prepare(self, table: Table) -> Table:
        """The table in the form that this executor reads best."""
        return table


def total_weight(weight: float) -> float:
    if not weight > 0:
        raise InputError("The sample weights add up to 0. At least one row needs a positive weight.")
    return weight


def joined(arrays: list[np.ndarray]) -> np.ndarray:
    """Batches' arrays, joined along the rows on their last axis."""
    return np.concatenate(arrays, axis=-1)
