"""The report's numbers as tables. None has a row for a record."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuxai.methods.dependence import PartialDependence
from gpuxai.methods.result import Result, tidy
from gpuxai.report.evidence import Evidence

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
    return pd.DataFrame({"fact": list(facts), "value": list(facts.values())})


def _classes(evidence: Evidence) -> pd.DataFrame | None:
    names = evidence.study.class_names
    return pd.DataFrame({"class": names, "position": range(len(names))}) if names else None


def _features(evidence: Evidence) -> pd.DataFrame:
    study = evidence.study
    kinds = ["categorical" if feature.categorical else "numeric" for feature in study.layout.features]
    shares = evidence.missing / study.table.rows
    return tidy({"feature": study.feature_names}, kind=kinds, missing=evidence.missing, missing_share=shares)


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
    "summary": _summary,
    "classes": _classes,
    "features": _features,
    "importance": _importance,
    "impurity_importance": lambda evidence: _frame(evidence.impurity),
    "permutation_importance": lambda evidence: _frame(evidence.permutation),
    "shap_importance": lambda evidence: _frame(evidence.shap),
    "partial_dependence": _dependence,
    "ale": lambda evidence: evidence.ale.to_frame(),
    "shap_interactions": lambda evidence: _frame(evidence.interactions),
    "strongest_pairs": _strongest_pairs,
    "partial_dependence_pairs": lambda evidence: _frame(evidence.pair_dependence),
    "parts": _parts,
}
Tables = dict[str, pd.DataFrame]


def make_tables(evidence: Evidence) -> Tables:
    return {name: frame for name, make in TABLES.items() if (frame := make(evidence)) is not None}


def table_path(name: str) -> str:
    return f"tables/{name}.csv"


def write_tables(tables: Tables, folder: Path) -> None:
    for name, frame in tables.items():
        texts = {
            column: pd.Series([_inert(cell) for cell in frame[column]], frame.index, object)
            for column in frame.select_dtypes(exclude="number")
        }
        path = folder / table_path(name)
        path.parent.mkdir(exist_ok=True)
        # With this line ending, a cell that holds either of its characters is quoted.
        frame.assign(**texts).rename(columns=_inert).to_csv(path, index=False, lineterminator="\r\n")


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if not isinstance(cell, str) or NUMERAL.fullmatch(cell):
        return cell
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@")) else cell
