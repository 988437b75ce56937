"""Parquet files as pieces."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from gpuxai.data.decode import RawColumn
from gpuxai.data.features import find_columns
from gpuxai.data.files import File
from gpuxai.data.pieces import Piece

PIECE_ROWS = 1 << 19
CHUNK_CELLS = 1 << 22


@dataclass(frozen=True)
class RowGroups(Piece):
    file: File
    groups: range
    first_row: int
    rows: int

    @property
    def title(self) -> str:
        return str(self.file)

    def names(self) -> list[Hashable]:
        with self.file.opened() as stream:
            schema = pq.read_schema(stream)
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        return [name for name in dict.fromkeys([*schema.names, *self._folder_values()]) if name not in index]

    def count(self) -> int:
        return self.rows

    def read(self, names: Sequence[Hashable], on_gpu: bool = False) -> Iterator[list[RawColumn]]:
        with self.file.opened() as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
            stored = parquet.schema_arrow.names
            constants = {key: value for key, value in self._folder_values().items() if key not in stored}
            present = [*stored, *constants]
            found = [present[at] for at in find_columns(names, present, self.title)]
            wanted = [name for name in dict.fromkeys(found) if name not in constants]

            def columns(rows: Any) -> list[RawColumn]:
                return [pa.repeat(constants[name], len(rows)) if name in constants else rows[name] for name in found]

            if on_gpu and wanted and self.rows and find_spec("cudf"):
                frame = import_module("cudf").read_parquet(
                    self.file.path,
                    columns=wanted,
                    row_groups=list(self.groups),
                    filesystem=self.file.system,
                    use_pandas_metadata=False,
                    dataset_kwargs={"partitioning": None},
                )
                yield columns(frame)
                return
            for group in self.groups:
                yield from map(columns, parquet.iter_batches(max(CHUNK_CELLS // len(names), 1024), [group], wanted))

    def place(self, row: int) -> str:
        return self.file.place(self.first_row + row)

    def _folder_values(self) -> dict[str, pa.Scalar]:
        """A folder named `region=north` stands for a column."""
        return {
            unquote(key): pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), pa.string())
            for key, value in re.findall(r"([^/=]+)=([^/]*)/", self.file.below_root)
        }


def parquet_pieces(file: File) -> list[Piece]:
    """Neighbouring row groups, about PIECE_ROWS rows to a piece."""
    with file.opened() as stream:
        metadata = pq.read_metadata(stream)
    pieces: list[Piece] = []
    first_group = first_row = rows = 0
    for group in range(metadata.num_row_groups):
        rows += metadata.row_group(group).num_rows
        if rows >= PIECE_ROWS or group == metadata.num_row_groups - 1:
            pieces.append(RowGroups(file, range(first_group, group + 1), first_row, rows))
            first_group, first_row, rows = group + 1, first_row + rows, 0
    return pieces or [RowGroups(file, range(0), 0, 0)]
