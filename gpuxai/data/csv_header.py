"""Which of a CSV file's first lines is its header, and whether that line names columns at all."""

import csv
import re
from collections.abc import Hashable, Sequence
from typing import Any

from gpuxai.data.decode import MISSING_MARKS
from gpuxai.data.features import loose, plain

SEPARATORS = ",;\t|"
YEARS = range(1900, 2101)
JUDGED_ROWS = 1000


def separator_of(header: str) -> str:
    try:
        return csv.Sniffer().sniff(re.sub(r'"[^"]*"', "name", header), SEPARATORS).delimiter
    except csv.Error:
        return ";"  # one column, which may hold decimal commas


def header_line(lines: list[str], separator: str | None, expected: Sequence[Hashable]) -> int:
    """The first line with the most expected names and, among those, the most fields that are not empty."""
    wanted = set(map(loose, expected))

    def merit(at: int) -> tuple[int, int]:
        line = lines[at][: csv.field_size_limit()]
        fields = [loose(field) for field in next(csv.reader([line], delimiter=separator or separator_of(line)), [])]
        # pandas gives an index no name, and its header must not lose to the row below for that.
        filled = len(fields) if len(fields) > 1 and all(fields[1:]) else sum(map(bool, fields))
        return len(wanted.intersection(fields)), filled

    return max(range(len(lines)), key=merit)


def is_data(header: Sequence[str], records: Sequence[Sequence[str]]) -> bool:
    """Whether the header could be one more of the records below it."""
    columns = [(name, _cells(records, at)) for at, name in enumerate(header) if name]
    numbered = [(_value(name), list(map(_value, cells))) for name, cells in columns if _is_number(name)]
    has_word = any(_is_word(name) and _is_numeric(cells) for name, cells in columns)
    if _counts_up([number for number, _ in numbered]) and (has_word or _labels_columns(numbered, not header[0])):
        return False
    # Split further, since decimal commas can make a row of numbers show the wrong separator.
    fields = [field for name, _ in columns for field in re.split(r"[;\t|]", name)]
    if 2 * sum(map(_is_number, fields)) > len(fields):
        return True
    return not has_word and any(_fits(name, cells) for name, cells in columns)


def _cells(records: Sequence[Sequence[str]], at: int) -> list[str]:
    cells = (record[at].strip() for record in records[:JUDGED_ROWS] if at < len(record))
    return [cell for cell in cells if cell not in MISSING_MARKS]


def _value(cell: str) -> Any:
    return plain(cell.replace(",", "."))


def _is_number(cell: str) -> bool:
    return not isinstance(_value(cell), str)


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and cell not in MISSING_MARKS and not _is_number(cell)


def _is_numeric(cells: list[str]) -> bool:
    return 2 * sum(map(_is_number, cells)) > len(cells)


def _fits(name: str, cells: list[str]) -> bool:
    """As a value of its column: among numbers, or the same as another but for its digits, as dates and codes are."""
    if _is_numeric(cells):
        return not _is_word(name)
    return re.sub(r"\d+", "0", name) in {re.sub(r"\d+", "0", cell) for cell in cells}


def _counts_up(numbers: list[Any]) -> bool:
    first = numbers[0] if len(numbers) > 1 else 0
    return bool(numbers) and all(type(number) is int and number == first + at for at, number in enumerate(numbers))


def _labels_columns(numbered: list[tuple[int, list[Any]]], has_index: bool) -> bool:
    """Whether numbers that count up are years, or pandas' names for an array's columns, and unlike their values."""
    first, last = numbered[0][0], numbered[-1][0]
    values = [value for _, column in numbered for value in column]
    if first in YEARS:
        return not any(value in YEARS for value in values) or _has_fractions(numbered)
    above_all = all(isinstance(value, str) or value < last for value in values)
    return first == 0 and (has_index or above_all or _has_fractions(numbered))


def _has_fractions(numbered: list[tuple[int, list[Any]]]) -> bool:
    """Whether some column has no value that is written as a whole number."""
    return any(column and not any(type(value) is int for value in column) for _, column in numbered)
