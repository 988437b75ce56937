"""The report's numbers as tables. None has a row for a record."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpuxai.methods.dependence import PartialDependence
from gpuxai.methods.permutation import PermutationImportance
from gpuxai.methods.result import Result, tidy
from gpuxai.report.evidence import Evidence
from gpuxai.report.findings import KINDS
from gpuxai.report.performance import Performance

NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def _summary(evidence: Evidence) -> pd.DataFrame:
    study = evidence.study
    facts: dict[str, Any] = {
        "task": study.model.task.kind,
        "rows": study.table.rows,
        "features": len(study.feature_names),
        "outputs": study.model.outputs,
        "device": evidence.dependence.device,
    }
    if evidence.permutation:
        facts[f"baseline {evidence.permutation.scoring}"] = evidence.permutation.baseline_score
    if evidence.segments:
        facts["segments withheld"] = evidence.segments.withheld
        facts["rows of the segments withheld"] = evidence.segments.withheld_rows
    return pd.DataFrame({"fact": list(facts), "value": list(facts.values())})


def _findings(evidence: Evidence) -> pd.DataFrame:
    rows = [
        (own.kind, own.level, own.sentence, own.value, KINDS[own.kind].measure, _in_one_cell(own.features), own.output)
        for own in evidence.findings
    ]
    return pd.DataFrame(rows, columns=["kind", "level", "sentence", "value", "measure", "features", "output"])


def _in_one_cell(names: Iterable[Hashable]) -> str:
    return "; ".join(map(str, names))


def _classes(evidence: Evidence) -> pd.DataFrame | None:
    names, performance = evidence.study.class_names, evidence.performance
    balance = (
        {} if performance.class_rows is None else {"rows": performance.class_rows, "share": performance.class_shares}
    )
    return pd.DataFrame({"class": names, "position": range(len(names)), **balance}) if names else None


def _outputs(evidence: Evidence, performance: Performance) -> pd.DataFrame:
    columns = {"prediction_mean": performance.prediction_mean, "prediction_std": performance.prediction_std}
    if performance.outcome_mean is not None:
        columns["outcome_mean"] = performance.outcome_mean
    return tidy({"output": evidence.study.output_names}, **columns)


def _features(evidence: Evidence) -> pd.DataFrame:
    study = evidence.study
    kinds = ["categorical" if feature.categorical else "numeric" for feature in study.layout.features]
    shares, special = evidence.missing / study.table.rows, [sum(own.values()) for own in evidence.special]
    return tidy(
        {"feature": study.feature_names}, kind=kinds, missing=evidence.missing, missing_share=shares, special=special
    )


def _special_values(evidence: Evidence) -> pd.DataFrame | None:
    rows = [
        (name, value, count, count / evidence.study.table.rows)
        for name, own in zip(evidence.study.feature_names, evidence.special, strict=True)
        for value, count in own.items()
    ]
    return pd.DataFrame(rows, columns=["feature", "value", "rows", "share"]) if rows else None


def _stacked(key: str, frames: Mapping[Any, pd.DataFrame]) -> pd.DataFrame | None:
    """One under another, after a column that says which is which."""
    if not any(map(len, frames.values())):
        return None
    whole = pd.concat(frames.values(), ignore_index=True)
    whole.insert(0, key, pd.Series([label for label, own in frames.items() for _ in range(len(own))], dtype=object))
    return whole


def _by_scorer(results: Mapping[str, PermutationImportance]) -> pd.DataFrame | None:
    return _stacked(
        "scoring", {name: own.to_frame().assign(baseline=own.baseline_score) for name, own in results.items()}
    )


def _groups(evidence: Evidence) -> pd.DataFrame | None:
    """Each group as one, beside the sum of its features taken one at a time."""
    if not (groups := evidence.groups):
        return None
    members = [list(map(evidence.study.feature_index, own)) for own in groups.values()]
    columns: dict[str, Any] = {
        "features": [_in_one_cell(own) for own in groups.values()],
        "association": list(evidence.association.values()),
    }
    if evidence.group_shap:
        columns["mean_abs_shap"] = [own.sum() for own in evidence.group_shap.mean_abs[: len(groups)]]
        columns["mean_abs_shap_apart"] = [evidence.mean_abs_shap[own].sum() for own in members]
    if evidence.group_permutation and evidence.permutation:
        columns["permutation"] = evidence.group_permutation.importances_mean
        columns["permutation_apart"] = [evidence.permutation.importances_mean[own].sum() for own in members]
    return tidy({"group": list(groups)}, **columns)


def _monotonicity(evidence: Evidence) -> pd.DataFrame | None:
    if not evidence.monotonicity:
        return None
    frames = [
        tidy(
            {"feature": own.feature_names, "output": own.output_names},
            direction=np.where(own.direction > 0, "increasing", "decreasing"),
            **{name: getattr(own, name) for name in ("stated", "share", "largest")},
        )
        for own in evidence.monotonicity.values()
    ]
    return pd.concat(frames, ignore_index=True)


def _segments(evidence: Evidence, table: Callable[[Performance], pd.DataFrame]) -> pd.DataFrame | None:
    shown = evidence.segments.performance if evidence.segments else {}
    return _stacked("segment", {label: table(own) for label, own in shown.items()})


def _importance(evidence: Evidence) -> pd.DataFrame:
    """The measures side by side, the greatest mean |SHAP| first."""
    columns = {"mean_abs_shap": evidence.mean_abs_shap.sum(axis=1)}
    if evidence.permutation:
        columns["permutation"] = evidence.permutation.importances_mean
    if evidence.impurity:
        columns["mdi"] = evidence.impurity.importances
    frame = tidy({"feature": evidence.study.feature_names}, **columns)
    return frame.sort_values("mean_abs_shap", ascending=False, kind="stable")


def _dependence(evidence: Evidence) -> pd.DataFrame:
    """The averages alone: an ICE result's own table has a curve for each row."""
    return pd.concat([PartialDependence.to_frame(curve) for curve in evidence.dependence.values()], ignore_index=True)


def _strongest_pairs(evidence: Evidence) -> pd.DataFrame | None:
    if (summary := evidence.interactions) is None:
        return None
    totals, pairs = summary.strengths().sum(axis=2), summary.strongest_pairs()
    strengths = np.array([totals[*map(summary.feature_index, pair)] for pair in pairs])
    return pd.DataFrame(pairs, columns=["feature", "feature_2"]).assign(mean_abs=strengths)


def _parts(evidence: Evidence) -> pd.DataFrame:
    rows = [(name, part.n_rows, part.unit, part.engine, part.device) for name, part in evidence.parts.items()]
    return pd.DataFrame(rows, columns=["part", "rows", "unit", "engine", "device"])


def _frame(result: Result | None) -> pd.DataFrame | None:
    return None if result is None else result.to_frame()


TABLES: dict[str, Callable[[Evidence], pd.DataFrame | None]] = {
    "findings": _findings,
    "summary": _summary,
    "performance": lambda evidence: evidence.performance.to_frame() if evidence.performance.metrics else None,
    "classes": _classes,
    "outputs": lambda evidence: _outputs(evidence, evidence.performance),
    "features": _features,
    "special_values": _special_values,
    "importance": _importance,
    "impurity_importance": lambda evidence: _frame(evidence.impurity),
    "permutation_importance": lambda evidence: _frame(evidence.permutation),
    "permutation_scorers": lambda evidence: _by_scorer(evidence.permutations),
    "groups": _groups,
    "group_permutation_importance": lambda evidence: _by_scorer(evidence.group_permutations),
    "group_shap_importance": lambda evidence: _frame(evidence.group_shap),
    "shap_importance": lambda evidence: _frame(evidence.shap),
    "partial_dependence": _dependence,
    "ale": lambda evidence: evidence.ale.to_frame(),
    "shap_interactions": lambda evidence: _frame(evidence.interactions),
    "strongest_pairs": _strongest_pairs,
    "partial_dependence_pairs": lambda evidence: _frame(evidence.pair_dependence),
    "h_statistic": lambda evidence: _frame(evidence.h_statistic),
    "monotonicity": _monotonicity,
    "monotonicity_steps": lambda evidence: _frame(evidence.monotonicity),
    "segments": lambda evidence: _segments(evidence, lambda own: _outputs(evidence, own).assign(rows=own.n_rows)),
    "segment_performance": lambda evidence: _segments(evidence, Performance.to_frame),
    "segment_shap_importance": lambda evidence: _frame(evidence.parts.get("segment_shap")),
    "segment_permutation_importance": lambda evidence: _frame(evidence.parts.get("segment_permutation")),
    "segment_partial_dependence": lambda evidence: _frame(evidence.parts.get("segment_dependence")),
    "parts": _parts,
}
Tables = dict[str, pd.DataFrame]


def make_tables(evidence: Evidence) -> Tables:
    return {name: frame for name, make in TABLES.items() if (frame := make(evidence)) is not None}


def table_path(name: str) -> str:
    return f"tables/{name}.csv"


def as_csv(frame: pd.DataFrame) -> bytes:
    texts = {
        column: pd.Series([_inert(cell) for cell in frame[column]], frame.index, object)
        for column in frame.select_dtypes(exclude="number")
    }
    # With this line ending, a cell that holds either of its characters is quoted.
    return frame.assign(**texts).rename(columns=_inert).to_csv(index=False, lineterminator="\r\n").encode()


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if not isinstance(cell, str) or NUMERAL.fullmatch(cell):
        return cell
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@")) else cell
