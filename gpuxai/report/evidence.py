"""The results that a report is made from."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuxai.methods.ale import LocalEffects
from gpuxai.methods.dependence import IndividualCurves, PartialDependence
from gpuxai.methods.friedman import HStatistic
from gpuxai.methods.impurity import ImpurityImportance
from gpuxai.methods.interactions import InteractionSummary
from gpuxai.methods.monotonicity import Monotonicity
from gpuxai.methods.permutation import PermutationImportance
from gpuxai.methods.result import Effects, Result
from gpuxai.methods.shap import ShapSummary
from gpuxai.methods.study import Study
from gpuxai.report.findings import Finding
from gpuxai.report.hashes import Hashes
from gpuxai.report.performance import Performance
from gpuxai.report.request import Request
from gpuxai.report.segments import SegmentEvidence

PAIRS = 3
"""How many of the strongest pairs a report looks at."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that the page and the tables are made from. A part that was left out, or not asked for, is None."""

    study: Study
    request: Request
    hashes: Hashes
    settings: dict[str, Any]
    seconds: dict[str, float]
    left_out: dict[str, str]
    """Each part that could not apply, with the reason. A single scorer is under "permutation by <name>"."""
    missing: np.ndarray
    """(F,): the rows without a value."""
    special: list[dict[Any, int]]
    """For each feature, the rows with each of its special values."""
    performance: Performance
    impurity: ImpurityImportance | None = None
    permutation: PermutationImportance | None = None
    """By the first scorer."""
    permutations: dict[str, PermutationImportance] = field(default_factory=dict)
    """By every scorer, with the one that the findings go by."""
    shap: ShapSummary
    dependence: Effects[IndividualCurves]
    ale: Effects[LocalEffects]
    groups: dict[Hashable, list[Hashable]]
    association: dict[Hashable, float]
    """For each group, the mean association of its features, from 0 to 1."""
    ungrouped: list[list[int]]
    """The features that "auto" would group, where the groups that were asked for do not."""
    group_shap: ShapSummary | None = None
    """The groups, and then each feature that is in none."""
    group_permutation: PermutationImportance | None = None
    """The groups alone."""
    group_permutations: dict[str, PermutationImportance] = field(default_factory=dict)
    interactions: InteractionSummary | None = None
    pair_dependence: Effects[PartialDependence] | None = None
    h_statistic: HStatistic | None = None
    monotonicity: Effects[Monotonicity] | None = None
    segments: SegmentEvidence | None = None
    findings: list[Finding] = field(default_factory=list)
    unchecked: dict[str, str] = field(default_factory=dict)
    """The kinds of finding that could not be looked for, with the reason."""

    @property
    def parts(self) -> dict[str, Result]:
        """The results that were computed from rows. MDI is read from the model."""
        segments = vars(self.segments) if self.segments else {}
        found = vars(self) | {f"segment_{name}": own for name, own in segments.items()}
        return {name: own for name, own in found.items() if isinstance(own, Result) and own is not self.impurity}

    @property
    def mean_abs_shap(self) -> np.ndarray:
        """(F, K)"""
        return self.shap.mean_abs.reshape(len(self.missing), -1)
