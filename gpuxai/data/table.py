"""The user's rows as an ordered list of parts, each of which one task can turn into batches."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpuxai.data.decode import Dialect, RawColumn
from gpuxai.data.pieces import Columns, take
from gpuxai.errors import InputError


class Chunk(NamedTuple):
    """Some rows of a part, not yet decoded."""

    part: "Part"
    columns: list[RawColumn]
    start: int
    """The first row's position among the rows that are explained."""
    source_rows: Sequence[int] | np.ndarray
    """The rows' positions in their piece."""


@dataclass(frozen=True)
class Part:
    piece: Any
    """A Piece, or a Dask task that gives one."""
    first_row: int
    """The table's number for the piece's first row."""
    rows: int
    start: int
    beside: Any = ()
    """Columns that were given apart from the table, such as y, for the piece's rows."""
    keep: np.ndarray | None = None
    """The piece's rows to use, in order, if not all."""

    def dialect(self, column: int, named: int) -> Dialect:
        """Of a chunk's column, where the first `named` are the piece's."""
        return self.piece.dialect if column < named else Dialect()  # type: ignore[no-any-return]

    def chunks(self, names: Sequence[Hashable], most_rows: int, on_gpu: bool = False) -> Iterator[Chunk]:
        """The named columns and then those beside them, in chunks of nearly equal size."""
        read, start = 0, self.start
        for columns in self.piece.read(names, on_gpu):
            source_rows: Any = range(read, read + len(columns[0]))
            columns = [*columns, *(take(column, slice(source_rows.start, source_rows.stop)) for column in self.beside)]
            if self.keep is not None:
                source_rows = self.keep[slice(*np.searchsorted(self.keep, [source_rows.start, source_rows.stop]))]
                kept = [take(column, source_rows - read) for column in columns]
            read += len(columns[0])
            columns = columns if self.keep is None else kept
            edges = np.linspace(0, len(source_rows), -(-len(source_rows) // most_rows) + 1).astype(int).tolist()
            for first, last in zip(edges, edges[1:], strict=False):
                yield Chunk(
                    self,
                    [take(column, slice(first, last)) for column in columns],
                    start + first,
                    source_rows[first:last],
                )
            start += len(source_rows)
            if start >= self.start + self.rows and self.keep is not None:
                break
        if start != self.start + self.rows:
            raise InputError(
                f"The data changed while it was being read: rows from {self.first_row:,} on{self.piece.place(0)} are "
                "not those that were counted. Explain files that stay as they are, or persist the Dask collection."
            )


@dataclass(frozen=True)
class Table:
    parts: Sequence[Part]

    @classmethod
    def of(cls, pieces: Sequence[Any], counts: Sequence[int], beside: Sequence[Any]) -> "Table":
        starts = np.cumsum([0, *counts]).tolist()
        parts = zip(pieces, starts, counts, starts, beside, strict=False)
        return cls([Part(*part) for part in parts if part[2]])

    @property
    def rows(self) -> int:
        return self.parts[-1].start + self.parts[-1].rows if self.parts else 0

    def _locate(self, positions: np.ndarray) -> Iterator[tuple[Part, int, np.ndarray]]:
        edges = np.searchsorted(positions, [*(part.start for part in self.parts), self.rows]).tolist()
        for part, first, last in zip(self.parts, edges, edges[1:], strict=False):
            if last > first:
                own = positions[first:last] - part.start
                yield part, first, own if part.keep is None else part.keep[own]

    def subset(self, positions: np.ndarray) -> "Table":
        """The rows at these ascending positions."""
        if len(positions) == self.rows:
            return self
        return Table([replace(part, rows=len(own), start=at, keep=own) for part, at, own in self._locate(positions)])

    def row_numbers(self, positions: np.ndarray) -> np.ndarray:
        """Where the rows at these ascending positions are in the user's table."""
        return np.concatenate([part.first_row + own for part, _, own in self._locate(positions)])

    def split(self, most_rows: int) -> "Table":
        """The same rows, with those in memory copied into parts small enough to send to workers."""
        (part, *others) = self.parts
        if others or not isinstance(part.piece, Columns):
            return self
        spans = np.array_split(np.arange(part.rows), -(-part.rows // most_rows))
        beside = [[take(column, span) for column in part.beside] for span in spans]
        return Table.of([part.piece.take(span) for span in spans], [len(span) for span in spans], beside)


def choose_rows(rows: int, count: int, seed: int) -> np.ndarray:
    """A seeded uniform sample of positions, ascending. It depends on nothing but the arguments."""
    if count >= rows:
        return np.arange(rows)
    return np.sort(np.random.default_rng([seed, rows, count]).choice(rows, count, replace=False, shuffle=False))
