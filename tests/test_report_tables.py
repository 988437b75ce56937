"""The numbers that the report adds to those of the methods, and the parts that it leaves out."""

import numpy as np
import pandas as pd
import pytest
from cases import ROWS, fitted
from oracles import assert_close
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from gpuxai import Explainer, InputError
from gpuxai.kernels.cpu import CPU
from gpuxai.methods.study import Study
from gpuxai.report import gathering, performance
from gpuxai.report.tables import TABLES, as_csv

WEIGHTS = np.random.default_rng(0).integers(1, 4, ROWS).astype(float)
SHOPS = np.array(["north", "south", "west"] * (ROWS // 3))
GROUPS = {"money": ["income", "debt"]}
FLOAT32 = 1e-6
"""Libraries predict in float32, and batches add in another order."""


def agree(table, expected):
    assert len(table) == len(expected)
    for column in expected.select_dtypes("number"):
        assert_close(table[column].fillna(0), expected[column].fillna(0), FLOAT32)


@pytest.mark.parametrize("name", ["xgboost regression", "xgboost binary", "xgboost multiclass"])
def test_performance_and_balance_are_scikit_learns(name):
    case = fitted(name)
    check_performance(case, case.explainer(sample_weight=WEIGHTS).review(n_repeats=1).tables)


def check_performance(case, tables):
    for metric, value in tables["performance"].to_numpy():
        if metric != "ks":
            scorer = metric if metric in metrics.get_scorer_names() else f"neg_{metric}"
            expected = metrics.get_scorer(scorer)(case.model, case.X, case.y, sample_weight=WEIGHTS)
            assert value == pytest.approx(abs(expected), rel=FLOAT32)
    assert len(tables["performance"]) == len(performance.METRICS[tables["summary"]["value"][0]])
    predictions = case.predict(case.X).astype(float)
    mean = np.average(predictions, 0, WEIGHTS)
    assert_close(tables["outputs"]["prediction_mean"], mean, FLOAT32)
    assert_close(tables["outputs"]["prediction_std"], np.average((predictions - mean) ** 2, 0, WEIGHTS) ** 0.5, FLOAT32)
    outcomes = [np.average(case.y, weights=WEIGHTS)]
    if case.classifier:
        assert tables["classes"]["rows"].tolist() == np.bincount(case.y).tolist()
        assert_close(tables["classes"]["share"], np.bincount(case.y, WEIGHTS) / WEIGHTS.sum(), 1e-12)
        outcomes = tables["classes"]["share"][-case.outputs :]
    assert_close(tables["outputs"]["outcome_mean"], outcomes, 1e-12)


def test_the_further_tables_hold_the_numbers_of_the_api(place):
    case = fitted("xgboost multiclass")
    explainer = case.explainer(sample_weight=WEIGHTS, special_values={"loans": [0, 99]}, **place)
    scorers, directions = ["f1_macro", "neg_log_loss"], {"income": {2: "increasing"}}
    tables = explainer.review(scoring=scorers, n_repeats=2, groups=GROUPS, directions=directions, by=SHOPS).tables
    assert set(tables) == set(TABLES)
    check_performance(case, tables)
    alone, grouped = (explainer.permutation_importance([*scorers, "neg_brier_score"], 2, own) for own in (None, GROUPS))
    agree(tables["permutation_scorers"], pd.concat([own.to_frame() for own in alone.values()]))
    agree(tables["group_permutation_importance"], pd.concat([own.to_frame()[:1] for own in grouped.values()]))
    pairs = list(tables["strongest_pairs"][["feature", "feature_2"]].itertuples(index=False))[:3]
    for name, result in {
        "permutation_importance": alone["f1_macro"],
        "group_shap_importance": explainer.shap_summary(groups=GROUPS),
        "h_statistic": explainer.h_statistic(pairs, response="raw"),
        "monotonicity_steps": explainer.monotonicity(directions=directions),
        "segment_shap_importance": explainer.shap_summary(by=SHOPS),
        "segment_permutation_importance": explainer.permutation_importance("f1_macro", 2, by=SHOPS),
        "segment_partial_dependence": explainer.partial_dependence(by=SHOPS),
    }.items():
        agree(tables[name], result.to_frame())
    hits = pd.Series((case.model.predict(case.X) == case.y) * WEIGHTS).groupby(SHOPS).sum()
    accuracy = tables["segment_performance"].query("metric == 'accuracy'")["value"]
    assert_close(accuracy, hits / pd.Series(WEIGHTS).groupby(SHOPS).sum(), 1e-12)
    assert tables["special_values"]["rows"].tolist() == [(case.X["loans"] == 0).sum(), 0]
    assert tables["groups"]["permutation_apart"][0] == pytest.approx(alone["f1_macro"].importances_mean[:2].sum())


def test_one_pass_gives_all_that_uses_every_row(monkeypatch):
    passes, explain = [], Study.explain

    def recorded(study, methods):
        passes.append(study.table.rows)
        return explain(study, methods)

    monkeypatch.setattr(Study, "explain", recorded)
    for limit in ("INTERACTION_ROWS", "PAIR_ROWS", "H_ROWS"):
        monkeypatch.setattr(gathering, limit, 50)
    fitted("xgboost binary").explainer().review(groups=GROUPS, by=SHOPS, scoring=["roc_auc", "f1"])
    assert passes.count(ROWS) == 1


def test_small_batches_change_no_number(monkeypatch):
    explainer = fitted("xgboost multiclass").explainer(sample_weight=WEIGHTS)
    whole = explainer.review(by=SHOPS).tables
    monkeypatch.setattr(CPU, "batch_bytes", 1 << 16)
    for name, table in explainer.review(by=SHOPS).tables.items():
        agree(table, whole[name])


def test_a_called_model_has_the_same_tables_on_a_cluster(client):
    X = fitted("xgboost binary").X[["income", "loans", "unused"]]
    y = (X["income"] + 0.3 * X["loans"] > 1).to_numpy()
    model, groups = LogisticRegression().fit(X, y), {"both": ["income", "loans"]}
    here, there = (Explainer(model, X, y, client=own).review(groups=groups, by=SHOPS) for own in (None, client))
    assert set(here.left_out) == {"impurity", "interactions", "segment_shap"}
    for name, table in here.tables.items():
        agree(there.tables[name], table)


def test_a_scorer_that_is_undefined_is_left_out_and_the_others_go_on():
    case = fitted("xgboost binary")
    review = Explainer(case.model, case.X, 0 * case.y).review(scoring=["roc_auc", "accuracy"], groups=GROUPS, by=SHOPS)
    assert {"permutation by roc_auc", "performance by roc_auc", "segment_permutation"} <= set(review.left_out)
    assert set(review.tables["permutation_scorers"]["scoring"]) == {"accuracy", "neg_brier_score"}
    assert "baseline accuracy" in set(review.tables["summary"]["fact"]) and "segment_shap_importance" in review.tables


def test_a_constant_target_has_no_r2_and_so_no_leak_is_looked_for():
    case = fitted("xgboost regression")
    explainer = Explainer(case.model, case.X, np.ones(ROWS))
    assert "y is constant" in explainer.review().left_out["permutation"]
    review = explainer.review(scoring="neg_mean_absolute_error")
    assert "permutation_importance" in review.tables and "y is constant" in review.unchecked["leak"]


def test_a_loss_that_is_not_finite_on_one_row_spoils_no_other_scorer():
    case = fitted("xgboost regression")
    review = case.explainer().review(scoring=lambda y, prediction: np.where(y == case.y[-1], np.inf, 1.0))
    assert "not finite" in review.left_out["permutation by <lambda>"] and "performance" in review.tables
    assert set(review.tables["permutation_scorers"]["scoring"]) == {"r2"}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_metric_that_overflows_is_left_out_and_the_others_go_on(tmp_path):
    X = np.arange(1.0, 41)[:, None]
    review = Explainer(lambda rows: 1e200 * rows[:, 0], X, X[:, 0]).review(
        tmp_path, scoring=["r2", "neg_mean_absolute_error"], by=np.arange(40) % 2
    )
    assert "overflows" in review.left_out["performance by r2"]
    assert "overflows" in review.left_out["performance by neg_mean_squared_error"]
    assert "not finite" in review.left_out["permutation by r2"]
    assert set(review.tables["permutation_scorers"]["scoring"]) == {"neg_mean_absolute_error"}
    metrics = review.tables["performance"].set_index("metric")["value"]
    assert metrics.to_dict() == {"mean_absolute_error": pytest.approx(20.5e200)}


def test_without_a_target_trees_or_an_order_the_rest_is_there():
    X = pd.DataFrame({"kind": ["=1+1", "b"] * 30})
    review = Explainer(lambda X: 2.0 * (X["kind"] == "b"), X).review(by=["@a"] * 30 + ["c"] * 30)
    parts = "performance permutation impurity interactions monotonicity segment_shap segment_permutation"
    assert set(review.left_out) == set(parts.split())
    assert b"'@a,kind,prediction,'=1+1," in as_csv(review.tables["segment_partial_dependence"])


def test_several_targets_have_an_output_each():
    case = fitted("forest two targets")
    review = case.explainer().review(groups=GROUPS)
    assert_close(review.tables["outputs"]["outcome_mean"], case.y.mean(axis=0), 1e-12)


@pytest.mark.parametrize(
    "sizes, weightless, shown",
    [
        ({"large": 100, "small": 49, "id-77": 1}, 0, ["large"]),
        ({"large": 100, "small": 20, "id-77": 15, "id-78": 15}, 0, ["large", "small"]),
        ({"large": 90, "small": 30, "id-77": 30}, 29, ["large"]),
        ({"large": 149, "id-77": 1}, 0, []),
    ],
)
def test_a_segment_that_could_show_a_record_is_withheld(sizes, weightless, shown):
    labels = np.repeat(list(sizes), list(sizes.values()))
    explainer = fitted("xgboost regression").explainer(sample_weight=1.0 * (np.arange(ROWS) < ROWS - weightless))
    review = explainer.review(by=labels)
    assert not any(b"id-7" in as_csv(frame) for frame in review.tables.values())
    of_segments = [frame for name, frame in review.tables.items() if name.startswith("segment")]
    assert [list(frame["segment"].unique()) for frame in of_segments] == [shown] * (5 if shown else 0)
    if shown:
        facts = review.tables["summary"].set_index("fact")["value"]
        assert facts["rows of the segments withheld"] == ROWS - sum(map(sizes.get, shown))
    else:
        assert "could describe a record" in review.left_out["segments"]


@pytest.mark.parametrize(
    "request_, message",
    [
        ({"scoring": []}, "scoring must be one of"),
        ({"scoring": {"r2": "neg_mean_squared_error"}}, "is kept for that scorer"),
        ({"scoring": [lambda y, p: y, lambda y, p: p]}, "same name"),
        ({"directions": "increasing"}, "must be a dict"),
        ({"directions": {"income": "up"}}, "must be"),
        ({"groups": ["income"]}, "groups must be"),
        ({"n_repeats": 0}, "n_repeats"),
    ],
)
def test_a_mistake_is_refused_and_not_left_out(request_, message):
    with pytest.raises(InputError, match=message):
        fitted("xgboost regression").explainer().review(**request_)
