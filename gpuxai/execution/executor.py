"""What runs a pass: the form of it, and what is the same for all that work within this process."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.data.later import Attachment, Later, same
from gpuxai.data.table import Table
from gpuxai.execution.memory import check_fits
from gpuxai.execution.reduction import Pass, Reduced, joined
from gpuxai.kernels.shuffle import Shuffles

Done = Callable[[int], Any] | None
"""Hears of each run of rows that is finished."""


class Executor(ABC):
    @abstractmethod
    def run(self, work: Pass, table: Table, done: Done) -> Reduced: ...

    @abstractmethod
    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]: ...

    def hold(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """See `Runner.hold`."""
        return self.map(function, items)

    def fetch(self, values: list[Any]) -> list[Any]:
        return self.map(same, values) if any(isinstance(value, Later) for value in values) else values

    def prepare(self, table: Table) -> Table:
        """The table in the form that this executor reads best."""
        return table

    def share(self, values: Sequence[Any]) -> None:  # noqa: B027
        """Says that many passes will hold these large values, so that they need reach each worker only once."""

    def deal(self, work: Pass, table: Table, shuffles: Shuffles, example: np.ndarray) -> Attachment:
        """Gives each row some columns of its donor in each shuffle, shaped (columns, shuffles, rows).

        The pass's one state is a list of arrays like the example, shaped (columns, rows).
        """
        size = 2 * table.rows * len(example) * example.itemsize
        check_fits(size, "The columns that are shuffled", "Use a Dask cluster, which spills to disk, or max_rows.")
        drawn = _Drawn(joined(self.run(work, table, None).states[0]), shuffles)
        return Attachment({part.first_row: drawn for part in table.parts})


@dataclass(frozen=True)
class _Drawn:
    columns: np.ndarray
    shuffles: Shuffles

    def between(self, start: int, rows: int) -> np.ndarray:
        return self.columns.take(self.shuffles.givers(start, rows), axis=1)
