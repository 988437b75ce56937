"""Runs a pass as a Dask graph: a task for each part, and a tree of merges. Here it runs on Dask's threads."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import dask.threaded
from dask.task_spec import TaskRef

from gpuxai.data.table import Part, Table
from gpuxai.execution.executor import Done, Executor
from gpuxai.execution.graph import Graph
from gpuxai.execution.reduction import Pass, Reduced
from gpuxai.kernels.choice import choose_device
from gpuxai.kernels.lanes import WIDTH

FAN_IN = 8
PARTS_PER_THREAD = 4

Watch = Callable[[Part, int], Any]
"""Hears, after each batch, how many of a part's rows are done. It stops the task by raising."""


class DaskThreads(Executor):
    def run(self, work: Pass, table: Table, done: Done) -> Reduced:
        graph, counted, stopped = Graph(), RowCounter(done), False

        def watch(part: Part, rows: int) -> None:
            if stopped:
                raise InterruptedError
            counted(part.start, rows)

        threads = choose_device(work.device).threads
        root = add_pass(graph, work, parts_for(work, table, threads), watch)
        try:
            return dask.threaded.get(graph.tasks, root.key, num_workers=threads)  # type: ignore[no-any-return]
        finally:
            stopped = True

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        graph = Graph()
        keys = [graph.add("look", function, item).key for item in items]
        return list(dask.threaded.get(graph.tasks, keys))


class RowCounter:
    """Passes on each row once, though a part may be done again after a worker is lost."""

    def __init__(self, done: Done) -> None:
        self._done = done
        self._rows: dict[int, int] = {}

    def __call__(self, part: int, rows: int) -> None:
        if self._done and rows > (before := self._rows.get(part, 0)):
            self._rows[part] = rows
            self._done(rows - before)


def parts_for(work: Pass, table: Table, threads: int) -> list[Part]:
    """Enough to keep every thread busy to the end, if the work outweighs reading a piece more than once."""
    if threads == 1 or work.light:
        return list(table.parts)
    most_rows = max(-(-table.rows // (PARTS_PER_THREAD * threads)), WIDTH)
    return [own for part in table.parts for own in part.split(most_rows)]


def add_pass(graph: Graph, work: Any, parts: Sequence[Part], watch: Watch) -> TaskRef:
    """`work` is the pass, or lazily gives it."""
    level = [graph.add("explain", _reduce_part, work, part, watch) for part in parts]
    while len(level) > 1:
        level = [graph.add("merge", Pass.merge, work, *level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
    return level[0]


def _reduce_part(work: Pass, part: Part, watch: Watch) -> Reduced:
    def step(chunk: Any) -> Reduced:
        reduced = work.step(chunk)
        watch(part, chunk.start + len(chunk.source_rows) - part.start)
        return reduced

    return reduce(work.merge, map(step, work.chunks(part)))
