"""Each row's reasons: the features that push it hardest toward the adverse outcome."""

from collections.abc import Hashable

import numpy as np
import pyarrow as pa

from gpuxai.errors import InputError, listed
from gpuxai.methods.arguments import whole_number
from gpuxai.methods.study import Study


class Reasons:
    def __init__(self, study: Study, count: int, adverse: Hashable) -> None:
        self._count = whole_number("reasons", count, 1)
        kind = study.model.task.kind
        if kind == "binary":
            toward = dict(zip(study.class_names, [(0, -1), (0, 1)], strict=True))
        else:
            toward = {name: (at, 1) for at, name in enumerate(study.output_names)}
        if kind == "regression" and len(toward) == 1:
            toward = {"high": (0, 1), "low": (0, -1)}
        if str(adverse) not in toward:
            raise InputError(f"Reasons need the adverse outcome, one of {listed(toward, 30)}, not {adverse!r}.")
        self._output, self._sign = toward[str(adverse)]

    def columns(self, names: list[str], values: np.ndarray) -> dict[str, pa.Array]:
        """For values shaped (outputs, features, rows). A row with fewer pushes that way has fewer reasons."""
        pushes = self._sign * values[self._output]
        columns = {}
        for rank, order in enumerate(np.argsort(-pushes, axis=0, kind="stable")[: self._count], 1):
            push = np.take_along_axis(pushes, order[None], axis=0)[0]
            columns[f"reason_{rank}"] = pa.array(names).take(pa.array(order, mask=push <= 0))
            columns[f"reason_{rank}_push"] = pa.array(push, mask=push <= 0)
        return columns
