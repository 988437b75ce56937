"""Matches a model to a table: its features to columns, and its outputs to y."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gpuxai.data.batch import Layout
from gpuxai.data.decode import Dialect, distinct_labels
from gpuxai.data.features import Feature, find_columns, is_text
from gpuxai.data.sources import is_dask, open_source
from gpuxai.data.table import Part, Table
from gpuxai.errors import InputError, listed
from gpuxai.execution.reduction import Executor
from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.shuffle import Shuffles
from gpuxai.models.model import Model

FIRST_ROWS = 256


@dataclass(frozen=True)
class Binding:
    table: Table
    layout: Layout
    output_names: list[str]
    class_names: list[str]
    first_rows: np.ndarray
    """Shaped (features, rows)."""


def bind(model: Model, X: Any, y: Any, weights: Any, class_names: Any, executor: Executor) -> Binding:
    expected = 1 if model.task.kind in ("binary", "multiclass") else model.outputs
    targets = _targets(y, expected)
    given = [*targets, *([] if weights is None else [("sample_weight", weights)])]
    by_name = [values for _, values in given if _is_name(values)]
    known = [feature for feature in model.features if model.named]
    numeric = [feature.name for feature in known if feature.levels is None]
    source = open_source(X, [*(feature.name for feature in known), *by_name], numeric)
    taken = [source.names[at] for at in find_columns(by_name, source.names, source.title)]
    columns = _feature_columns(model, source.names, taken, source.bare_array, source.title)
    names = [*columns, *taken]
    table = source.table(names, [pair for pair in given if not _is_name(pair[1])], executor.map)
    if not table.rows:
        raise InputError(f"{source.title} has no rows.")
    if table.rows > Shuffles.MOST_ROWS:
        raise InputError(f"{source.title} has {table.rows:,} rows, and the limit is {Shuffles.MOST_ROWS:,}.")

    # A chunk has the features, then the columns given by name, then those given as values.
    order = sorted(range(len(given)), key=lambda at: not _is_name(given[at][1]))
    places = [len(columns) + order.index(at) for at in range(len(given))]
    labels = [values if _is_name(values) else label for label, values in given]
    features = (
        model.features if model.named else [replace(f, name=n) for f, n in zip(model.features, columns, strict=True)]
    )
    number = partial(Feature, takes_missing=False, largest=1e150)
    layout = Layout(names, features, weight=None if weights is None else (places[-1], number(labels[-1], least=0)))

    task = model.task
    if targets and len(targets) != expected and not (task.kind == "regression" and len(targets) == 1):
        raise InputError(f"y has {len(targets)} columns, but the model has {expected} target{'s' * (expected > 1)}.")
    levels, shown = None, []
    if task.classes:
        found = partial(_labels_in, table, executor, names, places[0]) if targets else lambda rows: set()
        levels, shown = _classes(task.classes, class_names, found)
    elif class_names is not None:
        raise InputError("class_names is for classifiers, and this model is a regressor.")
    columns_of_y = [(places[at], number(labels[at], levels=levels, role="target")) for at in range(len(targets))]
    layout = replace(layout, targets=columns_of_y)

    output_names = shown[-model.outputs :]
    if task.kind in ("regression", "multilabel"):
        output_names = [str(label) for label in labels[: len(targets)] if label != "y"]
        if len(output_names) != model.outputs:
            output_names = ["prediction"] if model.outputs == 1 else [f"output {k}" for k in range(model.outputs)]
    (first_rows,) = executor.map(partial(_values_of, layout), _head(table).parts[:1])
    return Binding(table, layout, output_names, shown, first_rows)


def _is_name(value: Any) -> bool:
    return isinstance(value, str | int | np.integer)


def _targets(y: Any, outputs: int) -> list[tuple[str, Any]]:
    """Each column of y with what to call it: a column's name, or its values."""
    if y is None:
        return []
    if _is_name(y):
        return [("y", y)]
    if isinstance(y, list | tuple) and len(y) == outputs > 1 and all(isinstance(name, str) for name in y):
        return [("y", name) for name in y]
    if hasattr(type(y), "columns") and getattr(y, "ndim", 2) == 2:
        return [(str(name), y[name]) for name in getattr(y, "column_names", y.columns)]
    if not (is_dask(y) or hasattr(y, "__len__")):
        raise InputError(f"y must be a column's name or its values, not a {type(y).__name__}.")
    if getattr(y, "ndim", 1) == 2:
        return [("y", y[:, at]) for at in range(y.shape[1])]
    return [("y", y)]


def _feature_columns(
    model: Model, present: list[Hashable], taken: list[Hashable], bare: bool, title: str
) -> list[Hashable]:
    if model.named and not bare:
        return [present[at] for at in find_columns([feature.name for feature in model.features], present, title)]
    columns = [name for name in present if name not in taken]
    if len(columns) != len(model.features):
        whose = "An array" if bare else "The model"
        raise InputError(
            f"The model has {len(model.features)} features, and X has {len(columns)} columns: {listed(columns, 30)}. "
            f"{whose} has no names to match, so give exactly the model's columns, in its order."
        )
    return columns


def _classes(classes: tuple[Any, ...], given: Any, labels_in_y: Any) -> tuple[tuple[Any, ...], list[str]]:
    """The labels that y uses for the model's classes, and their names."""
    names = classes
    if given is not None:
        names = tuple(given.tolist() if hasattr(given, "tolist") else [given] if isinstance(given, str) else given)
        if len(set(names)) != len(classes) or len(names) != len(classes):
            raise InputError(
                f"class_names must name the model's {len(classes)} classes once each, not {listed(names)}."
            )
    if classes != tuple(range(len(classes))):
        if set(names) == set(classes) and names != classes:
            raise InputError(f"The model has labels of its own, in the order {listed(classes)}. Leave out class_names.")
        return classes, [str(name) for name in names]
    if not any(map(is_text, labels_in_y(FIRST_ROWS))):
        return (classes if any(isinstance(name, str) for name in names) else names), [str(name) for name in names]
    if given is None:
        names = tuple(sorted(labels_in_y(None), key=str))
        if len(names) != len(classes):
            raise InputError(
                f"y has the {len(names)} labels {listed(names)}, and the model has {len(classes)} classes, "
                "known only by their codes. Mend the labels, or give them in the order of the codes with "
                "class_names or --class-names."
            )
    return names, [str(name) for name in names]


def _head(table: Table, rows: int = FIRST_ROWS) -> Table:
    return table.subset(np.arange(min(rows, table.rows)))


def _labels_in(table: Table, executor: Executor, names: Sequence[Hashable], place: int, rows: int | None) -> set[Any]:
    own = names[place : place + 1] or names[:1]
    at = 0 if place < len(names) else 1 + place - len(names)
    return set().union(*executor.map(partial(_part_labels, own, at), (_head(table, rows) if rows else table).parts))


def _part_labels(names: Sequence[Hashable], at: int, part: Part) -> set[Any]:
    dialect = Dialect() if at else part.piece.dialect
    return set().union(*(distinct_labels(chunk.columns[at], dialect) for chunk in part.chunks(names, 1 << 20)))


def _values_of(layout: Layout, part: Part) -> np.ndarray:
    batch = layout.batch(next(part.chunks(layout.names, FIRST_ROWS)), CPU)
    return batch.to_host(batch.values)
