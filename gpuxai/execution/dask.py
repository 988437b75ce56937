"""Runs a pass as a Dask graph: a task for each part, and a tree of merges."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import dask

from gpuxai.data.table import Part, Table
from gpuxai.execution.reduction import Executor, Pass, Progress

FAN_IN = 8
PARTS_PER_THREAD = 4
PART_ROWS = range(1024, 1 << 18)


class Dask(Executor):
    """On a client's cluster or, without one, on Dask's own threads."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def run(self, work: Pass, table: Table, done: Callable[[int], Any]) -> Progress:
        # As a task, the model reaches each worker once, and is not lost with one.
        shared = _task(work)
        leaves = [dask.delayed(_reduce_part)(shared, _task(part)) for part in table.parts]
        level = leaves
        while len(level) > 1:
            level = [dask.delayed(Pass.merge)(shared, *level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
        receipts = [dask.delayed(bool)(leaf) for leaf in leaves]
        progress: Progress = self._compute([*receipts, *level], lambda at: done(table.parts[at].rows))[-1]
        return progress

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return self._compute([dask.delayed(function)(_task(item)) for item in items])

    def prepare(self, table: Table) -> Table:
        if self._client is None:
            return table
        share = table.rows // (PARTS_PER_THREAD * max(sum(self._client.nthreads().values()), 1))
        return table.split(min(max(share, PART_ROWS.start), PART_ROWS.stop))

    def _compute(self, tasks: list[Any], finished: Callable[[int], Any] = bool) -> list[Any]:
        """`finished` hears of every task but the last."""
        if self._client is None:
            return list(dask.compute(*tasks, scheduler="threads"))
        from distributed import as_completed

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self._client.compute(tasks)
        places = {future.key: at for at, future in enumerate(futures[:-1])}
        try:
            for future in as_completed(futures[:-1], loop=self._client.loop):
                if future.status != "finished":
                    future.result()
                finished(places[future.key])
            return list(self._client.gather(futures))
        finally:
            self._client.cancel(futures)


def _task(value: Any) -> Any:
    if isinstance(value, Part):
        bare = _Box(replace(value, piece=None, beside=()))
        return dask.delayed(_fill)(bare, *map(_task, (value.piece, *value.beside)))
    return value if dask.is_dask_collection(value) else dask.delayed(_Box.open)(_Box(value))


class _Box:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _fill(part: _Box, piece: Any, *beside: Any) -> Any:
    return replace(part.open(), piece=piece, beside=beside)


def _reduce_part(work: Pass, part: Part) -> Progress:
    return reduce(work.merge, map(work.step, work.chunks(part)))
