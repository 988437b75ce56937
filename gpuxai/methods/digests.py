"""Digests of all that decides a batch's SHAP values, so that a saved batch is used only where it is right."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import gpuxai
from gpuxai.data.batch import Batch
from gpuxai.execution.reduction import Reduction
from gpuxai.methods.attributing import Attributing
from gpuxai.methods.study import Study


def run_digest(study: Study, summary: Attributing, backgrounds: Sequence[Study], *options: Any) -> str:
    """Of what all batches share."""
    model, attribution = study.model, summary.attribution
    return _digest(
        gpuxai.__version__,
        (study.seed, study.table.rows, study.output_names, options),
        (type(summary), summary.cell_names(), summary.players.members),
        (type(attribution), attribution.engine, attribution.unit),
        attribution.base_values.astype(np.float32),
        model.fingerprint,
        model.impurity() if model.bins else None,
        [background.run(_RowHashes()).states[0] % 2**64 for background in backgrounds],
    )


def batch_digest(run: str, summary: Attributing, batch: Batch, passed_on: memoryview) -> str:
    """`passed_on` holds the columns that are written as they were read."""
    model = summary.model
    arrays = [batch.values, batch.weights, model.offsets(batch)]
    if model.fingerprint is None:
        arrays.append(model.predict(batch, model.shap_response))
    place = run, batch.start, batch.weighted, batch.device.name
    return _digest(place, np.frombuffer(passed_on, np.uint8), *map(batch.to_host, arrays))


class _RowHashes(Reduction):
    """A sum over rows, so that it is the same wherever batches begin and end."""

    def step(self, batch: Batch) -> int:
        cells = np.concatenate([batch.to_host(batch.values), batch.to_host(batch.weights)])
        frame = pd.DataFrame(cells.T, pd.RangeIndex(batch.start, batch.start + batch.rows))
        return int(pd.util.hash_pandas_object(frame).to_numpy().sum())


def _digest(*facts: Any) -> str:
    digest = hashlib.sha256()
    for fact in facts:
        if isinstance(fact, np.ndarray):
            digest.update(repr((fact.shape, fact.dtype.str)).encode())
            digest.update(np.ascontiguousarray(fact).data)
        else:
            digest.update(repr(fact).encode())
    return digest.hexdigest()
