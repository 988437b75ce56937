"""A batch: some rows as numbers on a device, with a column for each row."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from gpuxai.data.decode import BadValue, decode
from gpuxai.data.features import Feature
from gpuxai.data.table import Chunk
from gpuxai.errors import InputError
from gpuxai.kernels.bins import Bins
from gpuxai.kernels.device import Array, Device, padded


@dataclass(frozen=True)
class Batch:
    """Arrays are float64, shaped (cells, padded rows). The padding is zeros, so it has no weight."""

    device: Device
    start: int
    """The first row's position among the rows that are explained."""
    rows: int
    values: Array
    target: Array
    weights: Array
    present: Array
    """1 for a row and 0 for padding: the weights for counting."""
    offsets: Array
    chunk: Chunk | None = None
    """What it was decoded from."""
    attached: Mapping[str, Any] = field(default_factory=dict)
    """Its part's share of each attachment."""
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, device: Device, values: Array) -> "Batch":
        """Of values shaped (features, rows), and nothing else."""
        columns, present = device.columns(values), device.columns(np.ones((1, values.shape[1])))
        return cls(device, 0, values.shape[1], columns, columns[:0], present, present, columns[:0])

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.values, self.target, self.weights, self.present, self.offsets

    def shared(self, key: Hashable, compute: Callable[[], Array]) -> Array:
        """Work that several methods need is done once for a batch."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    @property
    def weighted(self) -> bool:
        return self.weights is not self.present

    def weight_sums(self) -> np.ndarray:
        """Σw and Σw²."""
        return np.array([float(self.weights.sum()), float((self.weights**2).sum())])

    def codes(self, bins: Bins) -> Array:
        return self.shared(bins, lambda: bins.encode(self.device, self.values))

    def row_numbers(self) -> np.ndarray:
        """In the user's table."""
        assert self.chunk
        return self.chunk.part.first_row + np.asarray(self.chunk.source_rows)

    def among(self, positions: np.ndarray) -> np.ndarray:
        """This batch's own indices for those of the ascending positions that it holds."""
        return positions[slice(*np.searchsorted(positions, [self.start, self.start + self.rows]))] - self.start

    def take(self, indices: Any, start: int | None = None) -> "Batch":
        """A batch of some rows. `start` is the first one's position among the rows that they stand for."""
        on_device = self.device.xp.asarray(indices)

        def taken(array: Array) -> Array:
            result = self.device.xp.zeros((len(array), padded(len(indices))))
            result[:, : len(indices)] = array[:, on_device]
            return result

        values, target, weights, present, offsets = map(taken, self.arrays)
        weights = weights if self.weighted else present
        # Attachments go by position, which only a run of some table's rows has.
        start, attached = (self.start, {}) if start is None else (start, self.attached)
        return Batch(self.device, start, len(indices), values, target, weights, present, offsets, None, attached)

    def to_host(self, array: Array) -> np.ndarray:
        """An array whose last axis is the rows, without the padding."""
        return self.device.to_host(array[..., : self.rows])


@dataclass(frozen=True)
class Layout:
    """Which of a chunk's columns are the features, the targets, the weights and the offsets."""

    names: Sequence[Hashable]
    """The columns to read from the pieces. A chunk has those given apart from the table after them."""
    features: Sequence[Feature]
    targets: Sequence[tuple[int, Feature]] = ()
    weights: Sequence[tuple[int, Feature]] = ()
    offsets: Sequence[tuple[int, Feature]] = ()
    kept: Sequence[tuple[int, Hashable]] = ()
    """Columns that are not decoded, and go with the rows that are written out."""

    @property
    def row_bytes(self) -> int:
        return 12 * len(self.features) + 8 * (len(self.targets) + len(self.offsets) + 2)

    def batch(self, chunk: Chunk, device: Device) -> Batch:
        rows = len(chunk.source_rows)

        def store(target: Array, numbers: Array) -> Array:
            target[...] = device.adopt(numbers)
            return target

        def decoded(columns: Sequence[tuple[int, Feature]]) -> Array:
            array = device.empty((len(columns), padded(rows)), np.float64)
            array[:, rows:] = 0
            for cell, (at, feature) in enumerate(columns):
                self._decode(chunk, at, feature, partial(store, array[cell, :rows]))
            return array

        present = device.columns(device.xp.ones((1, rows)))
        weights = decoded(self.weights) if self.weights else present
        values, target = decoded(list(enumerate(self.features))), decoded(self.targets)
        return Batch(
            device,
            chunk.start,
            rows,
            values,
            target,
            weights,
            present,
            decoded(self.offsets),
            chunk,
            chunk.part.attached,
        )

    def _decode(self, chunk: Chunk, at: int, feature: Feature, store: Callable[[Array], Array]) -> Array:
        piece = chunk.part.piece
        try:
            return decode(chunk.columns[at], feature, chunk.part.dialect(at, len(self.names)), store)
        except BadValue as bad:
            row = int(chunk.source_rows[bad.row])
            place = f"row {chunk.part.first_row + row}{piece.place(row)}"
            raise InputError(f"The {feature} has {bad.shown} in {place}, but {bad.problem}.") from None
