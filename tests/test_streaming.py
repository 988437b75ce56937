"""SHAP values written to a Parquet folder."""

import json

import numpy as np
import pandas as pd
import pytest
from cases import fitted

from gpuxai import Explainer, InputError


def test_the_folder_holds_every_row(place, tmp_path):
    explainer = fitted("xgboost multiclass").explainer(max_rows=140, **place)
    summary, expected = explainer.shap_values(out=tmp_path / "shap"), explainer.shap_values()
    written = pd.read_parquet(summary.path)
    assert written.shape == (140, 1 + 3 + 18)
    np.testing.assert_array_equal(written["row"], expected.rows)
    np.testing.assert_array_equal(written["shap_debt[2]"], expected.values[:, 1, 2])
    np.testing.assert_array_equal(written["base_value[0]"], expected.base_values[:, 0])


def test_the_folder_is_the_same_without_a_summary(place, tmp_path):
    explainer = fitted("xgboost multiclass").explainer(**place)
    explainer.shap_values(out=tmp_path / "with")
    assert explainer.shap_values(out=tmp_path / "without", summary=False) is None
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "without"), pd.read_parquet(tmp_path / "with"))
    manifests = [json.loads((tmp_path / name / "_manifest.json").read_text()) for name in ("with", "without")]
    assert manifests[0] == manifests[1] and manifests[0]["n_rows"] == explainer.n_rows


def test_interactions_are_written_once_for_each_pair(tmp_path):
    explainer = fitted("xgboost binary").explainer()
    expected = explainer.shap_interaction_values().values
    written = pd.read_parquet(explainer.shap_interaction_values(out=tmp_path).path)
    assert written.shape[1] == 2 + 21
    np.testing.assert_array_equal(written["shap_income:home"], expected[:, 0, 3])
    written = pd.read_parquet(explainer.shap_interaction_values(pairs=[("debt", "income")], out=tmp_path).path)
    assert list(written) == ["row", "base_value", "shap_debt:income"] and len(written) == len(expected)


def test_a_failure_leaves_the_earlier_folder_whole(tmp_path):
    case = fitted("xgboost binary")
    earlier = pd.read_parquet(case.explainer().shap_values(out=tmp_path).path)
    rows = pd.concat([case.X] * 9, ignore_index=True).astype({"home": object})
    rows.loc[1300, "home"] = "boat"
    with pytest.raises(InputError, match="boat"):
        Explainer(case.model, rows).shap_values(out=tmp_path)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path), earlier)
