"""A table's columns as a model's inputs: what a reader may need to know of them before any is decoded."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpuxai.data.batch import Batch, Layout
from gpuxai.data.decode import Dialect, RawColumn, distinct_labels, is_gpu_series, label_of
from gpuxai.data.features import Feature, plain
from gpuxai.data.later import Runner
from gpuxai.data.table import Part, Table
from gpuxai.kernels.cpu import CPU

FIRST_ROWS = 256
SCAN_ROWS = 1 << 20
"""In each chunk, where a few columns are read through."""
LABELLED = TEXT, CATEGORY, ORDERED = "text", "category", "ordered category"


class Signature(NamedTuple):
    """What a model knows of its inputs."""

    names: Sequence[Hashable] | None
    features: int | None


@dataclass(frozen=True)
class Inputs:
    table: Table
    columns: Sequence[Hashable]
    """Those read from the table's pieces: the features' and then any others."""
    names: Sequence[Hashable]
    """The features'."""
    bare_array: bool
    runner: Runner

    @cached_property
    def _head(self) -> Table:
        return self.table.subset(np.arange(min(FIRST_ROWS, self.table.rows))).held(self.runner, self.columns)

    @cached_property
    def _described(self) -> tuple[list[str], bool]:
        return self.runner.map(partial(_describe, self.columns), self._head.parts[:1])[0]  # type: ignore[no-any-return]

    @property
    def kinds(self) -> list[str]:
        """For each feature, one of LABELLED, or the name of a NumPy type."""
        return self._described[0][: len(self.names)]

    def is_ordered(self, place: int) -> bool:
        return self._described[0][place] == ORDERED

    @property
    def on_gpu(self) -> bool:
        return self._described[1]

    def labels(self, places: Sequence[int], first_only: bool = False, declared: bool = False) -> list[list[Any]]:
        """The distinct values of some columns, sorted, from one read.

        If `declared`, a category column gives the categories of its type, in order, where all parts have the same.
        """
        if not places:
            return []
        parts = (self._head if first_only else self.table).parts
        found = self.runner.map(partial(_labels, self.columns, places, declared), parts)
        labels = []
        for place, lists in zip(places, zip(*found, strict=True), strict=True):
            kind, merged = self._described[0][place], list(dict.fromkeys(chain(*lists)))
            alike = declared and kind in (CATEGORY, ORDERED) and all(own == merged for own in lists)
            labels.append(merged if alike else _sorted(merged, kind))
        return labels

    def spellings(self, places: Sequence[int]) -> list[dict[Any, Any]]:
        """For some columns, each distinct value as it is written, and the label that it is read as, or None."""
        if not places:
            return []
        found = self.runner.map(partial(_spellings, self.columns, places), self.table.parts)
        merged = [dict(chain(*(own.items() for own in parts))) for parts in zip(*found, strict=True)]
        return [
            own if self.kinds[place] in LABELLED else {text: _number(label) for text, label in own.items()}
            for place, own in zip(places, merged, strict=True)
        ]

    def first_batch(self, layout: Layout) -> Batch:
        """The first rows, on the CPU."""
        return Batch(CPU, *self.runner.map(partial(_first_arrays, layout), self._head.parts[:1])[0])

    def first_rows(self, features: Sequence[Feature]) -> np.ndarray:
        """Shaped (rows, features)."""
        batch = self.first_batch(Layout(self.columns, features))
        return batch.to_host(batch.values).T


def _number(label: Any) -> Any:
    """A value of a numeric column, which a file may write with a decimal comma."""
    number = plain(label.replace(",", ".")) if isinstance(label, str) else label
    return label if isinstance(number, str) else number


def _sorted(labels: list[Any], kind: str) -> list[Any]:
    if kind not in LABELLED:
        labels = list(dict.fromkeys(map(_number, labels)))
    return in_order(labels)


def in_order(labels: Iterable[Any]) -> list[Any]:
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def _describe(columns: Sequence[Hashable], part: Part) -> tuple[list[str], bool]:
    chunk = next(part.chunks(columns, FIRST_ROWS))
    kinds = [_kind(column, part.dialect(at, len(columns))) for at, column in enumerate(chunk.columns)]
    return kinds, not isinstance(chunk.columns[0], np.ndarray | pa.Array | pa.ChunkedArray)


def _kind(column: RawColumn, dialect: Dialect) -> str:
    if is_gpu_series(column):
        column = column.to_arrow()
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        return str(column.dtype.name)
    if pa.types.is_dictionary(column.type):
        return ORDERED if column.type.ordered else CATEGORY
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return np.dtype(column.type.to_pandas_dtype()).name
    if not dialect.decimal:
        return "float64" if pa.types.is_decimal(column.type) or column.type == pa.null() else TEXT
    # A text file's column is what most of its first values are, so that junk among numbers is named as junk.
    types = Counter(type(plain(text.replace(dialect.decimal, "."))) for text in distinct_labels(column, dialect))
    if 2 * types[str] >= max(types.total(), 1):
        return TEXT
    return "bool" if types[bool] else "int64" if types[int] and not types[float] else "float64"


def _labels(columns: Sequence[Hashable], places: Sequence[int], declared: bool, part: Part) -> list[list[Any]]:
    if min(places) >= len(columns) and part.beside and part.keep is None:
        return [distinct_labels(part.beside[place - len(columns)], Dialect(), declared) for place in places]
    read = sorted({place for place in places if place < len(columns)}) or [0]
    found: list[dict[Any, None]] = [{} for _ in places]
    for chunk in part.chunks([columns[place] for place in read], SCAN_ROWS):
        for labels, place in zip(found, places, strict=True):
            at = read.index(place) if place < len(columns) else len(read) + place - len(columns)
            labels.update(
                dict.fromkeys(distinct_labels(chunk.columns[at], part.dialect(place, len(columns)), declared))
            )
    return [list(labels) for labels in found]


def _spellings(columns: Sequence[Hashable], places: Sequence[int], part: Part) -> list[dict[Any, Any]]:
    found: list[dict[Any, Any]] = [{} for _ in places]
    for chunk in part.chunks([columns[place] for place in places], SCAN_ROWS):
        for own, column in zip(found, chunk.columns, strict=False):
            own.update({text: label_of(text, part.piece.dialect) for text in distinct_labels(column, Dialect())})
    return found


def _first_arrays(layout: Layout, part: Part) -> tuple[Any, ...]:
    batch = layout.batch(next(part.chunks(layout.names, FIRST_ROWS)), CPU)
    return batch.start, batch.rows, *batch.arrays
