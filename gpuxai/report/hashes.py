"""Hashes that tell whether a rerun has the same model and the same rows.

A column's checksum is the sum, modulo 2⁶⁴, of a mix of each value with its row's position. So it depends on the
order of the rows, and not on how they are split. It finds changes, and is no proof against a forger.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.data.features import plain
from gpuxai.execution.reduction import joined
from gpuxai.kernels.device import Array, Tables
from gpuxai.methods.result import About
from gpuxai.methods.study import Method, Study

PROBE_ROWS = 256
MISSING = np.uint64(0x7FF8 << 48)
"""One NaN for all: libraries differ in its sign and its payload."""


@dataclass(frozen=True)
class Hashes:
    data: str
    """A SHA-256 of the rows' count and `columns`."""
    columns: list[str]
    """A checksum of each feature, target, weight and offset, in that order."""
    file: str | None
    """The SHA-256 of the model's file, if it came from one."""
    trees: str | None
    """A SHA-256 of all that decides a tree model's answers, whatever file it came from."""
    predictions: str | None
    """For a model that is only called: a SHA-256 of its predictions for the first PROBE_ROWS rows, as float32."""


class Hashing(Method):
    unit = engine = ""

    def __init__(self, study: Study, file_sha256: str | None) -> None:
        self._file, features = file_sha256, study.layout.features
        self._called = None if study.model.fingerprint else study.model
        # A category's code can depend on the table's form, and its label does not.
        self._labelled = [at for at, feature in enumerate(features) if feature.levels]
        self._labels = Tables(**{str(at): _label_bits(features[at].levels) for at in self._labelled})
        self.light = self._called is None
        self.row_bytes = 32 * len(features)

    def step(self, batch: Batch) -> dict[str, Any]:
        device, xp = batch.device, batch.device.xp
        weights = [batch.weights] if batch.weighted else []
        values = xp.concatenate([own[:, : batch.rows] for own in (batch.values, batch.target, *weights, batch.offsets)])
        values += 0.0  # -0 becomes 0
        missing, bits = xp.isnan(values), values.view(np.uint64)
        for at, labels in zip(self._labelled, self._labels.on(device), strict=True):
            bits[at] = labels[xp.where(missing[at], 0, values[at]).astype(np.int64)]
        bits = xp.where(missing, MISSING, bits)
        bits ^= _mixed(xp.arange(batch.start + 1, batch.start + batch.rows + 1, dtype=np.uint64))
        state: dict[str, Any] = {"sums": device.to_host(_mixed(bits).sum(axis=1)), "predictions": []}
        if self._called and len(first := batch.among(np.arange(PROBE_ROWS))):
            few = batch.take(first)
            state["predictions"] = [few.to_host(self._called.predict(few, "auto"))]
        return state

    def finish(self, state: dict[str, Any], about: About, study: Study) -> Hashes:
        columns = [f"{total:016x}" for total in state["sums"].tolist()]
        return Hashes(
            data=sha256(f"{about['n_rows']}:{','.join(columns)}".encode()),
            columns=columns,
            file=self._file,
            trees=study.model.fingerprint,
            predictions=sha256(joined(state["predictions"]).astype("<f4").tobytes()) if self._called else None,
        )


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _mixed(bits: Array) -> Array:
    """In place. A bijection in which every bit depends on all: the last step of the SplitMix64 generator."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def _label_bits(levels: Any) -> np.ndarray:
    """A label that spells a number counts as that number, since files do not keep a label's type."""

    def bits(label: Any) -> int:
        if isinstance(label, int | float | np.number | np.bool_):
            return int(np.float64(label + 0.0).view(np.uint64))
        return int(sha256(str(label).encode(errors="backslashreplace"))[:16], 16)

    return np.array([bits(plain(label)) for label in levels], np.uint64)
