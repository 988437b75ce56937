"""Finds the files behind a path, a folder, a glob or an fsspec URL."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem

from gpuxai.data.stores import file_system, store_errors
from gpuxai.errors import InputError

PARQUET_ENDINGS = (".parquet", ".parq", ".pq")
TABLE_NAME = re.compile(r"\.(parquet|parq|pq|(csv|tsv)(\.(gz|bz2|zst|lz4))?)$", re.IGNORECASE)
COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4"}
READ_AHEAD_BYTES = 1 << 20


@dataclass(frozen=True)
class File:
    system: Any
    path: str
    below_root: str

    def __str__(self) -> str:
        return f"The file {self.path!r}"

    def place(self, row: int) -> str:
        return f" (data row {row + 1:,} of {self.path!r})"

    @contextmanager
    def opened(self) -> Iterator[pa.NativeFile]:
        """The bytes, decompressed. A failure to read or parse them names the file."""
        try:
            compression = COMPRESSIONS.get(self.path.rpartition(".")[2].lower())
            with self._bytes(read_ahead=bool(compression)) as stream:
                yield pa.CompressedInputStream(stream, compression) if compression else stream
        except store_errors(OSError, pa.ArrowException) as error:
            raise InputError(f"{self} cannot be read: {error}") from None

    def _bytes(self, read_ahead: bool) -> pa.NativeFile:
        if isinstance(self.system, LocalFileSystem):
            return pa.OSFile(self.path)
        # Arrow asks for just the ranges that it needs, but a decompressor asks for a little at a time.
        options = {"block_size": READ_AHEAD_BYTES} if read_ahead else {"cache_type": "none"}
        return pa.PythonFile(self.system.open(self.path, **options), "r")

    def is_parquet(self) -> bool:
        if self.path.lower().endswith(PARQUET_ENDINGS):
            return True
        with self.opened() as stream:
            return bool(stream.read(4) == b"PAR1")


def find_files(location: str | os.PathLike[str]) -> list[File]:
    """In natural order, so that part.10 follows part.9."""
    try:
        system, path = file_system(os.fspath(location))
        system.invalidate_cache()
        if system.isfile(path):
            return [File(system, path, "")]
        folder = system.isdir(path)
        matches = {path: {"type": "directory"}} if folder else system.glob(path, detail=True)
        paths = [found for match, facts in matches.items() for found in _tables_in(system, match, facts["type"])]
    except InputError:
        raise
    except store_errors(OSError, ValueError) as error:
        raise InputError(f"{os.fspath(location)!r} cannot be opened: {error}") from None
    if not paths:
        raise InputError(f"There is no Parquet or CSV file at {os.fspath(location)!r}.")
    root = path if folder else os.path.dirname(glob.magic_check.split(path)[0])  # type: ignore[attr-defined]
    paths = sorted(set(paths), key=lambda p: [int(s) if i % 2 else s for i, s in enumerate(re.split("([0-9]+)", p))])
    return [File(system, found, found[len(root) :]) for found in paths]


def _tables_in(system: Any, path: str, sort: str) -> list[str]:
    """Writers keep their notes in names that start with `_` or `.`, and some give their tables no ending."""
    if sort == "file" or not system.isdir(path):
        return [] if os.path.basename(path).startswith(("_", ".")) else [path]
    visible = [found for found in system.find(path) if not re.search(r"/[_.][^/=]*(/|$)", found[len(path) :])]
    return [found for found in visible if TABLE_NAME.search(found) or File(system, found, "").is_parquet()]
