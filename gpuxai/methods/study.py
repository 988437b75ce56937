"""A model and its rows, with where to run: all that a method is planned from."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import psutil
from tqdm.auto import tqdm

from gpuxai.data.batch import Layout
from gpuxai.data.table import Table, choose_rows
from gpuxai.errors import InputError
from gpuxai.execution.reduction import Executor, Pass, Progress, Reduction
from gpuxai.methods.result import About, index_of
from gpuxai.models.model import Model


class Method(Reduction):
    unit: str
    engine: str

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

    def limited(self, count: int) -> "Study":
        """The same study, of a seeded sample of the rows."""
        return self if count >= self.table.rows else replace(self, table=self.table.subset(self.sample(count)))

    def run(self, *reductions: Reduction) -> Progress:
        """One read of the rows."""
        table = self.table
        quiet, delay = (None, 2) if self.progress is None else (not self.progress, 0)
        bar = tqdm(total=table.rows, unit=" rows", unit_scale=True, leave=False, disable=quiet, delay=delay)
        with bar, self.model.running():
            return self.executor.run(Pass(self.layout, reductions, self.device), table, bar.update)

    def explain(self, methods: Sequence[Method]) -> list[Any]:
        """The methods' results, from one read."""
        states, devices = self.run(*methods)
        return [self.finished(method, state, devices) for method, state in zip(methods, states, strict=True)]

    def finished(self, method: Method, state: Any, devices: frozenset[str]) -> Any:
        return method.finish(state, self.about(method.unit, method.engine, "+".join(sorted(devices))), self)

    def about(self, unit: str, engine: str, device: str) -> About:
        names, outputs = self.feature_names, list(self.output_names)
        return About(
            feature_names=names, output_names=outputs, unit=unit, n_rows=self.table.rows, device=device, engine=engine
        )


def check_fits(size: int, what: str, way_out: str) -> None:
    """Refuse at once a result that this machine cannot hold."""
    if size > (available := psutil.virtual_memory().available):
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB of memory is free. {way_out}"
        )
