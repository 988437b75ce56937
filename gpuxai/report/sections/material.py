"""What the sections are written from, and the blocks that they share."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuxai.methods.picking import strongest
from gpuxai.report.evidence import Evidence
from gpuxai.report.findings import Finding
from gpuxai.report.markup import Html, joined, notice, tag
from gpuxai.report.tables import Tables, table_path

# These, and the like in each section, bound the page's size. The evidence of a finding is drawn even beyond them.
MOST_OUTPUTS, MOST_TABLE_ROWS = 60, 200
PARTS = {
    "impurity": "MDI",
    "permutation": "Permutation importance",
    "group_permutation": "Permutation importance of groups",
    "shap": "SHAP",
    "group_shap": "SHAP of groups",
    "dependence": "PDP and ICE",
    "ale": "ALE",
    "interactions": "The analysis of SHAP interactions",
    "pair_dependence": "The 2-way PDP",
    "h_statistic": "H²",
    "segments": "The comparison of segments",
    "segment_shap": "SHAP by segment",
    "segment_permutation": "Permutation importance by segment",
    "segment_dependence": "The PDP by segment",
}


@dataclass(frozen=True)
class Material:
    """Features and outputs go by position here, and in every anchor, so that no name is ever part of an address."""

    evidence: Evidence
    tables: Tables
    versions: dict[str, str]

    @cached_property
    def ranked(self) -> list[int]:
        """The features, the greatest mean |SHAP| first."""
        return strongest(self.evidence.mean_abs_shap.sum(axis=1)).tolist()

    @cached_property
    def outputs(self) -> list[int]:
        """Those that the reader can switch to."""
        varied = strongest(self.evidence.mean_abs_shap.sum(axis=0), MOST_OUTPUTS).tolist()
        return sorted({*varied, *self._outputs_of(self.evidence.findings)})

    @property
    def output_kind(self) -> str:
        return "class" if self.evidence.study.class_names else "output"

    def name(self, feature: int) -> Hashable:
        return self.evidence.study.feature_names[feature]

    def output_name(self, output: int) -> str:
        return self.evidence.study.output_names[output]

    def features_of(self, finding: Finding) -> list[int]:
        return sorted(map(self.evidence.study.feature_index, finding.features))

    def _outputs_of(self, findings: Iterable[Finding]) -> list[int]:
        return [self.evidence.study.output_names.index(own.output) for own in findings if own.output is not None]

    def findings_in(self, section: str) -> dict[tuple[int, ...], list[Finding]]:
        """By their features."""
        found: dict[tuple[int, ...], list[Finding]] = {}
        for own in self.evidence.findings:
            if own.section == section:
                found.setdefault(tuple(self.features_of(own)), []).append(own)
        return found

    def strongest_outputs(self, features: Sequence[int], most: int) -> list[int]:
        """Those that these features move most."""
        strengths = self.evidence.mean_abs_shap[np.ix_(features, self.outputs)].sum(axis=0)
        return [self.outputs[at] for at in strongest(strengths, most)]

    def evidence_anchor(self, finding: Finding) -> str:
        own = anchor(finding.section, *self.features_of(finding))
        if finding.kind == "correlated":
            return "groups"
        if finding.section == "importance":
            return own if len(finding.features) == 1 else "importance-table"
        return "-for-".join([own, *map(str, self._outputs_of([finding]))])

    def views(
        self,
        place: str,
        blocks: Callable[[int], Iterable[object]],
        outputs: Iterable[int] | None = None,
        findings: Sequence[Finding] = (),
    ) -> Html:
        """The blocks of each output, under the findings that they bear out. The screen shows one output at a time."""
        drawn = sorted({*(self.outputs if outputs is None else outputs), *self._outputs_of(findings)})
        several, views = len(self.evidence.study.output_names) > 1, []
        for at in drawn:
            name = self.output_name(at)
            heading = tag("h4", f"{self.output_kind.capitalize()}: {name}") if several else ""
            quoted = (quote(own) for own in findings if own.output in (name, None))
            marks = {"id": f"{place}-for-{at}", "data_output": at if several else None}
            views.append(tag("div", heading, *quoted, *blocks(at), class_="view", **marks))
        if others := [str(at) for at in self.outputs if at not in drawn]:
            links = [part for at in drawn for part in (tag("a", self.output_name(at), href=f"#{place}-for-{at}"), ", ")]
            text = "This is drawn only for ", *links[:-1], ". The tables hold all."
            views.append(notice(*text, class_="notice control", data_output=" ".join(others)))
        return joined(views)

    def files(self, *names: str) -> Html:
        return tag("span", ", ".join(table_path(name) for name in names if name in self.tables), class_="files")

    def caption(self, title: str, text: str, *names: str) -> Html:
        return joined([tag("b", f"{title}. "), text, " ", self.files(*names)])

    def left_out(self, *parts: str) -> Html:
        """A single scorer is left out as "<part> by <scorer>"."""
        reasons = [(*name.partition(" by "), why) for name, why in self.evidence.left_out.items()]
        return joined(
            notice(f"{part_title(part)}{by}{scorer} is left out: {why}.")
            for part, by, scorer, why in reasons
            if part in parts
        )


class Section(NamedTuple):
    anchor: str
    title: str
    reading: str
    caution: str
    blocks: Callable[[Material], Iterator[Html]]
    wanted: Callable[[Material], bool] = lambda material: True


def anchor(section: str, *features: int) -> str:
    return "-".join([section, *map(str, features)])


def part_title(part: str) -> str:
    return PARTS.get(part, part.replace("_", " ").capitalize())


def extent(shown: int, total: int, what: str) -> str:
    return f" The page has {shown:,} of the {total:,} {what}, and the tables have all." * (shown < total)


def quote(finding: Finding) -> Html:
    return tag("p", finding.sentence, class_=f"found {finding.level}")
