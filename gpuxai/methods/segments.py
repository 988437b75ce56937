"""A method for each segment of the rows, such as a product or a month, from one read of them all.

Each segment is explained as if it were the whole table, so its shuffles stay inside it. Only grids
and edges are those of all the rows, so that curves can be laid side by side.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from gpuxai.data.batch import Batch
from gpuxai.data.segmentation import Segmentation
from gpuxai.errors import InputError
from gpuxai.execution.reduction import Reduction
from gpuxai.methods.census import Census
from gpuxai.methods.result import About, Item, Result, Results, renamed
from gpuxai.methods.study import Method, Study

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Segments(Results[Item]):
    """A mapping from each segment's label to its result. Rows without a label are under None."""

    by: Hashable

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frames = [item.to_frame() for item in self.values()]
        frame = pd.concat(frames, ignore_index=True)
        frame.insert(0, "segment", [label for label, own in zip(self, frames, strict=True) for _ in range(len(own))])
        return frame

    def plot(self, *, ax: Any = None, output: Hashable | None = None, max_features: int = 12) -> Any:
        """The segments side by side: their importances in one axes, or their curves in a panel for each feature."""
        from gpuxai.plots import axes, segments

        if isinstance(next(iter(self.values())), Results):
            return axes.draw_all(segments.curves(self, output, max_features), ax)
        return axes.draw(segments.importances(self, output, max_features), ax)


class EachSegment(Reduction):
    def __init__(self, segmentation: Segmentation, reductions: list[Any]) -> None:
        self.segmentation, self.reductions = segmentation, reductions
        self.row_bytes, self.light = max(reduction.row_bytes for reduction in reductions), reductions[0].light
        self.attachments = [segmentation, *(own for reduction in reductions for own in reduction.attachments)]

    def step(self, batch: Batch) -> dict[int, Any]:
        return {at: self.reductions[at].step(own) for at, own in self.segmentation.split(batch)}

    def merge(self, first: dict[int, Any], second: dict[int, Any]) -> dict[int, Any]:
        return (
            first
            | second
            | {at: self.reductions[at].merge(first[at], second[at]) for at in first.keys() & second.keys()}
        )


class BySegment(EachSegment, Method):
    """With `own_census`, each segment's method is planned from that segment's counts."""

    def __init__(
        self,
        study: Study,
        census: Census,
        segmentation: Segmentation,
        plan: Callable[[Study, Census], Method],
        own_census: bool = False,
    ) -> None:
        studies = [replace(study, table=own) for own in segmentation.tables]
        censuses = [census] * len(studies)
        if own_census:
            totals = study.run(EachSegment(segmentation, [census.totaller()] * len(studies))).states[0]
            censuses = [Census(own, totals[at]) for at, own in enumerate(studies)]
        super().__init__(
            segmentation,
            [self._named(segmentation, at, plan, *pair) for at, pair in enumerate(zip(studies, censuses, strict=True))],
        )
        self.unit, self.engine = self.reductions[0].unit, self.reductions[0].engine

    @staticmethod
    def _named(segmentation: Segmentation, at: int, work: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return work(*arguments)
        except InputError as error:
            rows = segmentation.tables[at].rows
            raise InputError(
                f"In the segment {segmentation.labels[at]!r}, of {rows:,} row{'s' * (rows > 1)}: {error}"
            ) from None

    def finish(self, state: dict[int, Any], about: About, study: Study) -> Any:
        studies = [replace(study, table=own) for own in self.segmentation.tables]
        results = [
            self._named(self.segmentation, at, method.finish, state[at], renamed(about, n_rows=own.table.rows), own)
            for at, (own, method) in enumerate(zip(studies, self.reductions, strict=True))
        ]

        def together(items: list[Result]) -> Segments[Any]:
            shared: Any = {name: getattr(items[0], name) for name in About.__annotations__}
            labelled = dict(zip(self.segmentation.labels, items, strict=True))
            return Segments(by=self.segmentation.name, _items=labelled, **renamed(shared, n_rows=study.table.rows))

        if isinstance(results[0], dict):
            return {name: together([result[name] for result in results]) for name in results[0]}
        return together(results)
