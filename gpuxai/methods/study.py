"""A model and its rows, with where to run: all that a method is planned from."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuxai.data.batch import Layout
from gpuxai.data.table import Table, choose_rows
from gpuxai.execution.executor import Executor
from gpuxai.execution.progress import progress_bar
from gpuxai.execution.reduction import Pass, Reduced, Reduction
from gpuxai.methods.result import About, index_of
from gpuxai.models.asks import Ask
from gpuxai.models.model import Model


class Method(Reduction):
    unit: str
    engine: str
    asks: Sequence[Ask] = ()

    @abstractmethod
    def finish(self, state: Any, about: About, study: "Study") -> Any:
        """The result. This alone runs on the client, so a method keeps no study: workers would be sent its rows."""


@dataclass(frozen=True)
class Study:
    model: Model
    table: Table
    layout: Layout
    executor: Executor
    device: str
    seed: int
    output_names: list[str]
    class_names: list[str]
    special_values: dict[int, np.ndarray]
    progress: bool | None
    ordered: frozenset[int] = frozenset()
    """The categorical features whose levels have an order."""

    @property
    def feature_names(self) -> list[Hashable]:
        return [feature.name for feature in self.layout.features]

    def feature_index(self, feature: Hashable) -> int:
        return index_of(feature, self.feature_names, "feature")

    def special(self, feature: int) -> np.ndarray:
        return self.special_values.get(feature, np.empty(0))

    def sample(self, count: int) -> np.ndarray:
        """The ascending positions of a seeded sample of the rows."""
        return choose_rows(self.table.rows, count, self.seed)

    def row_numbers(self, positions: np.ndarray | None = None) -> np.ndarray:
        """Where the rows at these ascending positions, or all of them, are in the user's table."""
        return (self.table if positions is None else self.table.subset(positions)).row_numbers(self.executor.fetch)

    def limited(self, count: int) -> "Study":
        """The same study, of a seeded sample of the rows."""
        if count >= self.table.rows:
            return self
        return replace(self, table=self.table.samples.get((count, self.seed)) or self.table.subset(self.sample(count)))

    def hold_samples(self, *counts: int) -> None:
        """Reads the samples of these sizes together, so that passes over them cost no further read."""
        samples = {
            n: self.sample(n) for n in counts if n < self.table.rows and (n, self.seed) not in self.table.samples
        }
        if not samples:
            return
        positions = np.unique(np.concatenate(list(samples.values())))
        held = self.table.subset(positions).held(self.executor, self.layout.names)
        for count, own in samples.items():
            self.table.samples[count, self.seed] = held.subset(positions.searchsorted(own))

    def run(self, *reductions: Reduction) -> Reduced:
        """One read of the rows."""
        table = self.table.with_attached([own for reduction in reductions for own in reduction.attachments])
        with progress_bar(table.rows, self.progress) as done, self.model.running():
            return self.executor.run(Pass(self.layout, reductions, self.device), table, done)

    def explain(self, methods: Sequence[Method]) -> list[Any]:
        """The methods' results, from one read."""
        self.model.join([ask for method in methods for ask in method.asks])
        states, devices = self.run(*methods)
        return [self.finished(method, state, devices) for method, state in zip(methods, states, strict=True)]

    def finished(self, method: Method, state: Any, devices: frozenset[str]) -> Any:
        return method.finish(state, self.about(method.unit, method.engine, devices), self)

    def about(self, unit: str, engine: str, devices: Iterable[str]) -> About:
        names, outputs, device = self.feature_names, list(self.output_names), "+".join(sorted(devices))
        return About(
            feature_names=names, output_names=outputs, unit=unit, n_rows=self.table.rows, device=device, engine=engine
        )
