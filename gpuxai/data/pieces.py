"""A piece is a run of rows that one task reads. This file has the form, and the piece held in memory."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from gpuxai.data.decode import Dialect, RawColumn, is_gpu_series
from gpuxai.data.features import find_columns
from gpuxai.errors import InputError

Numbers: TypeAlias = range | np.ndarray
"""Ascending row numbers."""


class Piece(ABC):
    dialect = Dialect()

    @property
    def title(self) -> str:
        return "The table"

    @abstractmethod
    def names(self) -> list[Hashable]: ...

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def read(self, names: Sequence[Hashable], on_gpu: bool = False) -> Iterator[list[RawColumn]]:
        """The named columns, a bounded number of rows at a time. `on_gpu` says that they are bound for one."""

    def numbered(self, names: Sequence[Hashable], on_gpu: bool) -> Iterator[tuple[Numbers, list[RawColumn]]]:
        """As `read`, with the rows' positions in the piece."""
        rows = range(0)
        for columns in self.read(names, on_gpu):
            if rows := range(rows.stop, rows.stop + len(columns[0])):
                yield rows, columns

    def place(self, row: int) -> str:
        """Where one of its rows is, if that helps to find it."""
        return ""


class Columns(Piece):
    """Columns in memory."""

    def __init__(self, columns: dict[Hashable, RawColumn], dialect: Dialect) -> None:
        self._columns, self.dialect = columns, dialect

    @classmethod
    def of(cls, rows: Any, names: Sequence[Hashable]) -> "Columns":
        """The named columns of a frame or a 2-D array. Numbers are shared with it, and never written to."""
        present = names_of(rows)
        positions = find_columns(names, present, "The table")
        if is_array(rows):
            found = [rows[:, at] for at in positions]
        else:
            frame = _frame(rows)
            found = [frame.get_column(present[at]) for at in positions]
        columns = {name: column_of(values, name) for name, values in zip(names, found, strict=True)}
        return cls(columns, Dialect(bare_array=is_array(rows)))

    def names(self) -> list[Hashable]:
        return list(self._columns)

    def count(self) -> int:
        return len(next(iter(self._columns.values())))

    def read(self, names: Sequence[Hashable], on_gpu: bool = False) -> Iterator[list[RawColumn]]:
        yield [self._columns[name] for name in names]

    def take(self, rows: np.ndarray) -> "Columns":
        return Columns({name: take(column, rows) for name, column in self._columns.items()}, self.dialect)


class Excerpt:
    """Some rows of a piece, read once and held. After the named columns it gives those that were beside them."""

    def __init__(self, piece: Piece, names: Sequence[Hashable], runs: list[tuple[Numbers, list[RawColumn]]]) -> None:
        self.dialect, self._runs, self._named = piece.dialect, runs, len(names)
        self._places = {name: at for at, name in enumerate(names)}
        # The method of a piece in memory would keep all its rows alive.
        self.place = _nowhere if isinstance(piece, Columns) else piece.place

    def numbered(self, names: Sequence[Hashable], on_gpu: bool) -> Iterator[tuple[Numbers, list[RawColumn]]]:
        for rows, columns in self._runs:
            yield rows, [*(columns[self._places[name]] for name in names), *columns[self._named :]]


def _nowhere(row: int) -> str:
    return ""


def take(column: RawColumn, rows: np.ndarray | slice) -> RawColumn:
    if type(column) is np.ndarray:
        return column[rows]
    if isinstance(column, pa.Array | pa.ChunkedArray) and not isinstance(rows, slice):
        return column.take(rows)
    return column.iloc[rows] if is_gpu_series(column) else column[rows]


def is_array(rows: Any) -> bool:
    return hasattr(rows, "__array_function__") and hasattr(rows, "strides")


def names_of(rows: Any) -> list[Hashable]:
    if not is_array(rows):
        return list(_frame(rows).columns)
    if rows.ndim != 2:
        raise InputError(f"X must have rows and columns, but its shape is {rows.shape}.")
    return list(range(rows.shape[1]))


def _frame(rows: Any) -> Any:
    try:
        return nw.from_native(rows, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"The table repeats a column's name. Keep one of them. {error}") from None
    except TypeError:
        raise InputError(
            f"X must be an array, a data frame, a Dask collection or a path, not a {type(rows).__name__}."
        ) from None


def column_of(values: Any, name: Hashable) -> RawColumn:
    """A series, array or list as a column. Rows count by position: an index is ignored."""
    values = nw.from_native(values, allow_series=True, pass_through=True)
    native = nw.to_native(values, pass_through=True)
    if type(native) is pd.Series and isinstance(native.dtype, np.dtype) and native.dtype.kind in "biuf":
        return native.to_numpy()  # Arrow would search it for NaN
    if isinstance(native, pd.Series | pd.Categorical | pd.Index) and _holds_spans(native.dtype):
        return pa.array(pd.Categorical(native).as_ordered().rename_categories(str))
    try:
        if isinstance(values, nw.Series):
            return native if is_gpu_series(native) else _plain_text(values.to_arrow())
        if isinstance(values, np.ma.MaskedArray) or not (is_array(values) and values.dtype.kind in "biuf"):
            return _plain_text(pa.array(values, from_pandas=True))
    except (pa.ArrowException, TypeError, OverflowError):
        return _as_text(pd.Series(list(values), dtype=object), name)
    return values


def _holds_spans(dtype: Any) -> bool:
    """Such as those of `pandas.cut`, or months. They go by their labels."""
    return isinstance(dtype.categories.dtype if dtype == "category" else dtype, pd.IntervalDtype | pd.PeriodDtype)


def _as_text(mixed: pd.Series, name: Hashable) -> RawColumn:
    """Numbers mixed with text, as a file would hold them. Junk among the numbers can then be named."""
    for row, value in mixed.dropna().items():
        if not isinstance(value, str | numbers.Number | np.bool_):
            raise InputError(f"The column {name!r} has {value!r:.60} in row {row}, which is neither a number nor text.")
    return pa.array(mixed.map(str, na_action="ignore"), pa.large_string(), from_pandas=True)


def _plain_text(column: RawColumn) -> RawColumn:
    """Few of Arrow's functions take string views, which Polars makes."""
    if column.type == pa.string_view():
        return column.cast(pa.large_string())
    return column
