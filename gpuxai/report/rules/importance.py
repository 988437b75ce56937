"""Findings from the measures of importance."""

from collections.abc import Hashable, Iterator

import numpy as np

from gpuxai.methods.permutation import PermutationImportance
from gpuxai.methods.picking import strongest
from gpuxai.methods.ratios import ratio
from gpuxai.report.evidence import Evidence
from gpuxai.report.findings import Finding, Unchecked
from gpuxai.report.request import fair_scorer
from gpuxai.report.rules.wording import name, names, number, percent, series

MOST_DRIVERS, DRIVERS_SHARE = 5, 0.7
ROUNDING, SLIGHT, SLIGHT_OF_EVEN = 1e-9, 0.01, 0.1
"""An even share is 1 / features."""
MDI_OF_EVEN, MDI_BOUNDS, NEGLIGIBLE = 0.75, (0.05, 0.1), 0.01
HIDING, GROUP_SHARE, LEAST_ASSOCIATION = 1.25, 0.05, 0.5
LEAK_SHARE, LEAK_SHAP_SHARE, LEAK_SKILL, COPIES_ASSOCIATION = 0.9, 0.5, 0.5, 0.7
LEAST_ROWS = 50
SCORES = {"r2": "R²", "neg_brier_score": "Brier score", "accuracy": "accuracy"}


def _shap_shares(evidence: Evidence) -> np.ndarray:
    totals = evidence.mean_abs_shap.sum(axis=1)
    return ratio(totals, totals.sum())


def drivers(evidence: Evidence) -> Iterator[Finding]:
    shares, features = _shap_shares(evidence), evidence.study.feature_names
    if not shares.any():
        return
    order = strongest(shares)
    top = order[: min(np.searchsorted(shares[order].cumsum(), DRIVERS_SHARE) + 1, MOST_DRIVERS)]
    each = series([f"{name(features[at])} ({percent(shares[at])})" for at in top])
    together = f" Together they make up {percent(shares[top].sum())}." * (len(top) > 1)
    sentence = f"By share of mean |SHAP|, the model is driven most by {each}.{together}"
    yield Finding("drivers", sentence, float(shares[top].sum()), tuple(features[at] for at in top))


def ignored(evidence: Evidence) -> Iterator[Finding]:
    shares, features = _shap_shares(evidence), np.array(evidence.study.feature_names, object)
    if unused := tuple(features[shares < ROUNDING]):
        rows = f"the {evidence.shap.n_rows:,} rows explained"
        yield Finding("ignored", f"The model ignores {names(unused)}: SHAP is 0 on all of {rows}.", 0.0, unused)
    slight = (shares >= ROUNDING) & (shares < min(SLIGHT, SLIGHT_OF_EVEN / len(shares)))
    if barely := tuple(features[slight]):
        share, together = float(shares[slight].sum()), " together" * (len(barely) > 1)
        sentence = f"The model barely uses {names(barely)}: {percent(share)} of mean |SHAP|{together}."
        yield Finding("ignored", sentence, share, barely)


def mdi(evidence: Evidence) -> Iterator[Finding]:
    if evidence.impurity is None:
        raise Unchecked(evidence.left_out["impurity"])
    shuffled, rated = _fair_permutation(evidence), evidence.impurity.importances
    total, (low, high) = _total(shuffled), shuffled.interval.T
    no_help = (low <= NEGLIGIBLE * total) & (
        high <= np.maximum(rated * total / 2, NEGLIGIBLE * _constant_error(evidence))
    )
    for at in strongest(rated):
        if no_help[at] and rated[at] >= np.clip(MDI_OF_EVEN / len(rated), *MDI_BOUNDS):
            feature = shuffled.feature_names[at]
            yield Finding(
                "mdi",
                f"Training relied on {name(feature)}, which has {percent(rated[at])} of MDI, but it does not help on "
                f"these rows: its permutation importance is {_estimate(shuffled, at)}. It may be fitted noise.",
                float(rated[at]),
                (feature,),
            )


def correlated(evidence: Evidence) -> Iterator[Finding]:
    shuffled = _fair_permutation(evidence)
    if not (evidence.groups or isinstance(evidence.request.groups, str)):
        raise Unchecked("no groups were asked for")
    for at, group, members, joint in _groups(evidence):
        together, apart = joint.importances_mean[at], shuffled.importances_mean[members].clip(0).sum()
        matters = together >= GROUP_SHARE * max(_total(shuffled), together)
        hidden = together >= HIDING * apart and joint.interval[at, 0] > apart
        if matters and hidden and evidence.association[group] >= LEAST_ASSOCIATION:
            features = tuple(evidence.groups[group])
            yield Finding(
                "correlated",
                f"{names(features)} go together (association {evidence.association[group]:.2f}) and hide each other. "
                f"Shuffled as one, their permutation importance is {_estimate(joint, at)}. One at a time, it adds up "
                f"to only {number(apart)}.",
                float(together),
                features,
            )
    _refuse_ungrouped(evidence, evidence.ungrouped)


def leak(evidence: Evidence) -> Iterator[Finding]:
    shuffled, shares = _fair_permutation(evidence), _shap_shares(evidence)
    drops, skill = shuffled.importances_mean.clip(0), _skill(evidence)
    suspects = [([at], shuffled, at) for at in range(len(drops))]
    suspects += [
        (members, joint, at)
        for at, group, members, joint in _groups(evidence)
        if evidence.association[group] >= COPIES_ASSOCIATION
    ]
    for members, result, at in suspects:
        others, low = np.delete(drops, members).sum(), result.interval[at, 0]
        dominates = low > 0 and low / (low + others) >= LEAK_SHARE and shares[members].sum() > LEAK_SHAP_SHARE
        if dominates and skill >= LEAK_SKILL and len(members) < len(drops):
            features, drop = tuple(shuffled.feature_names[own] for own in members), result.importances_mean[at]
            share = float(drop / (drop + others))
            has, it_is = ("has", "it is") if len(members) == 1 else ("have", "they are")
            yield Finding(
                "leak",
                f"{names(features)} {has} {percent(share)} of all permutation importance, in a model that removes "
                f"{percent(skill)} of the error of a constant guess. Check that {it_is} known before the outcome is.",
                share,
                features,
            )
            return
    if skill >= LEAK_SKILL:
        _refuse_ungrouped(evidence, [own for own in evidence.ungrouped if shares[own].sum() > LEAK_SHAP_SHARE])


def _refuse_ungrouped(evidence: Evidence, sets: list[list[int]]) -> None:
    if sets:
        features = tuple(evidence.study.feature_names[at] for at in sets[0])
        raise Unchecked(f"{names(features)} go together, and were not explained as a group")


def _fair_permutation(evidence: Evidence) -> PermutationImportance:
    scorer = fair_scorer(evidence.study.model.task)
    if scorer not in evidence.permutations:
        raise Unchecked(evidence.left_out.get("permutation") or evidence.left_out[f"permutation by {scorer}"])
    if evidence.performance.counted_rows < LEAST_ROWS:
        raise Unchecked(f"the intervals of permutation importance need at least {LEAST_ROWS} rows")
    return evidence.permutations[scorer]


def _groups(evidence: Evidence) -> Iterator[tuple[int, Hashable, list[int], PermutationImportance]]:
    """Each group's place, its name, its features' places, and the groups' importances."""
    if not evidence.groups:
        return
    if (joint := evidence.group_permutations.get(_fair_permutation(evidence).scoring)) is None:
        raise Unchecked(evidence.left_out["group_permutation"])
    for at, (group, features) in enumerate(evidence.groups.items()):
        yield at, group, list(map(evidence.study.feature_index, features)), joint


def _total(shuffled: PermutationImportance) -> float:
    return float(shuffled.importances_mean.clip(0).sum())


def _constant_error(evidence: Evidence) -> float:
    """How far the best constant guess falls short of a perfect score."""
    scorer, shares = _fair_permutation(evidence).scoring, evidence.performance.class_shares
    if shares is None:
        return 1.0
    if scorer == "accuracy":
        return float(1 - shares.max())
    return float(shares @ (1 - shares)) / (2 if len(shares) == 2 else 1)


def _skill(evidence: Evidence) -> float:
    """The share of a constant guess's error that the model removes. For a regressor, R²."""
    shuffled, constant_error = _fair_permutation(evidence), _constant_error(evidence)
    shortfall = (shuffled.scoring != "neg_brier_score") - shuffled.baseline_score
    return 1 - shortfall / constant_error if constant_error else 0.0


def _estimate(result: PermutationImportance, at: int) -> str:
    mean, low, high = map(number, (result.importances_mean[at], *result.interval[at]))
    return f"{mean} (in {SCORES[result.scoring]}; 95% interval {low} to {high})"
