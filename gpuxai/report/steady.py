"""Batches that do not depend on the number of threads, so that a report's sums are the same to the last bit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpuxai.data.table import Chunk, Part, Table
from gpuxai.execution.executor import Done
from gpuxai.execution.reduction import Pass, Progress
from gpuxai.execution.threads import Threads
from gpuxai.methods.study import Study

LEAST_BATCHES = 32
"""Of a table with the rows for them. A large one has many more, since a batch's memory is bounded."""


def steady(study: Study) -> Study:
    """Threads merge their batches in order, so the batches' bounds are all that is left to fix."""
    return replace(study, executor=_SteadyThreads()) if isinstance(study.executor, Threads) else study


@dataclass(frozen=True, kw_only=True)
class _SteadyPass(Pass):
    shares: int

    def chunks(self, part: Part, shares: int = 1) -> Iterator[Chunk]:
        return super().chunks(part, self.shares)


class _SteadyThreads(Threads):
    def run(self, work: Pass, table: Table, done: Done) -> Progress:
        return super().run(_SteadyPass(**vars(work), shares=-(-LEAST_BATCHES // len(table.parts))), table, done)
