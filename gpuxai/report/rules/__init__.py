"""The rules that turn evidence into findings. docs/findings.md gives each one's threshold, and the reason for it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from gpuxai.report.evidence import Evidence
from gpuxai.report.findings import KINDS, Finding, Unchecked
from gpuxai.report.rules import curves, importance, pairs

RULES: dict[str, Callable[[Evidence], Iterator[Finding]]] = {
    "leak": importance.leak,
    "monotonicity": partial(curves.broken_directions, kind="monotonicity"),
    "mdi": importance.mdi,
    "drivers": importance.drivers,
    "ignored": importance.ignored,
    "correlated": importance.correlated,
    "jump": curves.jump,
    "reversal": curves.reversal,
    "wiggle": partial(curves.broken_directions, kind="wiggle"),
    "pdp-ale": curves.pdp_against_ale,
    "interaction": pairs.interaction,
}


def with_findings(evidence: Evidence) -> Evidence:
    findings: list[Finding] = []
    unchecked = {}
    for kind in KINDS:
        try:
            # What a rule yields before it raises Unchecked is kept.
            findings += RULES[kind](evidence)
        except Unchecked as reason:
            unchecked[kind] = str(reason)
    return replace(evidence, findings=findings, unchecked=unchecked)
