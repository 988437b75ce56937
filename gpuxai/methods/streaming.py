"""Writes each row's SHAP values to a Parquet folder as they are made, so that memory does not grow with the rows."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import gpuxai
from gpuxai.data.batch import Batch
from gpuxai.data.decode import is_gpu_series
from gpuxai.errors import InputError
from gpuxai.kernels.cpu import CPU
from gpuxai.methods.attributing import Attributing
from gpuxai.methods.reasons import Reasons
from gpuxai.methods.result import About
from gpuxai.methods.study import Method, Study
from gpuxai.outputs import OutputKind

FOLDER = OutputKind("shap", "_manifest.json", ["part-*.parquet"])
FORMAT_VERSION = 1


def stream(study: Study, summary: Attributing, out: str | os.PathLike[str], reasons: Reasons | None = None) -> Any:
    """The summary's result, with the rows of its values written to `out` in the same pass."""
    with FOLDER.staged(Path(out)) as folder:
        result, _ = study.explain([summary, Writer(study, summary, folder, reasons)])
        facts = {name: getattr(result, name) for name in ("output_names", "unit", "n_rows", "device", "engine")}
        FOLDER.write_manifest(folder, {"format_version": FORMAT_VERSION, "gpuxai": gpuxai.__version__, **facts})
    return replace(result, path=Path(out))


class Writer(Method):
    def __init__(self, study: Study, summary: Attributing, folder: Path, reasons: Reasons | None) -> None:
        self._reasons, self._kept = reasons, study.layout.kept
        self._summary, self._folder, self._outputs = summary, folder, study.output_names
        self.unit, self.engine = summary.unit, summary.engine
        self._cells = summary.cell_names()
        self.row_bytes = 8 * len(self._outputs) * len(self._cells)

    def _named(self, name: str, arrays: np.ndarray) -> dict[str, np.ndarray]:
        if len(self._outputs) == 1:
            return {name: arrays[0]}
        return {f"{name}[{output}]": array for output, array in zip(self._outputs, arrays, strict=True)}

    def step(self, batch: Batch) -> int:
        if not self._folder.is_dir():
            raise InputError(
                f"A worker cannot see {self._folder.parent.parent}. Choose an `out` that all workers share."
            )
        values = self._summary.written(batch)
        columns: dict[str, Any] = {
            "row": batch.row_numbers(),
            **self._named("base_value", self._summary.base_values(batch).T),
        }
        for at, name in enumerate(self._cells):
            columns |= self._named(f"shap_{name}", values[:, at])
        if self._reasons:
            columns |= self._reasons.columns(self._cells, values)
        kept = {str(name): _as_arrow(batch, at) for at, name in self._kept}
        if clashes := kept.keys() & columns.keys():
            raise InputError(f"The kept column {clashes.pop()!r} has the name of one that is written. Rename it.")
        columns = {"row": columns["row"]} | kept | columns
        path = self._folder / f"part-{batch.start:010d}.parquet"
        pq.write_table(pa.table(columns), path, use_dictionary=False, compression="none", write_statistics=["row"])
        return batch.rows

    def finish(self, state: int, about: About, study: Study) -> int:
        return state


def _as_arrow(batch: Batch, at: int) -> Any:
    """A column as it was given, but for categories, whose codes can differ from file to file."""
    assert batch.chunk
    column = batch.chunk.columns[at]
    column = column.to_arrow() if is_gpu_series(column) else column
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        return CPU.adopt(column)
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
