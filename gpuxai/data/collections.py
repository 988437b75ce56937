"""Dask arrays and frames as sources."""

import os
from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any

import dask.array
import numpy as np
import pyarrow as pa
from dask.dataframe.dask_expr._expr import Projection, are_co_aligned
from dask.dataframe.dask_expr.io.parquet import ReadParquet
from dask.utils import key_split

from gpuxai.data.files import File, find_files
from gpuxai.data.later import Later, Runner, same
from gpuxai.data.parquet import parquet_pieces
from gpuxai.data.pieces import Columns, column_of
from gpuxai.data.sources import Apart, Source, check_length, is_dask, lined_up, sliced
from gpuxai.data.table import Table
from gpuxai.errors import InputError


class Collection(Source):
    def __init__(self, rows: Any, runner: Runner) -> None:
        if getattr(rows, "ndim", 0) != 2:
            raise InputError(f"X must have rows and columns, which this Dask {type(rows).__name__} does not.")
        self._rows, self._runner = rows, runner
        self._held: list[Any] = []
        self.bare_array = isinstance(rows, dask.array.Array)
        self.names = list(range(rows.shape[1]) if self.bare_array else rows.columns)

    def table(self, names: Sequence[Hashable], apart: Apart) -> Table:
        # A series of the same frame joins it: computed apart, the two can be split, or even ordered, differently.
        joined = {at: values for at, (_, values) in enumerate(apart) if self._shares_partitions(values)}
        try:
            blocks, keys = self._blocks(names, list(joined.values()))
            counts = self._runner.map(len, blocks)
        except (OSError, pa.ArrowException) as error:
            if isinstance(error, ConnectionError):
                raise
            self._name_the_bad_file()
            raise InputError(f"A partition of the Dask collection cannot be read: {error}") from None
        key_of, names = dict(zip(joined, keys, strict=True)), list(names)
        columns = [
            [Later(_joined_column, block, key_of[at], label) for block in blocks]
            if at in joined
            else _by_position(label, values, counts)
            for at, (label, values) in enumerate(apart)
        ]
        return lined_up([Later(Columns.of, block, names) for block in blocks], counts, columns)

    def _blocks(self, names: Sequence[Hashable], joined: list[Any]) -> tuple[list[Any], list[Hashable]]:
        """The partitions, and the name of each joined series in them.

        Dask's shuffle may give the rows in another order each time, so its result is computed once, and held.
        """
        if self._held:
            return self._held, [self._own_name(series) for series in joined]
        keys: list[Hashable] = [_joined_name(at) for at in range(len(joined))]

        def blocks(frame: Any) -> list[Any]:
            if joined:
                frame = frame.map_partitions(
                    _with_columns,
                    *joined,
                    meta=_with_columns(frame._meta, *(own._meta for own in joined)),
                    enforce_metadata=False,
                )
            return list(frame.to_delayed())

        if self.bare_array:
            found = list(self._rows.rechunk({1: -1}).to_delayed().ravel())
        else:
            found = blocks(self._rows[list(dict.fromkeys(self.spelled(names)))])
        if _has_task(found[0].dask, "shuffle", "barrier"):
            found = self._held = self._runner.hold(same, found if self.bare_array else blocks(self._rows))
        return found, keys

    def _own_name(self, series: Any) -> Hashable:
        if not (isinstance(series.expr, Projection) and series.expr.frame._name == self._rows._name):
            raise InputError(
                "X comes from a shuffle, such as a merge or a sort, and a series computed from it later could have its "
                "rows in another order. Make the series a column of X, and give its name."
            )
        return series.name  # type: ignore[no-any-return]

    def _name_the_bad_file(self) -> None:
        """Dask's reader does not say which it is, and ours does."""
        for reading in [] if self.bare_array else self._rows.expr.find_operations(ReadParquet):
            paths = [reading.path] if isinstance(reading.path, str | os.PathLike) else reading.path
            self._runner.map(_read_through, [file for path in paths for file in find_files(path)])

    def _shares_partitions(self, values: Any) -> bool:
        frames = not self.bare_array and is_dask(values) and _has_index(values)
        return frames and bool(are_co_aligned(self._rows.expr, values.expr))


def _has_index(collection: Any) -> bool:
    """Whether it is a frame or a series, and not an array."""
    return hasattr(type(collection), "divisions")


def _has_task(graph: Any, *words: str) -> bool:
    return any(word in name for name in set(map(key_split, graph)) for word in words)


def _read_through(file: File) -> None:
    for piece in parquet_pieces(file):
        deque(piece.read(piece.names()), maxlen=0)


def _joined_name(at: int) -> str:
    """One that no column of the user's has."""
    return f"\0{at}"


def _with_columns(frame: Any, *joined: Any) -> Any:
    """By position, where `assign` alone would go by the index."""
    for series in joined:
        check_length(f"A partition of {series.name!r}", len(series), len(frame))
    columns = {_joined_name(at): series.reset_index(drop=True) for at, series in enumerate(joined)}
    return frame.reset_index(drop=True).assign(**columns)


def _joined_column(block: Any, name: Hashable, label: str) -> Any:
    return column_of(block[name], label)


def _by_position(label: str, values: Any, counts: Sequence[int]) -> list[Any]:
    if not is_dask(values):
        return sliced(label, values, counts)
    array = values.to_dask_array(lengths=True) if _has_index(values) else values
    # A shuffle that takes its rows as they arrive, through disk or between workers, has a barrier.
    if array is not values and _has_task(array.dask, "barrier"):
        raise InputError(
            f"{label} comes from a shuffle, such as a merge or a sort, whose rows can come in another order each "
            "time. Make it a column of X, and give its name."
        )
    if np.isnan(array.shape[0]):
        array = array.copy().compute_chunk_sizes()
    check_length(label, len(array), sum(counts))
    return [Later(column_of, block, label) for block in array.rechunk((tuple(counts),)).to_delayed()]
