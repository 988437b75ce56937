"""What every result has in common."""

import html
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, Self, TypedDict, TypeVar, cast

import numpy as np

from gpuxai.errors import InputError, listed

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS, SHOWN_COLUMNS = 30, 30


class About(TypedDict):
    feature_names: list[Hashable]
    output_names: list[str]
    unit: str
    n_rows: int
    device: str
    engine: str


def renamed(about: About, **changes: Any) -> About:
    return cast(About, {**about, **changes})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    """Immutable, and holds no model and no table, so it can be pickled and plotted anywhere."""

    feature_names: list[Hashable]
    output_names: list[str]
    unit: str
    n_rows: int
    device: str
    """"cpu", "cuda", or "cpu+cuda" on a mixed cluster."""
    engine: str
    """What made the numbers: "gpuxai" for its tree kernels, "predict" for calls of the model's own predict, or
    "xgboost" or "catboost" for that library's own SHAP.
    """

    def __post_init__(self) -> None:
        for value in self.__dict__.values():
            _freeze(value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame":
        """The numbers as a tidy table."""

    @abstractmethod
    def plot(self, *args: Any, **options: Any) -> Any:
        """Draws with Matplotlib, and returns the axes."""

    def __repr__(self) -> str:
        common = set(About.__annotations__)
        own = [(field.name, getattr(self, field.name)) for field in fields(self) if field.name not in common]
        arrays = "".join(f"{name}{value.shape}, " for name, value in own if isinstance(value, np.ndarray))
        return f"<{type(self).__name__}: {arrays}{self.unit}, {self.n_rows:,} rows, {self.engine} on {self.device}>"

    def _repr_html_(self) -> str:
        """For a notebook. The classes keep MathJax from reading a name between dollar signs."""
        frame = self._beginning(SHOWN_ROWS + 1).to_frame()
        rest = f". The first {SHOWN_ROWS} rows of to_frame()" * (len(frame) > SHOWN_ROWS)
        about = f"{type(self).__name__}: {self.unit}, {self.n_rows:,} rows, {self.engine} on {self.device}{rest}."
        table = frame.head(SHOWN_ROWS).to_html(index=any(frame.index.names), max_cols=SHOWN_COLUMNS, border=0)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(about)}</p>{table}</div>'

    def _beginning(self, count: int) -> Self:
        """Enough of a large result for the first `count` rows of its table."""
        return self

    def feature_index(self, feature: Hashable) -> int:
        return index_of(feature, self.feature_names, "feature")

    def output_index(self, output: Hashable | None) -> int:
        """By name or position. The last output, if none is given."""
        if output is None:
            return len(self.output_names) - 1
        return index_of(str(output) if str(output) in self.output_names else output, self.output_names, "output")


def _freeze(value: Any) -> None:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _freeze(item)


def index_of(key: Hashable, names: list[Any], what: str) -> int:
    """By name, or else by position."""
    if isinstance(key, Hashable) and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < len(names):
        return int(key)
    raise InputError(f"There is no {what} {key!r}. The {what}s are {listed(names, 30)}.")


def tidy(axes: dict[str, Any], **columns: Any) -> "pd.DataFrame":
    """A row for each combination of the axes' labels, with arrays that broadcast to the axes' shape."""
    import pandas as pd

    shape = tuple(len(labels) for labels in axes.values())
    places = np.indices(shape).reshape(len(shape), -1)
    labels = {
        name: pd.Index(values, tupleize_cols=False).take(at)
        for (name, values), at in zip(axes.items(), places, strict=True)
    }
    return pd.DataFrame(labels | {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()})


def drop_single_output(array: np.ndarray) -> np.ndarray:
    """As in shap, a model with one output has no axis for it."""
    return array[..., 0] if array.shape[-1] == 1 else array


Item = TypeVar("Item", bound=Result)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Results(Result, Mapping[Hashable, Item], Generic[Item]):
    _items: dict[Hashable, Item]

    def __getitem__(self, key: Hashable) -> Item:
        return self._items[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def _beginning(self, count: int) -> Self:
        return replace(self, _items={key: item._beginning(count) for key, item in islice(self.items(), count)})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effects(Results[Item]):
    """A mapping from each feature, or tuple of features, to its curve."""

    def __getitem__(self, key: Hashable) -> Item:
        if key not in self._items:
            try:
                names = tuple(
                    self.feature_names[self.feature_index(k)] for k in (key if isinstance(key, tuple) else [key])
                )
            except InputError:
                raise KeyError(key) from None
            key = names if len(names) > 1 else names[0]
        return self._items[key]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frames = [item.to_frame() for item in self.values()]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def plot(self, *, ax: Any = None, **options: Any) -> Any:
        """A panel for each item. `ax` is an array of axes, and the options go to each item's `plot`."""
        from gpuxai.plots.axes import panel_axes

        axes = panel_axes(ax, len(self))
        for item, own in zip(self.values(), axes, strict=True):
            item.plot(ax=own, **options)
        return axes
