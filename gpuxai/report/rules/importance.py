"""Findings from the measures of importance."""

from collections.abc import Iterator

import numpy as np

from gpuxai.methods.ratios import ratio
from gpuxai.report.evidence import Evidence
from gpuxai.report.findings import Finding
from gpuxai.report.rules.wording import name, percent, series

MOST_DRIVERS, DRIVERS_SHARE = 5, 0.7


def _shap_shares(evidence: Evidence) -> np.ndarray:
    totals = evidence.mean_abs_shap.sum(axis=1)
    return ratio(totals, totals.sum())


def drivers(evidence: Evidence) -> Iterator[Finding]:
    shares, features = _shap_shares(evidence), evidence.study.feature_names
    if not shares.any():
        return
    order = np.argsort(-shares, kind="stable")
    top = order[: min(np.searchsorted(shares[order].cumsum(), DRIVERS_SHARE) + 1, MOST_DRIVERS)]
    each = series([f"{name(features[at])} ({percent(shares[at])})" for at in top])
    together = f" Together they make up {percent(shares[top].sum())}." * (len(top) > 1)
    sentence = f"By share of mean |SHAP|, the model is driven most by {each}.{together}"
    yield Finding("drivers", sentence, float(shares[top].sum()), tuple(features[at] for at in top))
