"""What the arguments mean, and that bad ones are refused by name."""

import dataclasses

import numpy as np
import oracles
import pandas as pd
import pytest
from cases import ROWS, fitted
from oracles import assert_close

from gpuxai import Explainer, InputError
from gpuxai.kernels import choice


@pytest.fixture(scope="module")
def case():
    return fitted("xgboost multiclass")


BAD_SETUPS = [
    ({"device": "gpu"}, "device must be one of 'auto', 'cpu', 'cuda'"),
    ({"client": "localhost:8786"}, "client must be a distributed.Client"),
    ({"random_state": -1}, "random_state must be a whole number"),
    ({"max_rows": 0}, "max_rows must be a whole number of at least 1"),
    ({"class_names": ["a", "b"]}, "model's 3 classes"),
    ({"class_names": ["a", "b", "b"]}, "model's 3 classes"),
    ({"special_values": {"age": [1]}}, "no feature 'age'"),
    ({"special_values": {"debt": -1}}, "flat list"),
    ({"special_values": [-1]}, "must be a dict"),
    ({"sample_weight": np.ones(3)}, "sample_weight has 3 values, but X has 150 rows"),
    ({"sample_weight": -np.ones(ROWS)}, "'sample_weight' has -1.0 in row 0, but it must be at least 0"),
    ({"sample_weight": np.full(ROWS, np.nan)}, "'sample_weight' has no value in row 0"),
    ({"sample_weight": "exposure"}, "no column 'exposure'"),
    ({"y": "outcome"}, "no column 'outcome'"),
    ({"y": np.ones(3)}, "y has 3 values"),
    ({"y": np.ones((ROWS, 2))}, "y has 2 columns, but the model has 1 target"),
    ({"y": np.full(ROWS, 3)}, "target 'y' has 3 in row 0, but the model knows only 0, 1, 2"),
    ({"y": np.full(ROWS, np.nan)}, "target 'y' has no value in row 0"),
    ({"y": ["a", "b"] * (ROWS // 2)}, "2 labels 'a', 'b', and the model has 3 classes"),
    ({"y": 2.5}, "y must be a column's name or its values"),
    ({"X": np.ones(5)}, "X must have rows and columns"),
    ({"X": np.ones((ROWS, 5))}, "model has 6 features, and X has 5 columns"),
    ({"X": np.ones((0, 6)), "y": None}, "has no rows"),
    ({"X": object()}, "X must be an array, a data frame"),
    ({"X": "no/such/*.parquet"}, "no Parquet or CSV file at 'no/such/"),
    ({"model": "no-such.ubj"}, "'no-such.ubj' was not loaded: No such file"),
    ({"model": 3}, "a function of the rows, not 3"),
]


@pytest.mark.parametrize("options, message", BAD_SETUPS)
def test_bad_setups(case, options, message):
    with pytest.raises(InputError, match=message):
        Explainer(**{"model": case.model, "X": case.X, "y": case.y, **options})


BAD_CALLS = [
    (
        "permutation_importance",
        {"scoring": "r2"},
        "multiclass model, scoring must be one of 'accuracy', 'neg_log_loss'",
    ),
    ("permutation_importance", {"scoring": []}, "scoring must be one of"),
    ("permutation_importance", {"n_repeats": 0}, "n_repeats, unless .exact., must be"),
    ("shap_values", {"engine": "shap"}, "engine must be one of"),
    ("shap_interaction_values", {"pairs": ("income", "debt")}, "must name two features"),
    ("shap_interaction_summary", {"pairs": [("income", "age")]}, "no feature 'age'"),
    ("partial_dependence", {"features": ["age"]}, "no feature 'age'. The features are 'income'"),
    ("partial_dependence", {"features": []}, "features is empty"),
    ("partial_dependence", {"features": [("debt", "debt")]}, "different features"),
    ("partial_dependence", {"grid_resolution": 1}, "grid_resolution must be"),
    ("partial_dependence", {"percentiles": (5, 95)}, "percentiles must be two ascending numbers from 0 to 1"),
    ("partial_dependence", {"response": "logit"}, "response must be one of"),
    ("partial_dependence", {"custom_values": {"home": ["boat"]}}, "'boat', but the model knows only 'flat'"),
    ("partial_dependence", {"custom_values": {"debt": ["much"]}}, "'much', but that is not a number"),
    ("partial_dependence", {"custom_values": {"debt": [np.nan]}}, "missing or infinite"),
    ("ice", {"n_curves": 0}, "n_curves must be"),
    ("ale", {"bins": 0}, "bins must be"),
    ("ale", {"edges": {"debt": [2, 1]}}, "two or more ascending numbers"),
]


@pytest.mark.parametrize("method, options, message", BAD_CALLS)
def test_bad_calls(case, method, options, message):
    with pytest.raises(InputError, match=message):
        getattr(case.explainer(), method)(**options)


def test_scores_that_are_not_defined(case):
    regression, binary = fitted("tree regression"), fitted("xgboost binary")
    for explainer, scoring, message in (
        (Explainer(case.model, case.X), None, "needs the true outcomes"),
        (case.explainer(sample_weight=np.zeros(ROWS)), None, "weights add up to 0"),
        (Explainer(regression.model, regression.X, np.full(ROWS, 0.1)), "r2", "y is constant"),
        (Explainer(binary.model, binary.X, np.ones(ROWS)), "roc_auc", "rows of every class"),
    ):
        with pytest.raises(InputError, match=message):
            explainer.permutation_importance(scoring)


def test_cuda_without_a_gpu_is_an_error_and_auto_says_cpu(case, monkeypatch):
    monkeypatch.setattr(choice, "find_gpu", lambda: "CUDA finds no GPU")
    assert case.explainer().shap_values().device == "cpu"
    with pytest.raises(InputError, match='"cuda" was asked for, but CUDA finds no GPU'):
        case.explainer(device="cuda")


def test_auto_takes_a_gpu_where_there_is_one(case, emulated_gpu):
    assert case.explainer().shap_values().device == "cuda"


def test_the_xgboost_engine_is_for_xgboost():
    with pytest.raises(InputError, match="bare XGBoost models only"):
        fitted("tree regression").explainer().shap_values(engine="xgboost")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_xgboost_engine_never_falls_back_to_the_cpu(case, request):
    if not isinstance(choice.find_gpu(), str):
        pytest.skip("XGBoost finds this machine's GPU")
    request.getfixturevalue("emulated_gpu")
    with pytest.raises(InputError, match="XGBoost cannot use the GPU"):
        case.explainer(device="cuda").shap_values(engine="xgboost")


def test_labels_map_to_codes_in_sorted_or_named_order(case):
    accuracy = case.model.score(case.X, case.y)
    for labels, names in ((["a", "b", "c"], None), (["low", "mid", "high"],) * 2, ([30, 10, 20],) * 2):
        result = Explainer(case.model, case.X, np.array(labels)[case.y], class_names=names).permutation_importance()
        assert (result.baseline_score, result.output_names) == (accuracy, list(map(str, labels)))
    assert case.explainer(class_names=["x", "z", "y"]).permutation_importance().baseline_score == accuracy
    binary = fitted("xgboost binary")
    assert binary.explainer(class_names=["paid", "defaulted"]).output_names == ["defaulted"]


def test_arrays_name_their_features_by_position():
    case = fitted("tree regression")
    X = case.X.to_numpy()
    results = Explainer(type(case.model)(max_depth=3).fit(X, case.y), X).partial_dependence([0, (0, 2)], 5)
    assert results.feature_names == list(range(6)) and list(results) == [0, (0, 2)]
    assert Explainer(case.model, X).feature_names == list(case.X.columns)


def test_results_are_immutable(case):
    result = case.explainer().partial_dependence(["debt"])["debt"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.average = None
    for array in (result.average, result.grid_values[0], result.missing):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_custom_grids_keep_their_order_and_centred_curves_start_at_zero(case):
    custom = {"debt": [3, 0.1, 1, 1], "home": ["room", "flat"]}
    for name, result in case.explainer().ice(list(custom), custom_values=custom, centered=True).items():
        curves = oracles.individual_curves(case.predict, case.X, [name], [custom[name]])
        assert list(result.grid_values[0]) == custom[name]
        assert_close(result.individual, curves - curves[..., :1], 1e-5)
        assert_close(result.average, (curves - curves[..., :1]).mean(axis=1), 1e-5)


def test_custom_edges_with_empty_bins_and_rows_outside(case):
    edges = [-0.5, 0.2, 0.2001, 1.5]
    result = case.explainer().ale("income", edges={"income": edges})["income"]
    effect, counts = oracles.ale(case.predict, case.X, "income", edges)
    assert list(result.counts) == counts and counts[1] == 0 and sum(counts) < ROWS
    assert_close(result.effect, effect, 1e-5)


def test_special_values_stay_off_grids_and_get_points_of_their_own(case):
    X = case.X.copy()
    X.loc[::5, "debt"], X.loc[1::7, "debt"] = -500, 1
    ordinary = X[~X["debt"].isin([-500, 1])]
    explainer = Explainer(case.model, X, special_values={"debt": [1, -500]})
    pdp, ale = explainer.partial_dependence("debt", 6)["debt"], explainer.ale("debt", 4)["debt"]
    assert_close(pdp.grid_values[0], oracles.pdp_grid(ordinary["debt"], 6), 1e-12)
    assert_close(pdp.special[-500], case.predict(X.assign(debt=-500.0)).mean(axis=0), 1e-5)
    edges = oracles.ale_edges(ordinary["debt"], 4)
    effect, counts = oracles.ale(case.predict, ordinary, "debt", edges)
    assert list(ale.counts) == counts
    assert_close(ale.effect, effect, 1e-5)
    for own, point in ((X[X["debt"] == -500], ale.special[-500]), (X[X["debt"].isna()], ale.missing)):
        assert_close(
            point, effect[:, 2] + (case.predict(own) - case.predict(own.assign(debt=edges[2]))).mean(axis=0), 1e-5
        )
    assert pdp.to_frame()["point"].value_counts().to_dict() == {"grid": 18, "special": 6, "missing": 3}


def test_constant_empty_and_infinite_columns_and_a_single_row(case):
    X = case.X.assign(income=2.0, debt=np.nan, loans=np.where(np.arange(ROWS) % 9, case.X["loans"], np.inf))
    for rows in (X, X[1:2]):
        explainer = Explainer(case.model, rows, case.y[: len(rows)])
        pdp, ale, mean = explainer.ice(), explainer.ale(), case.predict(rows).mean(axis=0)
        assert_close(pdp["income"].average[:, 0], mean, 1e-5)
        assert_close(pdp["debt"].missing, mean, 1e-5)
        assert pdp["debt"].average.shape == ale["debt"].effect.shape == (3, 0)
        assert np.isfinite(pdp["loans"].grid_values[0]).all() and ale["income"].effect.tolist() == [[0]] * 3
        assert not explainer.permutation_importance().importances[:2].any()
        assert isinstance(pdp.to_frame(), pd.DataFrame) and "missing" in set(ale.to_frame()["point"])


def test_progress_is_quiet_in_a_log_unless_asked_for(case, capsys):
    case.explainer().shap_values()
    assert capsys.readouterr().err == ""
    case.explainer(progress=True).shap_values()
    assert "rows/s" in capsys.readouterr().err
