"""A column, in any library's form, as the float64 numbers that a Feature describes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuxai.data.features import Feature
from gpuxai.errors import InputError, listed

RawColumn: TypeAlias = Any
"""A NumPy or CuPy array of numbers, an Arrow array, or a cuDF series."""

MISSING_MARKS = ["", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NULL", "null", "None", "NaN", "nan", "-nan", "-NaN"]


@dataclass(frozen=True)
class Dialect:
    """How a source writes its values."""

    decimal: str | None = None
    """The decimal mark of a text file, where the usual marks for a missing value apply too."""
    bare_array: bool = False


class BadValue(Exception):
    """A value that cannot be used. The caller knows which row of the table this is."""

    def __init__(self, row: int, value: Any, problem: str) -> None:
        self.row, self.problem = row, problem
        self.shown = "no value" if value is None or value != value else repr(value)


def _widened(numbers: Any) -> Any:
    return numbers.astype(np.float64)


def decode(column: RawColumn, feature: Feature, dialect: Dialect, store: Callable[[Any], Any] = _widened) -> Any:
    """`store` copies numbers of any type to where they belong, as float64, and returns that array."""
    if feature.levels is not None and not (dialect.bare_array and feature.arrays_hold_codes and _is_array(column)):
        values = store(_levels(column, feature, dialect))
    else:
        values = feature.blanked(store(_numbers(column, feature, dialect)))
        if feature.categorical:
            if feature.coded and feature.unseen_is_missing:
                values[values < 0] = np.nan
            count = 2**31 if feature.levels is None else len(feature.levels)
            wrong = (values < 0) | (values >= count) | (values % 1 > 0)
            _refuse(wrong, values, f"the model takes a category's code here, a whole number below {count:,}")
        if feature.largest < np.inf:
            _refuse(
                abs(values) > feature.largest,
                values,
                "the model's library refuses a number of that size. Mend or blank it",
            )
        if feature.least > -np.inf:
            _refuse(values < feature.least, values, f"it must be at least {feature.least:g}")
    if not feature.takes_missing:
        _refuse(values != values, values, "one is needed there. Fill it in, or leave the row out")
    return values


def distinct_labels(column: RawColumn, dialect: Dialect, declared: bool = False) -> list[Any]:
    """Those that some row has or, if `declared`, all of a category type's, in order."""
    codes, labels = _factorize(column)
    present = labels if declared else [labels[code] for code in np.unique(codes).tolist() if code >= 0]
    return [label for value in present if (label := label_of(value, dialect)) is not None]


def label_of(value: Any, dialect: Dialect) -> Any:
    """None for a missing value. A text file's labels lose their padding."""
    if value is None or value != value:
        return None
    if not dialect.decimal:
        return value
    return None if value.strip() in MISSING_MARKS else value.strip()


def is_gpu_series(column: RawColumn) -> bool:
    return hasattr(type(column), "to_cupy")


def _is_array(column: RawColumn) -> bool:
    return not isinstance(column, pa.Array | pa.ChunkedArray) and not is_gpu_series(column)


def _refuse(wrong: Any, values: Any, problem: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise BadValue(row, float(values[row]), problem)


def _numbers(column: RawColumn, feature: Feature, dialect: Dialect) -> Any:
    """Perhaps the user's own array."""
    if _is_array(column):
        rounded = feature.rounds_integer_arrays and dialect.bare_array and column.dtype.kind in "iu"
        return column.astype(np.float32) if rounded else column
    if is_gpu_series(column):
        if column.dtype.kind in "biuf":
            return column.astype("float64").to_cupy(na_value=np.nan)
        column = column.to_arrow()  # text and decimals are parsed on the host
    if pa.types.is_dictionary(column.type):
        if feature.coded:
            raise InputError(_no_labels(feature))
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # through text, 0.1 becomes the float that it would in a CSV file
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        column = _parse(column.cast(pa.large_string()), feature, dialect)
    elif pa.types.is_temporal(column.type) or not pa.types.is_primitive(column.type) and column.type != pa.null():
        raise InputError(f"The {feature} has the type {column.type}, but the model takes numbers. Convert it first.")
    column = column if pa.types.is_floating(column.type) else column.cast(pa.float64(), safe=False)
    return column.to_numpy(zero_copy_only=False)


def _no_labels(feature: Feature) -> str:
    return (
        f"The model splits the {feature} by category but stores no usable labels for it. Give the integer codes that "
        "it was trained on, such as `column.cat.codes` with NaN for -1."
    )


def _parse(text: pa.Array, feature: Feature, dialect: Dialect) -> pa.Array:
    written = text
    if dialect.decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    if (numbers := _cast(text)) is not None:
        return numbers
    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.is_in(text, pa.array(MISSING_MARKS, text.type)), None, text)
    text = pc.replace_substring_regex(pc.replace_substring_regex(text, "(?i)^true$", "1"), "(?i)^false$", "0")
    if (numbers := _cast(text)) is not None:
        return numbers
    if feature.coded:
        raise InputError(_no_labels(feature))
    good, bad = 0, len(text)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if _cast(text[good:middle]) is None else (middle, bad)
    value = written[good].as_py()
    problem = "that is not a number. Mend or blank it"
    if dialect.decimal and {",", "."} - {dialect.decimal} <= set(value):
        problem = (
            f"the file's decimal mark is taken to be {dialect.decimal!r}. Save numbers without thousands separators, "
            "or name the mark with --decimal or Csv(decimal=...)"
        )
    raise BadValue(good, value, problem)


def _cast(text: pa.Array) -> pa.Array | None:
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _factorize(column: RawColumn) -> tuple[Any, list[Any]]:
    """Each row's place among some labels, or -1 for a missing one. The places stay on the column's device."""
    if is_gpu_series(column):
        codes, labels = column.factorize()
        return codes, labels.to_arrow().to_pylist()
    if _is_array(column):
        labels, codes = np.unique(column, return_inverse=True)
        codes[column != column] = -1
        return codes, labels.tolist()
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    codes = column.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return codes, column.dictionary.to_pylist()


def _levels(column: RawColumn, feature: Feature, dialect: Dialect) -> Any:
    unseen = np.nan if feature.unseen_is_missing else -1.0

    def number(label: Any) -> float:
        for spelling in (label, label.replace(",", ".")) if dialect.decimal == "," and label else (label,):
            if (code := feature.code_of(spelling)) is not None:
                return code
        return np.nan if label_of(label, dialect) is None else unseen

    codes, labels = _factorize(column)
    values = np.asarray([*map(number, labels), np.nan], dtype=np.float64, like=codes)[codes]
    if (values < 0).any():
        row = int((values < 0).argmax())
        raise BadValue(row, labels[int(codes[row])], f"the model knows only {listed(feature.levels or (), 20)}")
    return values
