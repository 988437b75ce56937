"""Moves each row's values to the rows that it is a donor of, through Dask's shuffle."""

import dask.dataframe
import numpy as np
import pandas as pd

from gpuxai.data.later import Attachment, Later, Span
from gpuxai.data.table import Part, Table
from gpuxai.execution.graph import Graph
from gpuxai.execution.reduction import Pass, joined
from gpuxai.kernels.shuffle import Shuffles


def deal(graph: Graph, work: Later, table: Table, shuffles: Shuffles, example: np.ndarray) -> Attachment:
    """As `Executor.deal`. A record's slot is its receiver's position × the shuffles + its shuffle."""
    parts, repeats = table.parts, shuffles.repeats
    keys = [graph.add("give", _given, work, part, shuffles).key for part in parts]
    meta = _records(example[:, :0], np.empty((repeats, 0), np.int64))
    records = dask.dataframe.from_graph(graph.tasks, meta, (None,) * (len(keys) + 1), keys, "give")
    divisions = [*(part.start * repeats for part in parts), table.rows * repeats]
    blocks = records.set_index("slot", divisions=divisions, shuffle_method="p2p").to_delayed()
    return Attachment(
        {part.first_row: Later(_received, part.start, repeats, own) for part, own in zip(parts, blocks, strict=True)}
    )


def _given(work: Pass, part: Part, shuffles: Shuffles) -> pd.DataFrame:
    (arrays,) = work.merge(*map(work.step, work.chunks(part))).states
    return _records(joined(arrays), shuffles.receivers(part.start, part.rows))


def _records(columns: np.ndarray, receivers: np.ndarray) -> pd.DataFrame:
    repeats = len(receivers)
    slots = receivers.astype(np.int64) * repeats + np.arange(repeats)[:, None]
    named = {str(at): np.tile(column, repeats) for at, column in enumerate(columns)}
    return pd.DataFrame({"slot": slots.ravel(), **named}, copy=False)


def _received(start: int, repeats: int, records: pd.DataFrame) -> Span:
    return Span(start, records.to_numpy().T.reshape(records.shape[1], -1, repeats).swapaxes(1, 2))
