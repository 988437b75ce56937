"""A study's rows, as the background that a model asks for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.execution.memory import check_fits
from gpuxai.execution.reduction import Reduction, joined, total_weight
from gpuxai.methods.census import Gather
from gpuxai.methods.study import Study


@dataclass(frozen=True)
class BackgroundRows:
    study: Study

    @property
    def rows(self) -> int:
        return self.study.table.rows

    def reduce(self, reduction: Reduction) -> Any:
        return self.study.run(reduction).states[0]

    def gather(self) -> tuple[np.ndarray, np.ndarray]:
        check_fits(40 * self.rows * len(self.study.layout.features), "The background", "Use a smaller one.")
        state = self.reduce(Gather())
        weights = joined(state["weights"])[0]
        return joined(state["values"]), weights / total_weight(weights.sum())
