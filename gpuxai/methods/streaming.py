"""Writes each row's SHAP values to a Parquet folder as they are made, so that memory does not grow with the rows."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import gpuxai
from gpuxai.data.batch import Batch
from gpuxai.data.decode import is_gpu_series
from gpuxai.errors import InputError
from gpuxai.kernels.cpu import CPU
from gpuxai.methods.attributing import Attributing, by_row
from gpuxai.methods.checkpoints import Checkpoints
from gpuxai.methods.digests import batch_digest, run_digest
from gpuxai.methods.reasons import Reasons
from gpuxai.methods.result import About
from gpuxai.methods.study import Method, Study
from gpuxai.outputs import OutputKind, output_path
from gpuxai.outputs.kind import Draft
from gpuxai.outputs.scratch import is_owner

FOLDER = OutputKind("shap", "_manifest.json", ["part-*.parquet"])
FORMAT_VERSION = 1
PROBE_EVERY, PROBE_TOLERANCE = 64, 1e-6


def stream(
    study: Study,
    summary: Attributing,
    out: str | os.PathLike[str],
    reasons: Reasons | None = None,
    backgrounds: Sequence[Study] = (),
) -> Any:
    """The summary's result, with the rows of its values written to `out` in the same pass.

    `backgrounds` are the rows that the values compare with. A stopped run is resumed only if they are the same.
    """
    with FOLDER.drafted(out) as draft:
        draft.saved.make()
        run = run_digest(study, summary, backgrounds, reasons and vars(reasons))
        writer = Writer(study, summary, reasons, draft, run)
        ((result, keys, about),) = study.explain([writer])
        draft.adopted.update({f"part-{start:010d}.parquet": writer.saved.rows(key) for start, key in keys})
        facts = {name: value for name, value in about.items() if name != "feature_names"}
        versions = {"format_version": FORMAT_VERSION, "gpuxai": gpuxai.__version__}
        FOLDER.write_manifest(draft.folder, versions | facts, draft.adopted)
    return None if result is None else replace(result, path=output_path(out))


class Written(NamedTuple):
    summary: Any
    keys: list[tuple[int, str]]
    """Each batch's start and key. A task that is run again may leave other files, and only these count."""


class Writer(Method):
    """A summary that saves each batch as it goes, and skips those that are saved already."""

    def __init__(self, study: Study, summary: Attributing, reasons: Reasons | None, draft: Draft, run: str) -> None:
        self._summary, self._reasons, self._run = summary, reasons, run
        self._kept, self._outputs, self._cells = study.layout.kept, study.output_names, summary.cell_names()
        self._out, self._scratch, self._token = draft.scratch.out, draft.scratch.folder, draft.scratch.token
        self.unit, self.engine, self.saved = summary.unit, summary.engine, Checkpoints(draft.saved)
        self.row_bytes = max(summary.row_bytes, 8 * len(self._outputs) * len(self._cells))

    def step(self, batch: Batch) -> Written:
        if not is_owner(self._scratch, self._token):
            raise InputError(
                f"A worker cannot see {self._out}, or another run has taken it over. "
                "Choose an `out` that all workers share."
            )
        kept = {str(name): _as_arrow(batch, at) for at, name in self._kept}
        passed_on = pa.table([batch.row_numbers(), *kept.values()], names=["row", *kept])
        key = batch_digest(self._run, self._summary, batch, _encoded(passed_on))
        probed = np.arange(0, batch.rows, PROBE_EVERY)
        state = self.saved.load(key)
        if state is None or not self._agrees(batch.take(probed), state["probe"]):
            state = {"summary": self._summary.step(batch), "probe": by_row(batch, self._summary.values(batch), probed)}
            self.saved.save(key, self._parquet(batch, passed_on), state)
        return Written(state["summary"], [(batch.start, key)])

    def _agrees(self, few: Batch, saved: np.ndarray) -> bool:
        """A model that is only called can change between the rows, where its predictions of them do not show it."""
        difference = np.abs(few.to_host(self._summary.values(few)).T - saved)
        return bool(difference.max() <= PROBE_TOLERANCE * np.abs(saved).max())

    def _named(self, name: str, arrays: np.ndarray) -> dict[str, np.ndarray]:
        if len(self._outputs) == 1:
            return {name: arrays[0]}
        return {f"{name}[{output}]": array for output, array in zip(self._outputs, arrays, strict=True)}

    def _parquet(self, batch: Batch, passed_on: pa.Table) -> memoryview:
        values = self._summary.written(batch)
        columns: dict[str, Any] = self._named("base_value", batch.to_host(self._summary.base_values(batch)))
        for at, name in enumerate(self._cells):
            columns |= self._named(f"shap_{name}", values[:, at])
        if self._reasons:
            columns |= self._reasons.columns(self._cells, values)
        if clashes := {"row", *columns} & {*passed_on.column_names[1:]}:
            raise InputError(f"The kept column {clashes.pop()!r} has the name of one that is written. Rename it.")
        return _encoded(pa.table([*passed_on.columns, *columns.values()], names=[*passed_on.column_names, *columns]))

    def merge(self, first: Written, second: Written) -> Written:
        return Written(self._summary.merge(first.summary, second.summary), first.keys + second.keys)

    def finish(self, state: Written, about: About, study: Study) -> tuple[Any, list[tuple[int, str]], About]:
        return self._summary.finish(state.summary, about, study), state.keys, about


def _encoded(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, use_dictionary=False, compression="none", write_statistics=["row"])
    return memoryview(sink.getvalue())


def _as_arrow(batch: Batch, at: int) -> Any:
    """A column as it was given, but for categories, whose codes can differ from file to file."""
    assert batch.chunk
    column = batch.chunk.columns[at]
    column = column.to_arrow() if is_gpu_series(column) else column
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        return CPU.adopt(column)
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
