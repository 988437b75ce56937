"""Opens what the user gives as X, and lines up the columns that they give apart from it."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from gpuxai.data.csv import Csv, CsvFile
from gpuxai.data.csv_spans import counted, spans_of
from gpuxai.data.features import find_columns
from gpuxai.data.files import File, find_files
from gpuxai.data.later import Runner
from gpuxai.data.parquet import parquet_pieces
from gpuxai.data.pieces import Columns, Piece, column_of, is_array, names_of, take
from gpuxai.data.table import Table
from gpuxai.errors import InputError

Apart = Sequence[tuple[str, Any]]
"""Columns given as values, each with what to call it."""


class Source(ABC):
    names: list[Hashable]
    bare_array = False
    title = "The table"

    @abstractmethod
    def table(self, names: Sequence[Hashable], apart: Apart) -> Table:
        """The named columns. Its parts have the columns given apart beside them."""

    def spelled(self, wanted: Sequence[Hashable]) -> list[Hashable]:
        """These columns' names as the source spells them."""
        return [self.names[at] for at in find_columns(wanted, self.names, self.title)]


def is_dask(value: Any) -> bool:
    return "dask" in sys.modules and bool(sys.modules["dask"].is_dask_collection(value))


def open_source(X: Any, features: Sequence[Hashable], others: Sequence[Hashable], runner: Runner) -> Source:
    """The names of the columns that are expected help to read a CSV file."""
    if isinstance(X, str | os.PathLike | Csv):
        return Files(X if isinstance(X, Csv) else Csv(X), [*features, *others], features, runner)
    if is_dask(X):
        from gpuxai.data.collections import Collection

        return Collection(X, runner)
    return Memory(np.array(X, dtype=object) if isinstance(X, list) else X)


def check_length(label: str, length: int, rows: int) -> None:
    if length != rows:
        raise InputError(f"{label} has {length:,} values, but X has {rows:,} rows.")


def sliced(label: str, values: Any, counts: Sequence[int]) -> list[Any]:
    column = column_of(values.compute() if is_dask(values) else values, label)
    check_length(label, len(column), sum(counts))
    if len(counts) == 1:
        return [column]
    # Copies, because a slice of an Arrow array is pickled with all that it was cut from.
    return [take(column, rows) for rows in np.split(np.arange(len(column)), np.cumsum(counts)[:-1])]


def lined_up(pieces: Sequence[Any], counts: Sequence[int], columns: Sequence[Sequence[Any]]) -> Table:
    return Table.of(pieces, counts, [[column[at] for column in columns] for at in range(len(pieces))])


class Memory(Source):
    def __init__(self, rows: Any) -> None:
        self._rows, self.names, self.bare_array = rows, names_of(rows), is_array(rows)

    def table(self, names: Sequence[Hashable], apart: Apart) -> Table:
        piece = Columns.of(self._rows, names)
        return lined_up([piece], [piece.count()], [sliced(*column, [piece.count()]) for column in apart])


class Files(Source):
    def __init__(self, options: Csv, expected: Sequence[Hashable], numeric: Sequence[Hashable], runner: Runner) -> None:
        by_file = runner.map(partial(_pieces_of, options, expected, numeric), find_files(options.path))
        self._runner, self._pieces = runner, list(chain(*by_file))
        self._counts: list[int] = []
        self.names, self.title = self._pieces[0].names(), self._pieces[0].title

    def table(self, names: Sequence[Hashable], apart: Apart) -> Table:
        if not self._counts:
            self._pieces = counted(self._pieces, self._runner)
            self._counts = [piece.count() for piece in self._pieces]
        return lined_up(self._pieces, self._counts, [sliced(*column, self._counts) for column in apart])


def _pieces_of(options: Csv, expected: Sequence[Hashable], numeric: Sequence[Hashable], file: File) -> Sequence[Piece]:
    return parquet_pieces(file) if file.is_parquet() else spans_of(CsvFile(file, options, expected, numeric))
