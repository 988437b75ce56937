"""Matches a model to a table: its features to columns, its outputs to y, and the weights and offsets."""

from collections.abc import Hashable, Sequence
from typing import Any

from gpuxai.data.batch import Layout
from gpuxai.data.features import Feature, is_text, plain
from gpuxai.data.given import given_columns, names_in
from gpuxai.data.inputs import Inputs, Signature
from gpuxai.data.segmentation import Segmentation
from gpuxai.data.sources import Source, open_source
from gpuxai.data.table import Table
from gpuxai.errors import InputError, listed
from gpuxai.execution.choice import choose_executor
from gpuxai.execution.executor import Executor
from gpuxai.execution.threads import Threads
from gpuxai.kernels.shuffle import Shuffles
from gpuxai.models.model import Model

MOST_FEATURES = 10_000


class Binding:
    """First opens the table for the model's reader, as `inputs`. Then lays it out for the model that was read."""

    def __init__(self, signature: Signature, X: Any, executor: Executor, **arguments: Any) -> None:
        """The arguments are y, sample_weight, offset and keep."""
        hints = [name for value in arguments.values() for name in names_in(value)]
        source = self._source = open_source(X, signature.names or (), hints, executor)
        self._executor = executor
        given = [column for name, value in arguments.items() for column in given_columns(name, value, source.names)]
        # A chunk has the features, then the columns given by name, then those given as values.
        self._given = sorted(given, key=lambda column: column.values is not None)
        named = [column.label for column in given if column.values is None]
        taken = source.spelled(named)
        columns = _feature_columns(signature, source, taken)
        apart = [(str(column.label), column.values) for column in given if column.values is not None]
        table = source.table([*columns, *taken], apart)
        if not table.rows:
            raise InputError(f"{source.title} has no rows.")
        if table.rows > Shuffles.MOST_ROWS:
            raise InputError(f"{source.title} has {table.rows:,} rows, and the limit is {Shuffles.MOST_ROWS:,}.")
        # Rows in this process are looked at here. A cluster would be sent them all for each look.
        runner = Threads() if table.in_memory else executor
        self.inputs = Inputs(table, [*columns, *taken], _shown(signature, columns), source.bare_array, runner)

    def _given_as(self, argument: str, **options: Any) -> list[tuple[int, Feature]]:
        """An argument's columns, each with its place in a chunk."""
        places = enumerate(self._given, len(self.inputs.names))
        options |= {"takes_missing": False, "largest": 1e150}
        return [(place, Feature(column.label, **options)) for place, column in places if column.argument == argument]

    def segments(self, by: Any, explained: Table) -> Segmentation:
        source = self._source
        column, *others = given_columns("by", by, source.names)
        if others:
            raise InputError("by takes one column. To cross several, make a column that joins their labels.")
        if column.values is None:
            names, apart = source.spelled([column.label]), []
        else:  # a piece is read by its columns, so the values need one beside them
            names, apart = [self.inputs.columns[0]], [("by", column.values)]
        inputs = Inputs(source.table(names, apart), names, names, False, self.inputs.runner)
        title = by if isinstance(by, str | int) else getattr(by, "name", None) or "segment"
        return Segmentation(title, inputs, len(apart), explained, self._executor)

    def background(self, rows: Any, weights: Any, model: Model) -> tuple[Table, Layout, Executor]:
        """Another table of the same features."""
        names = None if self.inputs.bare_array else self.inputs.columns[: len(model.features)]
        executor = choose_executor(rows, None, "cpu") if isinstance(self._executor, Threads) else self._executor
        try:
            other = Binding(Signature(names, len(model.features)), rows, executor, background_weight=weights)
            layout = Layout(other.inputs.columns, model.features, weights=other._given_as("background_weight", least=0))
            other.inputs.first_batch(layout)
        except InputError as error:
            raise InputError(f"In the background: {error}") from None
        return executor.prepare(other.inputs.table), layout, executor

    def target_labels(self, first_only: bool) -> list[Any]:
        """The distinct values in y's first column."""
        return sum(self.inputs.labels([place for place, _ in self._given_as("y")[:1]], first_only), [])

    def lay_out(self, model: Model, class_names: Any) -> tuple[Layout, list[str], list[str]]:
        """The layout, the names of the outputs, and those of the classes."""
        task, outputs = model.task, model.outputs
        levels = None
        names: list[str] = []
        if task.classes:
            levels, names = self._classes(task.classes, class_names)
        elif class_names is not None:
            raise InputError("class_names is for classifiers, and this model is a regressor.")
        targets, weights, offsets = (
            self._given_as("y", levels=levels, role="target"),
            self._given_as("sample_weight", least=0),
            self._given_as("offset"),
        )
        _check_count("y", targets, {"multiclass": [1], "regression": [outputs, 1]}.get(task.kind, [outputs]), "target")
        _check_count("sample_weight", weights, [1], "weight")
        _check_count("offset", offsets, [outputs], "output")
        if offsets and not model.takes_offset:
            raise InputError("offset is for boosted trees, to whose raw output it is added. This model takes none.")
        classes = names
        if task.kind in ("regression", "multilabel"):
            names = [str(feature.name) for _, feature in targets if feature.name != "y"]
            if len(names) != outputs:
                names = ["prediction"] if outputs == 1 else [f"output {k}" for k in range(outputs)]
        kept = [(place, feature.name) for place, feature in self._given_as("keep")]
        layout = Layout(self.inputs.columns, model.features, targets, weights, offsets, kept)
        self.inputs.first_batch(layout)  # so that a wrong column is refused now, and not after a long pass
        return layout, names[-outputs:], classes

    def _classes(self, classes: tuple[Any, ...], given: Any) -> tuple[tuple[Any, ...], list[str]]:
        """The labels that y uses for the model's classes, and their names."""
        levels = names = classes
        if given is not None:
            names = tuple(given.tolist() if hasattr(given, "tolist") else [given] if isinstance(given, str) else given)
            if len(set(names)) != len(classes) or len(names) != len(classes):
                raise InputError(f"class_names must name the model's {len(classes)} classes, not {listed(names)}.")
        if classes != tuple(range(len(classes))):
            theirs, own = list(map(plain, names)), list(map(plain, classes))
            if set(theirs) == set(own) and theirs != own:
                raise InputError(
                    f"The model has labels of its own, in the order {listed(classes)}. Leave out class_names."
                )
        elif not any(map(is_text, self.target_labels(first_only=True))):
            levels = classes if any(map(is_text, names)) else names
        elif given is not None:
            levels = names
        else:
            levels = names = tuple(sorted(self.target_labels(first_only=False), key=str))
            if len(names) != len(classes):
                raise InputError(
                    f"y has the {len(names)} labels {listed(names)}, and the model has {len(classes)} classes, "
                    "known only by their codes. Mend the labels, or give them in the order of the codes with "
                    "class_names or --class-names."
                )
        return levels, [str(name) for name in names]


def _check_count(argument: str, columns: Sequence[Any], allowed: list[int], what: str) -> None:
    if columns and len(columns) not in allowed:
        plural = "s" * (allowed[0] > 1)
        raise InputError(f"{argument} has {len(columns)} columns, but the model has {allowed[0]} {what}{plural}.")


def _feature_columns(signature: Signature, source: Source, taken: list[Hashable]) -> list[Hashable]:
    count = len(signature.names) if signature.names else signature.features
    if (count or len(source.names)) > MOST_FEATURES:
        raise InputError(f"There are {count or len(source.names):,} features, and the limit is {MOST_FEATURES:,}.")
    if signature.names and not source.bare_array:
        return source.spelled(signature.names)
    columns = [name for name in source.names if name not in taken]
    if not columns:
        raise InputError(f"{source.title} has no columns for the model.")
    if count is not None and len(columns) != count:
        whose = "An array" if source.bare_array else "The model"
        raise InputError(
            f"The model has {count} features, and X has {len(columns)} columns: {listed(columns, 30)}. "
            f"{whose} has no names to match, so give exactly the model's columns, in its order."
        )
    return columns


def _shown(signature: Signature, columns: list[Hashable]) -> list[Hashable]:
    """The model's names, but the table's where a library has only made them text, or filled their spaces."""
    names = zip(signature.names or columns, columns, strict=True)
    return [column if str(column).replace(" ", "_") == name else name for name, column in names]
