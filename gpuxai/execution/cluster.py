"""Runs passes on a Dask cluster. Scheduling, shuffling and recovery from lost workers are all Dask's."""

import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

import numpy as np
from dask.task_spec import TaskRef
from distributed import KilledWorker, Reschedule, get_worker
from distributed.client import FutureCancelledError

from gpuxai.data.later import Attachment, Later, Span, same
from gpuxai.data.table import Part, Table
from gpuxai.errors import InputError
from gpuxai.execution.dask import PARTS_PER_THREAD, RowCounter, add_pass, parts_for
from gpuxai.execution.executor import Done, Executor
from gpuxai.execution.graph import Graph
from gpuxai.execution.parcels import Parcel
from gpuxai.execution.reduction import Pass, Reduced, joined
from gpuxai.execution.releases import check_scheduler, check_workers
from gpuxai.kernels.shuffle import Shuffles

SENT_ROWS = range(1024, 1 << 18)
"""In each part of a table that the client holds."""
NEWS_SECONDS = 0.2


class Cluster(Executor):
    def __init__(self, client: Any) -> None:
        self._client = client
        self._checked: set[str] = set()
        self._shared: Sequence[Any] = ()
        self._sent: Later | None = None
        with _plain_errors():
            self._threads()
            check_scheduler(client)

    def _threads(self) -> int:
        """Also checks the workers that have joined."""
        threads = self._client.nthreads()
        if new := threads.keys() - self._checked:
            check_workers(self._client, new)
            self._checked |= new
        return max(sum(threads.values()), 1)

    def run(self, work: Pass, table: Table, done: Done) -> Reduced:
        graph, threads = Graph(), self._threads()
        parts, sent = parts_for(work, table, threads), self._send(graph, work)
        if len(parts) < threads:
            shares = -(-threads // len(parts))
            parts = [_with_calls_shared(graph, work, sent, part, shares) for part in parts]
        with self._news(done) as (watch, listen):
            (reduced,) = self._results(graph, [add_pass(graph, sent, parts, watch)], listen)
        return reduced  # type: ignore[no-any-return]

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        graph = Graph()
        return self._results(graph, [graph.add("look", function, item) for item in items])

    def hold(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        graph = Graph()
        return [Later(same, own) for own in self._start(graph, [graph.add("hold", function, item) for item in items])]

    def prepare(self, table: Table) -> Table:
        """Rows in the client's memory are sent once, for all passes."""
        if not table.in_memory:
            return table
        share = table.rows // (PARTS_PER_THREAD * self._threads())
        parts = table.copied(min(max(share, SENT_ROWS.start), SENT_ROWS.stop)).parts
        held = self.hold(same, [(part.piece, *part.beside) for part in parts])
        beside = range(1, 1 + len(parts[0].beside))
        return Table(
            [replace(p, piece=own[0], beside=[own[at] for at in beside]) for p, own in zip(parts, held, strict=True)]
        )

    def share(self, values: Sequence[Any]) -> None:
        self._shared, self._sent = values, None

    def deal(self, work: Pass, table: Table, shuffles: Shuffles, example: np.ndarray) -> Attachment:
        from gpuxai.execution.dealing import deal

        graph = Graph()
        return deal(graph, self._send(graph, work), table, shuffles, example)

    def _send(self, graph: Graph, work: Pass) -> Later:
        """As tasks, and not scattered, so that they are not lost with a worker."""
        parcel = Parcel(work, self._shared)
        if parcel.needs_shared and self._sent is None:
            (self._sent,) = self.hold(same, [Parcel(self._shared)])
        return Later(Parcel.open, graph.add("plan", same, parcel), self._sent if parcel.needs_shared else None)

    def _start(self, graph: Graph, wanted: list[TaskRef]) -> list[Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return list(self._client.get(graph.tasks, [task.key for task in wanted], sync=False))

    def _results(self, graph: Graph, wanted: list[TaskRef], listen: Callable[[Any], None] | None = None) -> list[Any]:
        with _plain_errors():
            futures = self._start(graph, wanted)
            try:
                if listen:
                    listen(futures[0])
                return list(self._client.gather(futures))
            except BaseException:
                with suppress(OSError):
                    self._client.cancel(futures)
                raise

    @contextmanager
    def _news(self, done: Done) -> Iterator[tuple["_Watch", Callable[[Any], None] | None]]:
        """Tasks tell of their rows through the scheduler's events, so the client waits on one future alone."""
        if done is None:
            yield _Watch(None), None
            return
        topic, counted = f"gpuxai-{uuid.uuid4().hex}", RowCounter(done)
        news: SimpleQueue[Any] = SimpleQueue()

        def listen(future: Any) -> None:
            future.add_done_callback(lambda _: news.put(None))
            for _, message in iter(news.get, None):
                counted(*message)

        self._client.subscribe_topic(topic, lambda event: news.put(event))
        try:
            yield _Watch(topic), listen
        finally:
            with suppress(OSError, RuntimeError):
                self._client.unsubscribe_topic(topic)


class _Watch:
    """Dask cannot stop a running task, so a cancelled one ends itself after its batch."""

    def __init__(self, topic: str | None) -> None:
        self._topic, self._told = topic, 0.0

    def __call__(self, part: Part, rows: int) -> None:
        worker = get_worker()
        if worker.state.tasks[worker.get_current_task()].state == "cancelled":
            raise Reschedule  # and not an error, because the scheduler may yet want the task again
        if self._topic and (rows == part.rows or time.monotonic() > self._told + NEWS_SECONDS):
            self._told = time.monotonic()
            worker.log_event(self._topic, (part.start, rows))


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Without the workers' tracebacks, where those would tell a user nothing."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error)) from None
    except ModuleNotFoundError as error:
        raise InputError(f"A worker lacks a package that the client has: {error}. Install it there.") from None
    except KilledWorker as error:
        last = error.last_worker.address
        raise ConnectionError(f"Each worker that ran one task died, the last {last}. Has it enough memory?") from None
    except FutureCancelledError as error:
        raise ConnectionError(f"The cluster dropped the work: {error}") from None


def _with_calls_shared(graph: Graph, work: Pass, sent: Later, part: Part, shares: int) -> Part:
    """The part, with the model's responses to its rows made beforehand by several tasks."""
    attached = dict(part.attached)
    for at, calls in enumerate(work.calls):
        edges = np.unique(np.linspace(0, calls.count, shares + 1).astype(int)).tolist()
        made = [graph.add("call", _make_calls, sent, part, at, own) for own in map(range, edges, edges[1:])]
        attached[calls.key] = Later(_side_by_side, part.start, *made)
    return replace(part, attached=attached)


def _make_calls(work: Pass, part: Part, at: int, which: range) -> np.ndarray:
    return joined([batch.to_host(work.calls[at].make(batch, which)) for batch in map(work.batch, work.chunks(part))])


def _side_by_side(start: int, *made: np.ndarray) -> Span:
    return Span(start, np.concatenate(made, axis=1))
