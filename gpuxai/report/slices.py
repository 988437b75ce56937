"""Keeps one method that holds much for each row from making the batches of a whole pass small."""

from functools import reduce
from typing import Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.methods.result import About
from gpuxai.methods.study import Method, Study

SLICES = 8


class InSlices(Method):
    """Takes each batch a slice at a time. The other methods then pay their fixed costs that much less often."""

    def __init__(self, method: Method) -> None:
        self._method, self.unit, self.engine = method, method.unit, method.engine
        self.row_bytes, self.attachments, self.calls = method.row_bytes // SLICES, method.attachments, method.calls

    def step(self, batch: Batch) -> Any:
        count = min(batch.rows, -(-batch.rows * self._method.row_bytes // batch.device.batch_bytes))
        if count <= 1:
            return self._method.step(batch)
        slices = (batch.take(own, batch.start + int(own[0])) for own in np.array_split(np.arange(batch.rows), count))
        return reduce(self.merge, map(self._method.step, slices))

    def merge(self, first: Any, second: Any) -> Any:
        return self._method.merge(first, second)

    def finish(self, state: Any, about: About, study: Study) -> Any:
        return self._method.finish(state, about, study)
