"""Runs a pass on this machine's threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from typing import Any

from gpuxai.data.table import Table
from gpuxai.execution.executor import Done, Executor
from gpuxai.execution.reduction import Pass, Reduced
from gpuxai.kernels.choice import choose_device
from gpuxai.kernels.cpu import CPU

FEW_BATCHES, MANY_BATCHES, ROWS_PER_BATCH = 4, 32, 512
"""Heavy work gets a batch for every ROWS_PER_BATCH rows, from few to many. The memory budget may ask for more."""


class Threads(Executor):
    def run(self, work: Pass, table: Table, done: Done) -> Reduced:
        threads = choose_device(work.device).threads
        # The batches do not depend on the threads, and are merged in order, so sums are the same to the last bit.
        enough = FEW_BATCHES if work.light else MANY_BATCHES
        shares = -(-min(max(table.rows // ROWS_PER_BATCH, FEW_BATCHES), enough) // len(table.parts))
        chunks = (chunk for part in table.parts for chunk in work.chunks(part, shares))

        def counted() -> Iterator[Reduced]:
            for rows, reduced in _in_order(lambda chunk: (len(chunk.source_rows), work.step(chunk)), chunks, threads):
                if done:
                    done(rows)
                yield reduced

        return reduce(work.merge, counted())

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(_in_order(function, items, CPU.threads))


def _in_order(function: Callable[[Any], Any], items: Iterable[Any], threads: int) -> Iterator[Any]:
    """Unlike the pool's own `map`, this reads only a little ahead, so that memory does not grow with the table."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="gpuxai")
    pending: deque[Future[Any]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
