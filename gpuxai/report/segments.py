"""The report's parts for each segment. A segment so small that its averages would describe a record is withheld."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

from gpuxai.data.batch import Batch
from gpuxai.methods.result import About, Result
from gpuxai.methods.segments import Segments
from gpuxai.methods.study import Method, Study
from gpuxai.report.attempts import Attempt, LeftOut
from gpuxai.report.performance import Performance

LEAST_ROWS = 20


@dataclass(frozen=True, kw_only=True)
class SegmentEvidence:
    """Of the segments that are shown. A part lacks those for which it is undefined, and is None if that is all."""

    by: Hashable
    performance: dict[Hashable, Performance]
    shap: Segments[Any] | None
    permutation: Segments[Any] | None
    dependence: Segments[Any] | None
    withheld: int
    withheld_rows: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Parts(LeftOut):
    found: dict[str, Any]


class Together(Method):
    """A segment's methods as one, so that its rows are picked from a batch once."""

    unit = engine = ""

    def __init__(self, plans: dict[str, Callable[[], Method]]) -> None:
        self._methods = {name: Attempt(plan) for name, plan in plans.items()}
        self.row_bytes = max((method.row_bytes for method in self._methods.values()), default=0)

    def step(self, batch: Batch) -> dict[str, Any]:
        return {name: method.step(batch) for name, method in self._methods.items()}

    def merge(self, first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        return {name: method.merge(first[name], second[name]) for name, method in self._methods.items()}

    def finish(self, state: dict[str, Any], about: About, study: Study) -> Result:
        found = {
            name: study.finished(method, state[name], frozenset([about["device"]]))
            for name, method in self._methods.items()
        }
        usable = {name: own for name, own in found.items() if not isinstance(own, LeftOut)}
        return _Parts(found=usable, reason="it only holds others", **about)


def shown_segments(segments: Segments[Any]) -> SegmentEvidence | None:
    """None if all are withheld. Rows count if they have weight."""
    counts = {
        label: parts.found["performance"].counted_rows if "performance" in parts.found else 0
        for label, parts in segments.items()
    }
    withheld = [label for label in counts if counts[label] < LEAST_ROWS]
    # The whole less the segments shown gives the averages of those withheld, so they too need enough rows.
    hidden = sum(counts[label] or (segments[label].n_rows < LEAST_ROWS) * segments[label].n_rows for label in withheld)
    shown = [label for label in counts if label not in withheld]
    if shown and 0 < hidden < LEAST_ROWS:
        shown.remove(min(shown, key=counts.__getitem__))
    if not shown:
        return None

    def part(name: str) -> Any:
        items = {label: segments[label].found[name] for label in shown if name in segments[label].found}
        if not items:
            return None
        first = next(iter(items.values()))
        rows = sum(item.n_rows for item in items.values())
        return replace(segments, _items=items, unit=first.unit, engine=first.engine, n_rows=rows)

    return SegmentEvidence(
        by=segments.by,
        performance={label: segments[label].found["performance"] for label in shown},
        shap=part("shap"),
        permutation=part("permutation"),
        dependence=part("dependence"),
        withheld=len(segments) - len(shown),
        withheld_rows=segments.n_rows - sum(segments[label].n_rows for label in shown),
    )
