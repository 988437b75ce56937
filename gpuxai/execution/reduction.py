"""The form of every method, and of one pass over the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gpuxai.data.batch import Batch, Layout
from gpuxai.data.later import Attachment
from gpuxai.data.table import Chunk, Part
from gpuxai.errors import InputError
from gpuxai.kernels.choice import choose_device
from gpuxai.kernels.device import Array, padded
from gpuxai.kernels.lanes import WIDTH


class Calls(Attachment):
    """Responses that each cost a call of the model. Where rows are too few to go round, a cluster shares these out.

    `make` gives some of the `count`, shaped (outputs, responses, rows).
    """

    def __init__(self, count: int, make: Callable[[Batch, range], Array]) -> None:
        super().__init__({})
        self.count, self.make = count, make

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def made(self, batch: Batch) -> Array | None:
        """All of them, if other tasks have made them."""
        if self.key not in batch.attached:
            return None
        return batch.device.adopt(batch.attached[self.key].between(batch.start, batch.rows))


class Reduction(ABC):
    """`step` gives a batch's state and `merge` joins neighbouring states, earlier rows first.

    Neither may change its arguments, or depend on where batches begin and end.
    """

    row_bytes = 0
    """Roughly what a step holds for each row."""
    block_rows = 1
    """A step is quickest on a multiple of these."""
    light = False
    """Whether a step costs about as little as reading its rows."""
    attachments: Sequence[Attachment] = ()
    calls: Sequence[Calls] = ()

    @abstractmethod
    def step(self, batch: Batch) -> Any: ...

    def merge(self, first: Any, second: Any) -> Any:
        return add(first, second)


def add(first: Any, second: Any) -> Any:
    """Arrays and numbers are summed and lists are joined, inside any nesting of dicts."""
    if isinstance(first, dict):
        return {key: add(first[key], second[key]) for key in first}
    return first + second


class Reduced(NamedTuple):
    """The states after some rows, with the devices that made them."""

    states: list[Any]
    devices: frozenset[str]


@dataclass(frozen=True)
class Pass:
    """Reductions that share one read of the data. It is all that a worker needs besides its parts."""

    layout: Layout
    reductions: Sequence[Reduction]
    device: str

    @property
    def light(self) -> bool:
        return all(reduction.light for reduction in self.reductions)

    @property
    def calls(self) -> list[Calls]:
        return [calls for reduction in self.reductions for calls in reduction.calls]

    def chunks(self, part: Part, shares: int = 1) -> Iterator[Chunk]:
        """Of about the device's memory budget, and at least `shares` of them if the rows are worth splitting."""
        device = choose_device(self.device)
        fit = device.batch_bytes // (self.layout.row_bytes + max(reduction.row_bytes for reduction in self.reductions))
        count = shares * -(-part.rows // (max(fit, WIDTH) * shares))
        most_rows = max(-(-part.rows // count), min(device.least_batch_rows, fit), WIDTH)
        most_rows = padded(most_rows) if fit >= device.least_batch_rows else most_rows
        if most_rows > (block := max(reduction.block_rows for reduction in self.reductions)):
            most_rows = round(most_rows / block) * block
        return part.chunks(self.layout.names, most_rows, on_gpu=device.name == "cuda")

    def batch(self, chunk: Chunk) -> Batch:
        return self.layout.batch(chunk, choose_device(self.device))

    def step(self, chunk: Chunk) -> Reduced:
        """A batch that does not fit in memory is done in halves."""
        rows = len(chunk.source_rows)
        try:
            return self._states(self.batch(chunk))
        except MemoryError as error:  # CuPy's is one too
            if rows <= WIDTH:
                raise MemoryError(f"Even a batch of {rows} rows does not fit in memory. {error}") from None
        # Out here, the traceback no longer holds on to the batch's arrays.
        return self.merge(*map(self.step, chunk.split(-(-rows // 2))))

    def _states(self, batch: Batch) -> Reduced:
        return Reduced([reduction.step(batch) for reduction in self.reductions], frozenset([batch.device.name]))

    def merge(self, *neighbours: Reduced) -> Reduced:
        def both(first: Reduced, second: Reduced) -> Reduced:
            pairs = zip(self.reductions, first.states, second.states, strict=True)
            return Reduced([reduction.merge(a, b) for reduction, a, b in pairs], first.devices | second.devices)

        return reduce(both, neighbours)


def total_weight(weight: float) -> float:
    if not weight > 0:
        raise InputError("The sample weights add up to 0. At least one row needs a positive weight.")
    return weight


def joined(arrays: list[np.ndarray]) -> np.ndarray:
    """Batches' arrays, joined along the rows on their last axis."""
    return np.concatenate(arrays, axis=-1)
