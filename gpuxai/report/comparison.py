"""Whether a rerun's tables are those of the earlier report."""

import csv
import io
from collections.abc import Mapping, Sequence
from contextlib import suppress

from gpuxai.outputs.places import Place
from gpuxai.report.hashes import sha256
from gpuxai.report.tables import TABLES, Tables, as_csv, table_path

ROUNDING = 1e-6
"""Of a column's largest number. Other devices and partitions add in another order, in part in float32."""


class EarlierTables:
    """Read at once, since the rerun may replace them."""

    def __init__(self, folder: Place, files: Sequence[str], hashes: Mapping[str, str]) -> None:
        # `parts` says where the work ran, which a rerun is free to change.
        self._names = [name for name in TABLES if table_path(name) in files and name != "parts"]
        self._hashes = {name: hashes.get(table_path(name)) for name in self._names}
        self._contents: dict[str, bytes] = {}
        for name in self._names:
            with suppress(OSError):
                if (content := (folder / table_path(name)).read()) is None:
                    continue
                self._hashes[name] = self._hashes[name] or sha256(content)
                if self._hashes[name] == sha256(content):
                    self._contents[name] = content

    def compare(self, tables: Tables) -> tuple[bool, str]:
        """Whether they are the same, and a sentence that says how far."""
        new = {name: as_csv(tables[name]) if name in tables else b"" for name in self._names}
        changed = [name for name in self._names if sha256(new[name]) != self._hashes[name]]
        if not changed:
            return True, "The tables are the same as the earlier report's, byte for byte."
        unknown = [name for name in changed if name not in self._contents]
        different = [name for name in changed if name not in unknown and not _agree(self._contents[name], new[name])]
        if not (different or unknown):
            return True, "The tables have the earlier report's numbers, to within rounding."
        sentences = [
            f"These tables differ from the earlier report's: {', '.join(different)}." * bool(different),
            f"These are not known to be the same, and the earlier ones are not beside the manifest as they were "
            f"written: {', '.join(unknown)}." * bool(unknown),
        ]
        return False, " ".join(filter(None, sentences))


def _columns(content: bytes) -> dict[str, list[str]]:
    rows = csv.reader(io.StringIO(content.decode(errors="replace"), newline=""))
    rows_kept = (row for row in rows if row[:1] != ["device"] or len(row) != 2)  # a fact of the summary
    return {name: cells for name, *cells in zip(*rows_kept, strict=False)}


def _agree(earlier: bytes, later: bytes) -> bool:
    """In the earlier table's columns. A later release may add others."""
    columns = _columns(later)
    return all(_cells_agree(cells, columns.get(name, [])) for name, cells in _columns(earlier).items())


def _cells_agree(earlier: list[str], later: list[str]) -> bool:
    numbers: dict[str, float] = {}
    for cell in {*earlier, *later}:
        with suppress(ValueError):
            numbers[cell] = float(cell)
    # Whole numbers are counts, or facts beside the scores, and set no scale for rounding.
    scale = max((abs(number) for number in numbers.values() if number % 1 > 0), default=0)
    return len(earlier) == len(later) and all(
        first == second
        or (first in numbers and second in numbers and abs(numbers[first] - numbers[second]) <= ROUNDING * scale)
        for first, second in zip(earlier, later, strict=True)
    )
