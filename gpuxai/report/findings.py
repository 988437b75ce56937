"""What a finding is, and the kinds that there are. The command's help reads this, so it imports nothing heavy."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple


class Kind(NamedTuple):
    level: Literal["alarm", "note"]
    title: str
    section: str
    """The anchor of the page's section that holds the evidence."""
    measure: str
    """What a finding's `value` is."""
    needs: str | None = None
    """The command's option without which it cannot be looked for."""


KINDS = {
    "leak": Kind("alarm", "A possible leak", "importance", "share of permutation importance", "target"),
    "monotonicity": Kind(
        "alarm", "Against the expected direction", "monotonicity", "share of rows with a break", "direction"
    ),
    "mdi": Kind("alarm", "Used in training, but no help on these rows", "importance", "share of MDI", "target"),
    "drivers": Kind("note", "What drives the model", "importance", "share of mean |SHAP|"),
    "ignored": Kind("note", "Features that it ignores", "importance", "share of mean |SHAP|"),
    "correlated": Kind(
        "note", "Features that hide each other", "importance", "permutation importance of the group", "target"
    ),
    "jump": Kind("note", "Where the prediction jumps", "features", "step of the PDP"),
    "reversal": Kind("note", "Effects that change direction", "features", "lesser of the PDP's rise and fall"),
    "wiggle": Kind(
        "note", "Small breaks of the expected direction", "monotonicity", "share of rows with a break", "direction"
    ),
    "pdp-ale": Kind("note", "Where PDP and ALE disagree", "features", "widest gap between the centred curves"),
    "interaction": Kind("note", "The strongest interactions", "interactions", "H²"),
}
"""In the order in which findings are listed."""


@dataclass(frozen=True)
class Finding:
    """Its evidence is in `section`: of its one feature for a curve, and of its pair for an interaction."""

    kind: str
    sentence: str
    value: float
    features: tuple[Hashable, ...]
    output: str | None = None
    """The class or target, or None if it is about all."""

    @property
    def level(self) -> str:
        return KINDS[self.kind].level

    @property
    def section(self) -> str:
        return KINDS[self.kind].section


class Unchecked(Exception):
    """A rule lacks the evidence that it needs. The message is the reason."""


def largest_first(sized: list[tuple[float, Finding]]) -> Iterator[Finding]:
    return (finding for _, finding in sorted(sized, key=lambda pair: -pair[0]))
