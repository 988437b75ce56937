"""The rules that turn evidence into findings. docs/findings.md gives each one's threshold, and the reason for it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from gpuxai.report.evidence import Evidence
from gpuxai.report.findings import KINDS, Finding
from gpuxai.report.rules import importance
from gpuxai.report.rules.wording import Unchecked

RULES: dict[str, Callable[[Evidence], Iterator[Finding]]] = {
    "drivers": importance.drivers,
}


def with_findings(evidence: Evidence) -> Evidence:
    findings: list[Finding] = []
    unchecked = {}
    for kind in filter(RULES.get, KINDS):
        try:
            findings += RULES[kind](evidence)
        except Unchecked as reason:
            unchecked[kind] = str(reason)
    return replace(evidence, findings=findings, unchecked=unchecked)
