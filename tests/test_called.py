"""Models that can only be called: estimators of any kind, and plain functions."""

import numpy as np
import oracles
import pandas as pd
import pytest
from cases import TARGETS, records
from oracles import assert_close
from sklearn import calibration, linear_model, model_selection, neural_network, svm
from sklearn.metrics import get_scorer
from test_contract import shuffle_ranks

from gpuxai import Explainer, InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def scorecard(rows):
    points = rows["home"].astype(object).map({"flat": 0, "house": 1.5, "room": -1}).fillna(0.3)
    return np.tanh(rows["income"]) * points + np.log1p(rows["debt"].fillna(9)) * (rows["loans"] > 2) * rows["income"]


def column(function):
    return lambda rows: np.asarray(function(rows), float).reshape(len(rows), -1)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_every_method_on_a_function_of_a_frame(on_cluster, client):
    X, y = records(60, 1)
    before, weights, predict = X.copy(), np.arange(60) % 3 + 1.0, column(scorecard)
    explainer = Explainer(scorecard, X, y, sample_weight=weights, client=client if on_cluster else None)

    importance = explainer.permutation_importance("neg_mean_squared_error", n_repeats=2)
    expected = oracles.permutation_importance(
        lambda rows: -np.average((scorecard(rows) - y) ** 2, weights=weights), X, shuffle_ranks(60, 6, 2)
    )
    assert_close(importance.importances, expected, 1e-12)
    assert (importance.engine, importance.device) == ("predict", "cpu") and not importance.importances[-2:].any()

    for names, result in explainer.ice([("debt",), ("home", "income")], 5).items():
        names = names if isinstance(names, tuple) else [names]
        assert_close(result.individual, oracles.individual_curves(predict, X, names, result.grid_values), 1e-12)
        assert_close(result.average, oracles.partial_dependence(predict, X, names, result.grid_values, weights), 1e-12)
    ale = explainer.ale("debt", 5)["debt"]
    assert_close(ale.effect, oracles.ale(predict, X, "debt", ale.grid_values[0], weights)[0], 1e-12)

    values = explainer.shap_values()
    assert_close(values.values, oracles.shapley(oracles.interventional_worth(predict, X, X, weights), 6)[..., 0], 1e-6)
    assert_close(values.values.sum(axis=1) + values.base_values, scorecard(X), 1e-6)
    assert (values.standard_errors, values.background_rows) == (None, 60) and not values.values[:, -1].round(9).any()
    assert_close(explainer.shap_summary().mean_abs, np.average(abs(values.values), axis=0, weights=weights), 1e-6)
    pd.testing.assert_frame_equal(X, before)


def test_sampled_shap_adds_up_and_knows_its_error():
    X = np.random.default_rng(0).normal(size=(40, 12))
    slopes = np.arange(12.0)
    additive = Explainer(lambda rows: rows @ slopes + rows[:, 0] * rows[:, 1], X).shap_values()
    assert_close(additive.values[:, 2:], ((X - X.mean(axis=0)) * slopes)[:, 2:], 1e-6)
    assert additive.standard_errors.max() < 1e-6

    def deep(rows):
        return np.tanh(np.asarray(rows)[:, :5]).prod(axis=1)

    few = pd.DataFrame(X[:, :5])
    exact = oracles.shapley(oracles.interventional_worth(column(deep), few, few), 5)[..., 0]
    scores = []
    for seed in range(8):
        result = Explainer(deep, X, random_state=seed).shap_values()
        assert_close(result.values.sum(axis=1) + result.base_values, deep(X), 1e-6)
        scores.append((result.values[:, :5] - exact) / result.standard_errors[:, :5])
    assert 0.8 < np.std(scores) < 1.25


def test_the_default_background_is_a_hundred_rows():
    X = np.random.default_rng(0).normal(size=(300, 2))
    assert Explainer(lambda rows: rows[:, 0], X).shap_summary().background_rows == 100


CLASSIFIERS = [
    (linear_model.LogisticRegression(), "labelled", ["accuracy", "neg_log_loss"]),
    (calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2), "binary", ["accuracy", "neg_log_loss", "roc_auc"]),
    (neural_network.MLPClassifier((8,), max_iter=50, random_state=0), "labelled", ["accuracy", "neg_log_loss"]),
    (svm.LinearSVC(), "binary", ["accuracy", "roc_auc"]),
    (
        model_selection.FixedThresholdClassifier(linear_model.LogisticRegression(), threshold=0.2),
        "binary",
        ["accuracy"],
    ),
]


@pytest.mark.parametrize("model, target, scorers", CLASSIFIERS, ids=str)
def test_scores_are_scikit_learns(model, target, scorers):
    X, score = records(200, 1, categories=False)
    X, y = X.fillna(0), TARGETS[target](score)
    for name, result in Explainer(model.fit(X, y), X, y).permutation_importance(scorers, n_repeats=1).items():

        def score(rows, name=name):
            return get_scorer(name)(model, rows, y)

        assert_close(result.baseline_score, score(X), 1e-9)
        assert_close(result.importances, oracles.permutation_importance(score, X, shuffle_ranks(200, 6, 1)), 1e-9)


def test_raw_is_the_decision_function():
    X, score = records(50, 1, categories=False)
    X = X.fillna(0)
    model = linear_model.LogisticRegression().fit(X, score > 1)
    curve = Explainer(model, X).partial_dependence("income", 3, response="raw")["income"]
    assert_close(np.diff(curve.average[0]) / np.diff(curve.grid_values[0]), model.coef_[0, [0, 0]], 1e-9)
    with pytest.raises(InputError, match="no decision_function"):
        Explainer(calibration.CalibratedClassifierCV(model, cv=2).fit(X, score > 1), X).ale(response="raw")


def test_a_function_of_probabilities_is_a_classifier():
    X, score = records(90, 1, categories=False)
    X, y = X.fillna(0), np.where(score > 1, "good", "bad")
    model = linear_model.LogisticRegression().fit(X, y)
    for function in (model.predict_proba, lambda rows: model.predict_proba(rows)[:, 1]):
        result = Explainer(function, X, y).permutation_importance()
        assert (result.scoring, result.output_names, result.baseline_score) == ("accuracy", ["good"], model.score(X, y))
    assert Explainer(function, X, score).permutation_importance().scoring == "r2"


def test_a_function_gets_the_types_that_the_table_has():
    X = pd.DataFrame(
        {"count": np.arange(9, dtype=np.int16), "flag": np.arange(9) > 4, "rate": np.float32(np.arange(9))}
    )
    X["kind"] = pd.Categorical(list("bab") * 3, ["z", "b", "a"])

    def strict(rows):
        assert rows.dtypes.to_dict() == X.dtypes.to_dict() and list(rows["kind"].cat.categories) == ["z", "b", "a"]
        return rows["kind"].cat.codes

    assert Explainer(strict, X).partial_dependence()["kind"].average.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda explainer: explainer.impurity_importance(), r"impurity_importance \(MDI\) needs a tree model"),
        (lambda explainer: explainer.shap_interaction_values(), "interaction values need a tree model"),
        (lambda explainer: explainer.shap_values(engine="gpuxai"), "explained by its predict"),
    ],
)
def test_what_needs_trees_says_so(call, message):
    with pytest.raises(InputError, match=message):
        call(Explainer(scorecard, records(9, 1)[0]))


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda rows: rows["age"], "own predict refuses these rows. KeyError: 'age'"),
        (lambda rows: rows["debt"], "gives NaN or infinity"),
        (lambda rows: rows["home"].astype(str), "must give a number"),
        (lambda rows: [1.0], "must give a number"),
    ],
)
def test_a_function_that_fails(function, message):
    with pytest.raises(InputError, match=message):
        Explainer(function, records(50, 1)[0])


def test_a_function_that_writes_to_its_rows_changes_nothing():
    def careless(rows):
        rows *= 2
        return rows[:, 0]

    X = np.arange(20.0).reshape(10, 2)
    values = Explainer(careless, X).shap_values()
    assert_close(values.values[:, 0], 2 * (X[:, 0] - 9), 1e-6)
    assert X[-1, -1] == 19


def test_a_model_that_takes_cupy_gets_cupy(device):
    X = np.random.default_rng(0).normal(size=(50, 11))

    def numbers(rows, xp):
        def model(rows):
            assert isinstance(rows, type(xp.zeros(1)))
            return xp.tanh(rows[:, 0] * rows[:, 1]) + rows[:, 2]

        explainer = Explainer(model, rows, X[:, 2])
        results = (
            explainer.permutation_importance(),
            explainer.ice(0, 4)[0],
            explainer.ale(1, 4)[1],
            explainer.shap_values(),
        )
        assert {result.device for result in results} == {"cpu" if xp is np else "cuda"}
        return results[0].importances, results[1].individual, results[2].effect, results[3].values

    for ours, theirs in zip(numbers(device.xp.asarray(X), device.xp), numbers(X, np), strict=True):
        assert_close(ours, theirs, 1e-6)


def test_a_model_that_takes_only_numpy_runs_on_the_cpu_and_says_so(emulated_gpu):
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = linear_model.LinearRegression().fit(X, X[:, 0])
    assert Explainer(model, emulated_gpu.xp.asarray(X)).ale().device == "cpu"
    with pytest.raises(InputError, match="own predict refuses"):
        Explainer(model, X, device="cuda")


def test_groups_backgrounds_and_second_order_methods_on_a_function():
    X, y = records(30, 1)
    predict, weights, explainer = column(scorecard), np.ones(30), Explainer(scorecard, X, y)
    groups = {"money": ["income", "debt"]}
    worth = oracles.interventional_worth(
        predict, X, X[:4], None, [groups["money"], *([name] for name in X.columns[2:])]
    )
    assert_close(explainer.shap_values(X[:4], groups).values, oracles.shapley(worth, 5)[..., 0], 1e-6)

    def score(rows):
        return -np.mean((scorecard(rows) - y) ** 2)

    exact = explainer.permutation_importance("neg_mean_squared_error", "exact").importances_mean
    assert_close(exact, oracles.exact_permutation_importance(score, X), 1e-12)
    shuffled = X.assign(**X[groups["money"]].iloc[shuffle_ranks(30, 5, 1)[0, 0]].reset_index(drop=True))
    assert_close(
        explainer.permutation_importance("neg_mean_squared_error", 1, groups).importances[0, 0],
        score(X) - score(shuffled),
        1e-12,
    )
    pair = explainer.ale([("income", "home")], 3)["income", "home"]
    assert_close(pair.effect, oracles.pair_ale(predict, X, ["income", "home"], pair.grid_values, weights)[0], 1e-12)
    statistic = explainer.h_statistic()
    assert_close(statistic.overall, np.ravel(oracles.h_squared(predict, X, [], weights)[1]), 1e-12)
    assert len(statistic.pairs) == 10 and explainer.monotonicity("loans")["loans"].share > 0
