"""Finished batches, saved so that a run that was stopped can resume. No file is a pickle."""

import io
import json
import zlib
from dataclasses import dataclass
from typing import Any
from zipfile import BadZipFile

import numpy as np

from gpuxai.methods.tails import Tails
from gpuxai.outputs.places import Place


@dataclass(frozen=True)
class Checkpoints:
    """Under each key, a batch's Parquet file and its state. Neither is named so that a reader would take it up."""

    folder: Place

    def rows(self, key: str) -> Place:
        return self.folder / f"{key}.rows"

    def save(self, key: str, rows: memoryview, state: Any) -> None:
        arrays: list[np.ndarray] = []
        outline = json.dumps({"state": _outline(state, arrays), "checksum": zlib.crc32(rows)})
        np.savez(buffer := io.BytesIO(), *arrays, outline=np.frombuffer(outline.encode(), np.uint8))
        self.rows(key).write(rows)
        (self.folder / f"{key}.npz").write(buffer.getbuffer())

    def load(self, key: str) -> Any:
        """The state, or None unless both files are as they were written."""
        if not (content := (self.folder / f"{key}.npz").read()):
            return None
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
                outline = json.loads(arrays["outline"].tobytes())
                state = _filled(outline["state"], arrays)
        except (BadZipFile, EOFError, KeyError, ValueError):
            return None
        return state if zlib.crc32(self.rows(key).read() or b"") == outline["checksum"] else None


def _outline(state: Any, arrays: list[np.ndarray]) -> Any:
    """The nesting as JSON, with each array or number put in `arrays` and named as `savez` will name it."""
    if isinstance(state, dict):
        return {key: _outline(value, arrays) for key, value in state.items()}
    if isinstance(state, list | Tails):
        return [isinstance(state, Tails), *(_outline(value, arrays) for value in state)]
    if not isinstance(state, np.ndarray | np.number | float | int):
        raise TypeError(f"A {type(state).__name__} cannot be saved.")
    arrays.append(np.asarray(state))
    return f"arr_{len(arrays) - 1}"


def _filled(outline: Any, arrays: Any) -> Any:
    if isinstance(outline, dict):
        return {key: _filled(value, arrays) for key, value in outline.items()}
    if isinstance(outline, list):
        items = [_filled(value, arrays) for value in outline[1:]]
        return Tails(*items) if outline[0] else items
    array = arrays[outline]
    return array if array.ndim else array.item()
