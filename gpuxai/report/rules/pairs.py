"""Findings about pairs of features."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from gpuxai.methods.ratios import ratio
from gpuxai.report.evidence import PAIRS, Evidence
from gpuxai.report.findings import Finding, Unchecked, largest_first
from gpuxai.report.rules.wording import names, percent, subject

LEAST_H_SQUARED, LEAST_PAIR_SHARE = 0.05, 0.1


def interaction(evidence: Evidence) -> Iterator[Finding]:
    if "h_statistic" in evidence.left_out:
        raise Unchecked(evidence.left_out["h_statistic"])
    if (friedman := evidence.h_statistic) is None:
        return
    effects, found = evidence.mean_abs_shap, []
    whole = effects.sum(axis=0)
    for pair, strengths in zip(friedman.pairs, friedman.pairwise, strict=True):
        # H² is a ratio, so it can be large for features, or a class, that hardly move.
        moved = effects[list(map(evidence.study.feature_index, pair))].sum(axis=0)
        shares = ratio(moved, whole.max() if evidence.study.model.task.kind == "multiclass" else whole)
        strengths = np.minimum(strengths, 1) * (shares >= LEAST_PAIR_SHARE) * (strengths >= LEAST_H_SQUARED)
        sizes = np.sqrt(strengths) * shares
        if sizes[output := int(sizes.argmax())]:
            about = f" on {subject(evidence, output)}" * (len(sizes) > 1)
            sentence = (
                f"{names(pair)} interact: the effect of each depends on the other. {percent(strengths[output])} of "
                f"the variance of their joint effect{about} is not the sum of their separate effects (H²)."
            )
            finding = Finding("interaction", sentence, float(strengths[output]), pair, friedman.output_names[output])
            found.append((sizes[output], finding))
    yield from islice(largest_first(found), PAIRS)
