"""CSV files, as people save them.

Every column is read as text. `decode.py` then makes numbers of it, and can name a bad value.
"""

import codecs
import csv
import io
import os
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuxai.data.csv_header import header_line, is_data, separator_of
from gpuxai.data.decode import Dialect, RawColumn
from gpuxai.data.features import find_columns, loose
from gpuxai.data.files import File
from gpuxai.errors import InputError, listed

HEAD_BYTES = 1 << 20
HEADER_WITHIN_LINES = 50
BLOCK_BYTES = 4 << 20
END_FIELD = "\x03end"


@dataclass(frozen=True)
class Csv:
    """CSV files with their format named. What is left out is taken from each file's first lines."""

    path: str | os.PathLike[str]
    sep: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None

    def __post_init__(self) -> None:
        # fsspec would take an empty path, as from a shell variable that is not set, for the current folder.
        if not isinstance(self.path, str | os.PathLike) or self.path == "":
            raise InputError(f"A table's path must name a file, a folder or a glob, not {self.path!r:.60}.")
        if self.sep is not None and not (len(self.sep) == 1 and self.sep.isascii() and self.sep not in '\r\n"'):
            raise InputError(f"The separator must be one ASCII character, not {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(f"{self.encoding!r} is not a text encoding. Try 'utf-8', 'cp1252' or 'utf-16'.") from None


class CsvFile:
    """A file's format, taken from its first lines."""

    def __init__(self, file: File, options: Csv, expected: Sequence[Hashable], numeric: Sequence[Hashable]) -> None:
        """The `expected` names tell the header from a title. The `numeric` columns show the decimal mark."""
        self._file, self._encoding = file, options.encoding
        with self.opened() as stream:
            head = codecs.getincrementaldecoder(options.encoding)().decode(stream.read(HEAD_BYTES))
        lines = list(io.StringIO(head.removeprefix("\ufeff"), newline=""))
        if not any(line.strip() for line in lines):
            raise InputError(f"{file} is empty.")
        self._skipped = header_line(lines[:HEADER_WITHIN_LINES], options.sep, expected)
        self._separator = options.sep or separator_of(lines[self._skipped])
        reader = csv.reader(lines[self._skipped :], delimiter=self._separator)
        try:
            self._names = [name.strip() for name in next(reader)]
            self._skipped += reader.line_num
            records = list(reader)[:-1] if len(head) > HEAD_BYTES // 4 else list(reader)
        except csv.Error as error:
            raise InputError(f"{file} is not a CSV file that can be read: {error}. Is a quote left open?") from None
        if not expected and is_data(self._names, records):
            raise InputError(
                f"{file} has no header: where names should be, it has {listed(self.names())}, which reads as data. "
                "Add a line that names every column, in words that are not among its values."
            )
        self._one_column = len(self._names) == 1
        wanted = set(map(loose, numeric))
        shown = [at for at, name in enumerate(self._names) if loose(name) in wanted or not wanted]
        values = " \n".join(record[at] for record in records for at in shown if at < len(record))
        self.dialect = Dialect(decimal=options.decimal or _decimal_mark(values, self._separator))

    @contextmanager
    def opened(self) -> Iterator[pa.NativeFile]:
        with self._file.opened() as stream:
            try:
                yield stream
            except (UnicodeError, pa.ArrowInvalid) as error:
                if isinstance(error, pa.ArrowInvalid) and "invalid UTF8" not in str(error):
                    raise
                raise InputError(
                    f"{self._file} is not {self._encoding} text. "
                    "Name its encoding, such as cp1252 or utf-16, with --encoding or Csv(encoding=...)."
                ) from None

    @property
    def title(self) -> str:
        return f"{self._file}, split at {self._separator!r},"

    def names(self) -> list[Hashable]:
        return [name for name in self._names if name]

    def columns(self, names: Sequence[Hashable], records: Iterator[pa.RecordBatch]) -> Iterator[list[RawColumn]]:
        positions = find_columns(names, self._names, self.title)
        return ([some.column(at) for at in positions] for some in records)

    @property
    def has_plain_line_ends(self) -> bool:
        return "\n".encode(self._encoding) == b"\n"

    def count(self, stream: pa.NativeFile, from_start: bool) -> tuple[int, int]:
        """The rows, and the records of separators alone, which are none.

        A marked record is read after the stream. It comes out as a record only if the stream ends outside quotes.
        """
        mark = self._separator.join([END_FIELD] * len(self._names)) + "\n"
        text = pa.transcoding_input_stream(stream, self._encoding, "utf8")
        marked, rows, empty, last = pa.PythonFile(_Followed(text, mark.encode()), "r"), 0, 0, None
        # pandas writes a lone missing value as "", which is not in doubt as an empty line is.
        for records in filter(len, self._parsed(marked, from_start, "utf8", quotes_can_be_null=not self._one_column)):
            if self._one_column and records.column(0).null_count:
                row = rows + pc.index(pc.is_null(records.column(0)), True).as_py() + 1
                raise InputError(
                    f"{self._file} has one column, so the empty line at data row {row:,} could be a missing value or "
                    "no row. Write NA there, or remove the line."
                )
            filled = len(self._filled(records))
            rows, empty, last = rows + filled, empty + len(records) - filled, records.column(0)[-1].as_py()
        if last != END_FIELD:
            raise InputError(
                f"{self._file} has a quote that is never closed, in data row {rows:,}. Close or remove it."
            )
        return rows - 1, empty

    def place(self, row: int) -> str:
        return self._file.place(row)

    def records(self, stream: pa.NativeFile, from_start: bool) -> Iterator[pa.RecordBatch]:
        return map(self._filled, self._parsed(stream, from_start, self._encoding))

    def _filled(self, records: pa.RecordBatch) -> pa.RecordBatch:
        """Without the records of separators alone, which is how a spreadsheet saves an empty row."""
        if self._one_column or not all(column.null_count for column in records.columns):
            return records
        return records.filter(reduce(pc.or_, map(pc.is_valid, records.columns)))

    def _parsed(
        self, stream: pa.NativeFile, from_start: bool, encoding: str, quotes_can_be_null: bool = True
    ) -> Iterator[pa.RecordBatch]:
        keys = [str(at) for at in range(len(self._names))]
        blank = self._separator + " \t"
        yield from pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=keys,
                skip_rows=self._skipped * from_start,
                encoding=encoding,
                block_size=BLOCK_BYTES,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=not self._one_column,
                invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=quotes_can_be_null,
            ),
        )


class _Followed(io.RawIOBase):
    """A stream, and then one more line."""

    def __init__(self, stream: pa.NativeFile, line: bytes) -> None:
        self._stream, self._more = stream, io.BytesIO(b"\n" + line)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        some: bytes = self._stream.read(size)
        if some:
            # A second line end would make an empty line.
            self._more.seek(some.endswith((b"\n", b"\r")))
        return some + self._more.read(size - len(some))


def _decimal_mark(values: str, separator: str) -> str:
    """The mark that some number shows beyond doubt, as 1,5 does and 1,500 does not. Else the separator's usual one."""
    for mark in ".,":
        sign, point = r"^ *[-+]?", re.escape(mark)
        if re.search(
            rf"{sign}(?![1-9]\d{{0,2}}{point}\d{{3}} *$)\d*{point}\d+([eE][-+]?\d+)? *$", values, re.MULTILINE
        ):
            return mark
    return "," if separator == ";" else "."
