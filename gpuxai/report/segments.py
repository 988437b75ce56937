"""The report's parts for each segment. A segment so small that its averages would describe a record is withheld."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

from gpuxai.data.batch import Batch
from gpuxai.errors import listed
from gpuxai.methods.result import About, Result
from gpuxai.methods.segments import Segments
from gpuxai.methods.study import Method, Study
from gpuxai.report.attempts import Attempt, LeftOut, Placeholder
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
class _Parts(Placeholder):
    found: dict[str, Any]


class Together(Method):
    """A segment's methods as one, so that its rows are picked from a batch once."""

    unit = engine = ""

    def __init__(self, plans: dict[str, Callable[[], Method]]) -> None:
        self._methods = {name: Attempt(plan) for name, plan in plans.items()}
        self.row_bytes = max((method.row_bytes for method in self._methods.values()), default=0)
        self.attachments = [own for method in self._methods.values() for own in method.attachments]

    def step(self, batch: Batch) -> dict[str, Any]:
        return {name: method.step(batch) for name, method in self._methods.items()}

    def merge(self, first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
        return {name: method.merge(first[name], second[name]) for name, method in self._methods.items()}

    def finish(self, state: dict[str, Any], about: About, study: Study) -> Result:
        found = {
            name: study.finished(method, state[name], frozenset([about["device"]]))
            for name, method in self._methods.items()
        }
        return _Parts(found=found, **about)


def shown_segments(segments: Segments[Any], whole: Performance) -> tuple[SegmentEvidence | None, dict[str, str]]:
    """None if all are withheld. Also what is left out, with the reasons."""
    performance = {label: parts.found.get("performance") for label, parts in segments.items()}
    shown = {
        label: own
        for label, own in performance.items()
        if isinstance(own, Performance) and own.counted_rows >= LEAST_ROWS
    }
    # The whole less the segments shown gives the averages of those withheld, so they too need enough rows.
    if shown and 0 < whole.counted_rows - sum(own.counted_rows for own in shown.values()) < LEAST_ROWS:
        del shown[min(shown, key=lambda label: shown[label].counted_rows)]
    if not shown:
        return None, {"segments": f"the averages of fewer than {LEAST_ROWS} rows could describe a record"}
    left_out = {}

    def part(name: str) -> Any:
        found = {label: segments[label].found[name] for label in shown if name in segments[label].found}
        items = {label: own for label, own in found.items() if not isinstance(own, LeftOut)}
        if lacking := [label for label in found if label not in items]:
            left_out[f"segment_{name}"] = f"for {listed(lacking)}, " * bool(items) + found[lacking[0]].reason
        if not items:
            return None
        first, rows = next(iter(items.values())), sum(own.n_rows for own in items.values())
        return replace(segments, _items=items, unit=first.unit, engine=first.engine, n_rows=rows)

    evidence = SegmentEvidence(
        by=segments.by,
        performance=shown,
        shap=part("shap"),
        permutation=part("permutation"),
        dependence=part("dependence"),
        withheld=len(segments) - len(shown),
        withheld_rows=segments.n_rows - sum(own.n_rows for own in shown.values()),
    )
    return evidence, left_out
