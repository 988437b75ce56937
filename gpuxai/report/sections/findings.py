"""The findings, alarms first, each with a link to its evidence."""

from collections.abc import Iterator

from gpuxai.plots.text import counted
from gpuxai.report.findings import KINDS, Finding
from gpuxai.report.markup import Html, notice, tag
from gpuxai.report.sections.material import Material, Section


def _blocks(material: Material) -> Iterator[Html]:
    findings = material.evidence.findings
    alarms = sum(own.level == "alarm" for own in findings)
    verdict = f"{_counted(alarms, 'alarm').capitalize()} and {_counted(len(findings) - alarms, 'note')}. "
    yield tag("p", verdict, material.files("findings"), class_="verdict")
    for name, kind in KINDS.items():
        if items := [_item(material, own) for own in findings if own.kind == name]:
            badge = tag("span", "Alarm ", class_="badge") if kind.level == "alarm" else ""
            yield tag("div", tag("h3", badge, kind.title), tag("ul", *items), class_=f"findings {kind.level}")
    reasons: dict[str, list[str]] = {}
    for name, why in material.evidence.unchecked.items():
        reasons.setdefault(why, []).append(f"“{KINDS[name].title}”")
    for why, titles in reasons.items():
        yield notice(tag("b", "Not checked: "), f"{', '.join(titles)}. Reason: {why}.")


def _counted(count: int, what: str) -> str:
    return counted(count, what) if count else f"no {what}s"


def _item(material: Material, finding: Finding) -> Html:
    return tag("li", finding.sentence, " ", tag("a", "See the evidence", href=f"#{material.evidence_anchor(finding)}"))


SECTION = Section(
    "findings",
    "Findings",
    "Fixed rules write these from the results below: an alarm needs an answer before the model is used, and a note "
    "describes it.",
    "No alarm does not mean a sound model, since the rules see only these rows and know nothing of fairness, of "
    "cause and effect, or of what the columns mean.",
    _blocks,
)
