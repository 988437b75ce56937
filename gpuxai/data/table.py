"""The user's rows as an ordered list of parts, each of which one task can turn into batches."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpuxai.data.decode import Dialect, RawColumn
from gpuxai.data.later import Attachment, Runner
from gpuxai.data.pieces import Columns, Excerpt, Numbers, take
from gpuxai.errors import InputError
from gpuxai.kernels.device import MOST_BITS_AT_ONCE, MOST_ROWS_AT_ONCE


class Chunk(NamedTuple):
    """Some rows of a part, not yet decoded."""

    part: "Part"
    columns: list[RawColumn]
    start: int
    """The first row's position among the rows that are explained."""
    source_rows: Numbers
    """The rows' positions in their piece."""

    def split(self, most_rows: int) -> Iterator["Chunk"]:
        for first, last in _even_spans(len(self.source_rows), most_rows):
            columns = [take(column, slice(first, last)) for column in self.columns]
            yield Chunk(self.part, columns, self.start + first, self.source_rows[first:last])

    def among(self, rows: Numbers) -> tuple[Numbers, np.ndarray | slice]:
        """Those of the piece's ascending rows that lie within this chunk, and where they are in it."""
        first, stop = int(self.source_rows[0]), int(self.source_rows[-1]) + 1
        own = rows[count_below(rows, first) : count_below(rows, stop)]
        if not isinstance(self.source_rows, range):
            return own, np.searchsorted(self.source_rows, own)
        return own, slice(own.start - first, own.stop - first) if isinstance(own, range) else own - first


def count_below(rows: Numbers, row: int) -> int:
    if isinstance(rows, range):
        return min(max(row - rows.start, 0), len(rows))
    return int(rows.searchsorted(rows.dtype.type(row)))


def _even_spans(rows: int, most_rows: int) -> Iterator[tuple[int, int]]:
    """If `most_rows` is a number of whole blocks, then all spans but the last are."""
    block = next(size for size in (MOST_BITS_AT_ONCE, MOST_ROWS_AT_ONCE, 1) if most_rows % size == 0)
    bounds = np.linspace(0, -(-rows // block), -(-rows // most_rows) + 1).astype(int) * block
    return pairwise(bounds.clip(max=rows).tolist())


@dataclass(frozen=True)
class Part:
    """On the client, `piece`, `keep`, and the values of `beside` and `attached` may each be a `Later`."""

    piece: Any
    first_row: int
    """The table's number for the piece's first row."""
    rows: int
    start: int
    beside: Any = ()
    """Columns that were given apart from the table, such as y, for the piece's rows."""
    keep: Any = None
    """The piece's rows to use, in order, if not all."""
    attached: Mapping[str, Any] = field(default_factory=dict)

    def dialect(self, column: int, named: int) -> Dialect:
        """Of a chunk's column, where the first `named` are the piece's."""
        return self.piece.dialect if column < named else Dialect()  # type: ignore[no-any-return]

    def chunks(self, names: Sequence[Hashable], most_rows: int, on_gpu: bool = False) -> Iterator[Chunk]:
        """The named columns and then those beside them, in chunks of nearly equal size."""
        start = self.start
        for rows, columns in self.piece.numbered(names, on_gpu):
            beside = [take(column, slice(rows[0], rows[-1] + 1)) for column in self.beside]
            chunk = Chunk(self, [*columns, *beside], start, rows)
            if self.keep is not None:
                rows, places = chunk.among(self.keep)
                chunk = Chunk(self, [take(column, places) for column in chunk.columns if len(rows)], start, rows)
            yield from chunk.split(most_rows)
            start += len(rows)
            if start >= self.start + self.rows and self.keep is not None:
                break
        if start != self.start + self.rows:
            raise InputError(
                f"The data changed while it was being read: rows from {self.first_row:,} on{self.piece.place(0)} are "
                "not those that were counted. Explain files that stay as they are, or persist the Dask collection."
            )

    def excerpt(self, names: Sequence[Hashable]) -> Excerpt:
        """A piece that holds these rows, with the columns beside them."""
        runs = [(chunk.source_rows, chunk.columns) for chunk in self.chunks(names, self.rows)]
        return Excerpt(self.piece, names, runs)

    def split(self, most_rows: int) -> list["Part"]:
        """Parts that each read the same piece, as far as their own rows."""
        if self.rows <= most_rows:
            return [self]
        keep = range(self.rows) if self.keep is None else self.keep
        spans = _even_spans(self.rows, most_rows)
        return [replace(self, rows=stop - at, start=self.start + at, keep=keep[at:stop]) for at, stop in spans]


@dataclass(frozen=True)
class Table:
    parts: Sequence[Part]
    samples: dict[tuple[int, int], "Table"] = field(default_factory=dict)
    """Those that have been read and are held, by their rows and seed."""

    @classmethod
    def of(cls, pieces: Sequence[Any], counts: Sequence[int], beside: Sequence[Any]) -> "Table":
        starts = np.cumsum([0, *counts]).tolist()
        parts = zip(pieces, starts, counts, starts, beside, strict=False)
        return cls([Part(*part) for part in parts if part[2]])

    @property
    def rows(self) -> int:
        return self.parts[-1].start + self.parts[-1].rows if self.parts else 0

    def subset(self, positions: np.ndarray) -> "Table":
        """The rows at these ascending positions."""
        if len(positions) == self.rows:
            return self
        edges = np.searchsorted(positions, [*(part.start for part in self.parts), self.rows]).tolist()
        parts = []
        for part, (first, last) in zip(self.parts, pairwise(edges), strict=True):
            if last > first:
                own = positions[first:last] - part.start
                parts.append(
                    replace(part, rows=len(own), start=first, keep=own if part.keep is None else part.keep[own])
                )
        return Table(parts)

    def held(self, runner: Runner, names: Sequence[Hashable]) -> "Table":
        """With the named columns read once, and kept where they were read."""
        excerpts = runner.hold(partial(Part.excerpt, names=names), self.parts)
        return Table([replace(part, piece=own, beside=()) for part, own in zip(self.parts, excerpts, strict=True)])

    def row_numbers(self, fetch: Callable[[list[Any]], list[Any]]) -> np.ndarray:
        """Where its rows are in the user's table."""
        kept = fetch([np.arange(part.rows) if part.keep is None else part.keep for part in self.parts])
        return np.concatenate([np.int64(part.first_row) + own for part, own in zip(self.parts, kept, strict=True)])

    def with_attached(self, attachments: Sequence[Attachment]) -> "Table":
        def own(row: int) -> dict[str, Any]:
            return {some.key: some.by_part[row] for some in attachments if row in some.by_part}

        return Table([replace(part, attached=own(part.first_row)) for part in self.parts]) if attachments else self

    @property
    def in_memory(self) -> bool:
        return isinstance(self.parts[0].piece, Columns)

    def is_float32(self, names: Sequence[Hashable]) -> bool:
        """Whether these columns are known to be so, which only a table in memory can tell without a read."""
        columns = next(self.parts[0].piece.read(names)) if self.in_memory else [None]
        return all(getattr(column, "dtype", None) == np.float32 for column in columns)

    def copied(self, most_rows: int) -> "Table":
        """The rows in memory, copied into parts small enough to send to workers."""
        (part,) = self.parts
        spans = [np.arange(*span) for span in _even_spans(part.rows, most_rows)]
        beside = [[take(column, span) for column in part.beside] for span in spans]
        return Table.of([part.piece.take(span) for span in spans], [len(span) for span in spans], beside)


def choose_rows(rows: int, count: int, seed: int) -> np.ndarray:
    """A seeded uniform sample of positions, ascending. It depends on nothing but the arguments."""
    if count >= rows:
        return np.arange(rows)
    return np.sort(np.random.default_rng([seed, rows, count]).choice(rows, count, replace=False, shuffle=False))
