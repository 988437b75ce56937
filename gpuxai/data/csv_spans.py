"""Cuts a large CSV file at line ends, so that many tasks can read it.

A line end may lie within quotes. Counting a span shows whether it ends outside them, so that the next starts at a
record. If one does not, the file is read whole.
"""

import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import pyarrow as pa

from gpuxai.data.csv import HEAD_BYTES, CsvFile
from gpuxai.data.decode import Dialect, RawColumn
from gpuxai.data.later import Runner
from gpuxai.data.pieces import Piece
from gpuxai.errors import InputError

SPAN_BYTES = 32 << 20
LONGEST_LINE = HEAD_BYTES // 16


@dataclass(frozen=True)
class CsvSpan(Piece):
    whole: CsvFile
    span: range | None
    """Its bytes, or None for all of the file."""
    first_row: int = 0
    rows: int = -1

    @property
    def dialect(self) -> Dialect:  # type: ignore[override]
        return self.whole.dialect

    @property
    def title(self) -> str:
        return self.whole.title

    def names(self) -> list[Hashable]:
        return self.whole.names()

    def count(self) -> int:
        return self.rows

    @property
    def starts_file(self) -> bool:
        return self.span is None or self.span.start == 0

    @contextmanager
    def opened(self) -> Iterator[pa.NativeFile]:
        with self.whole.opened() as stream:
            yield stream if self.span is None else stream.get_stream(self.span.start, len(self.span))

    def read(self, names: Sequence[Hashable], on_gpu: bool = False) -> Iterator[list[RawColumn]]:
        with self.opened() as stream:
            yield from self.whole.columns(names, self.whole.records(stream, self.starts_file))

    def place(self, row: int) -> str:
        return self.whole.place(self.first_row + row)


def spans_of(file: CsvFile) -> list[CsvSpan]:
    """Not yet counted. A compressed file is one span."""
    with file.opened() as stream:
        size = stream.size() if stream.seekable() and file.has_plain_line_ends else 0
        cuts = range(SPAN_BYTES, size - SPAN_BYTES // 2, SPAN_BYTES)
        ends = {cut + 1 + at for cut in cuts if (at := stream.read_at(LONGEST_LINE, cut).find(b"\n")) >= 0}
    edges = [0, *sorted(ends - {size}), size]
    return [CsvSpan(file, range(*span)) for span in pairwise(edges)] if len(edges) > 2 else [CsvSpan(file, None)]


def counted(pieces: Sequence[Piece], runner: Runner) -> list[Piece]:
    """The pieces, with those of CSV files knowing their rows."""
    spans = [piece for piece in pieces if isinstance(piece, CsvSpan)]
    counts = iter(runner.map(_count, spans) if spans else [])
    result: list[Piece] = []
    for whole, own in groupby(pieces, lambda piece: piece.whole if isinstance(piece, CsvSpan) else None):
        if whole is None:
            result += own
            continue
        found: list[tuple[Any, Any]] = [(span, next(counts)) for span in own]
        if any(count is None for _, count in found):
            found = [(CsvSpan(whole, None), *runner.map(_count, [CsvSpan(whole, None)]))]
        first_row = 0
        if empty := sum(empty for _, (_, empty) in found):
            warnings.warn(
                f"{whole.title} has {empty:,} row{'s' * (empty > 1)} of separators alone, left out as empty. "
                "To keep a row whose values are all missing, write NA in it.",
                stacklevel=1,
            )
        for span, (rows, _) in found:
            result.append(replace(span, first_row=first_row, rows=rows))
            first_row += rows
    return result


def _count(piece: CsvSpan) -> tuple[int, int] | None:
    """None for a span that cannot be read by itself. If the file is at fault, reading it whole will say how."""
    try:
        with piece.opened() as stream:
            return piece.whole.count(stream, piece.starts_file)
    except InputError:
        if piece.span is None:
            raise
        return None
