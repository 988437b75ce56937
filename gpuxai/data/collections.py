"""Dask arrays and frames as sources."""

import os
from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any

import dask.array
import numpy as np
import pyarrow as pa
from dask.dataframe.dask_expr._expr import are_co_aligned
from dask.dataframe.dask_expr.io.parquet import ReadParquet

from gpuxai.data.features import find_columns
from gpuxai.data.files import File, find_files
from gpuxai.data.later import Later
from gpuxai.data.parquet import parquet_pieces
from gpuxai.data.pieces import Columns, column_of
from gpuxai.data.sources import Apart, MapPieces, Source, check_length, is_dask, lined_up, sliced
from gpuxai.data.table import Table
from gpuxai.errors import InputError


class Collection(Source):
    def __init__(self, rows: Any) -> None:
        if getattr(rows, "ndim", 0) != 2:
            raise InputError(f"X must have rows and columns, which this Dask {type(rows).__name__} does not.")
        self._rows = rows
        self.bare_array = isinstance(rows, dask.array.Array)
        self.names = list(range(rows.shape[1]) if self.bare_array else rows.columns)

    def table(self, names: Sequence[Hashable], apart: Apart, map_pieces: MapPieces) -> Table:
        # A series of the same frame joins it: computed apart, the two can be split, or even ordered, differently.
        joined = {f"\0{at}": values for at, (_, values) in enumerate(apart) if self._shares_partitions(values)}
        if self.bare_array:
            blocks = list(self._rows.rechunk({1: -1}).to_delayed().ravel())
        else:
            used = [self.names[at] for at in find_columns(names, self.names, "The table")]
            blocks = self._rows[list(dict.fromkeys(used))].assign(**joined).to_delayed()
        try:
            counts = map_pieces(len, blocks)
        except (OSError, pa.ArrowException) as error:
            if isinstance(error, ConnectionError):
                raise
            self._name_the_bad_file(map_pieces)
            raise InputError(f"A partition of the Dask collection cannot be read: {error}") from None
        names = list(names)
        columns = [
            [Later(_joined_column, block, f"\0{at}", label) for block in blocks]
            if f"\0{at}" in joined
            else _by_position(label, values, counts)
            for at, (label, values) in enumerate(apart)
        ]
        return lined_up([Later(Columns.of, block, names) for block in blocks], counts, columns)

    def _name_the_bad_file(self, map_pieces: MapPieces) -> None:
        """Dask's reader does not say which it is, and ours does."""
        for reading in [] if self.bare_array else self._rows.expr.find_operations(ReadParquet):
            paths = [reading.path] if isinstance(reading.path, str | os.PathLike) else reading.path
            map_pieces(_read_through, [file for path in paths for file in find_files(path)])

    def _shares_partitions(self, values: Any) -> bool:
        frames = not self.bare_array and is_dask(values) and hasattr(values, "divisions")
        return frames and bool(are_co_aligned(self._rows.expr, values.expr))


def _read_through(file: File) -> None:
    for piece in parquet_pieces(file):
        deque(piece.read(piece.names()), maxlen=0)


def _joined_column(block: Any, name: str, label: str) -> Any:
    return column_of(block[name], label)


def _by_position(label: str, values: Any, counts: Sequence[int]) -> list[Any]:
    if not is_dask(values):
        return sliced(label, values, counts)
    array = values.to_dask_array(lengths=True) if hasattr(values, "divisions") else values
    if np.isnan(array.shape[0]):
        array = array.copy().compute_chunk_sizes()
    check_length(label, len(array), sum(counts))
    return [Later(column_of, block, label) for block in array.rechunk((tuple(counts),)).to_delayed()]
