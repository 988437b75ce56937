"""Intervals cover what they say, and weights mean repeated rows."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from cases import ROWS, fitted
from oracles import assert_close

from gpuxai import Explainer

TRIALS, SKEWED_TRIALS = 150, 600
EDGES = {"a": [-9, -1, -0.3, 0.4, 1, 9], "kind": ["x", "z", "y"]}


def draw(rows, seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    X = pd.DataFrame(
        {"a": a, "b": b, "kind": pd.Categorical.from_codes(random.choice(3, rows, p=[0.2, 0.3, 0.5]), list("xyz"))}
    )
    y = a + 0.5 * b + 0.7 * b * (a > 0) + b * (X["kind"] == "z") + 0.6 * random.normal(size=rows) > 0.3
    return X, np.asarray(y, int), random.choice([1.0, 3.0], rows)


def permuted(scoring, repeats=3):
    return lambda explainer: [
        (r.importances_mean[:2], r.interval[:2]) for r in [explainer.permutation_importance(scoring, repeats)]
    ]


ESTIMATES = {
    **{name: permuted(name) for name in ("f1", "balanced_accuracy", "gini", "average_precision")},
    "exact": permuted("neg_brier_score", "exact"),
    "mean |SHAP|": lambda e: [(r.mean_abs, r.interval) for r in [e.shap_summary()]],
    "PDP": lambda e: [
        (r.average[0], r.interval[0]) for r in e.partial_dependence(list(EDGES), custom_values=EDGES).values()
    ],
    "ALE": lambda e: [(r.effect[0], r.interval[0]) for r in e.ale("a", edges=EDGES).values()],
    "ALE of a category": lambda e: [(r.effect[0], r.interval[0]) for r in e.ale("kind", edges=EDGES).values()],
}


@pytest.fixture(scope="module")
def simulation():
    options = {"n_estimators": 10, "max_depth": 3, "enable_categorical": True, "max_bin": 32, "n_jobs": 1}
    model = xgboost.XGBClassifier(**options).fit(*draw(4000, 0)[:2])

    def explainer(rows, seed):
        X, y, weights = draw(rows, seed)
        return Explainer(model, X, y, sample_weight=weights, random_state=seed, device="cpu")

    return explainer(300_000, 1), [explainer(1000, seed) for seed in range(2, 2 + SKEWED_TRIALS)]


@pytest.mark.parametrize("name", ESTIMATES)
def test_intervals_cover_95_percent(name, simulation):
    def found(explainer):
        return [np.concatenate(arrays) for arrays in zip(*ESTIMATES[name](explainer), strict=True)]

    population, samples = simulation
    samples = samples[: SKEWED_TRIALS if "SHAP" in name else TRIALS]  # |SHAP| has long tails
    truth = found(population)[0]
    estimates, intervals = map(np.array, zip(*map(found, samples), strict=True))
    covered = (intervals[..., 0] < truth) & (truth < intervals[..., 1])
    print(f"{name}: {covered.mean():.3f}")
    # Three standard errors of a share, and of a standard deviation, from this many trials.
    assert covered.mean() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / len(samples))
    np.testing.assert_allclose(
        np.diff(intervals).mean(axis=0)[:, 0] / 3.92, estimates.std(axis=0), rtol=3 / np.sqrt(2 * len(samples))
    )


def test_integer_weights_equal_repeated_rows():
    case, times = fitted("xgboost multiclass"), np.arange(ROWS) % 3
    rows = np.repeat(np.arange(ROWS), times)
    grid = {"income": [-3, -1, 0, 1, 3], "debt": [0, 1, 2, 40], "home": ["room", "flat", "house"]}

    def numbers(explainer, background):
        return [
            explainer.permutation_importance("f1_macro").baseline_score,
            explainer.shap_summary(**background).mean_abs,
            explainer.shap_interaction_summary().mean_abs,
            explainer.partial_dependence([("income", "home")], custom_values=grid)["income", "home"].average,
            *(result.effect for result in explainer.ale(["income", "home", ("income", "debt")], edges=grid).values()),
            explainer.monotonicity("debt", custom_values=grid)["debt"].step_share,
            explainer.h_statistic([("income", "home")]).overall,
        ]

    weighted = numbers(case.explainer(sample_weight=times), {"background": case.X, "background_weight": times})
    repeated = numbers(Explainer(case.model, case.X.iloc[rows], case.y[rows]), {"background": case.X.iloc[rows]})
    for ours, theirs in zip(weighted, repeated, strict=True):
        assert_close(ours, theirs, 1e-6)


def test_a_quantile_grid_is_at_percentiles():
    case = fitted("xgboost binary")
    result = case.explainer().partial_dependence("debt", 7, grid="quantile")["debt"]
    assert_close(result.grid_values[0], np.nanquantile(case.X["debt"], np.linspace(0.05, 0.95, 7)), 1e-12)


def test_levels_are_ordered_by_similarity_unless_they_have_an_order():
    random = np.random.default_rng(0)
    codes = random.integers(5, size=2000)
    X = pd.DataFrame({"size": codes + random.normal(size=2000), "kind": np.array(list("cadbe"))[codes]})

    def order(rows):
        return "".join(Explainer(lambda rows: rows["size"], rows).ale("kind")["kind"].grid_values[0])

    assert order(X) in ("cadbe", "ebdac")
    assert order(X.assign(kind=pd.Categorical(X["kind"], list("edcba"), ordered=True))) == "edcba"


def test_a_constrained_model_has_no_break_and_an_additive_one_no_interaction():
    X, y, _ = draw(3000, 0)
    options = {"monotone_constraints": {"a": 1}, "interaction_constraints": [["a"], ["b", "kind"]]}
    explainer = Explainer(xgboost.XGBClassifier(enable_categorical=True, **options).fit(X, y), X)
    results = explainer.monotonicity()
    assert list(results) == ["a", "b"] and results["a"].share == 0 and results["b"].share > 0.5
    statistic = explainer.h_statistic(response="raw")
    assert statistic.pairs == [("b", "kind")] and statistic.overall[0] < 1e-10 < 0.01 < statistic.pairwise[0]


def test_the_ale_interval_of_a_category_is_the_spread_of_its_rows_influences():
    X, y, weights = draw(60, 3)
    X["kind"] = pd.Categorical(np.array(list("vwxyz"))[np.arange(60) % 5])
    model = xgboost.XGBRegressor(n_estimators=9, enable_categorical=True).fit(X, X["a"] * X["kind"].cat.codes)

    def ale(weights):
        return Explainer(model, X, sample_weight=weights).ale("kind", edges={"kind": list("xvzwy")})["kind"]

    result = ale(weights)
    influences = [(ale(weights * (1 + 1e-6 * row)).effect - result.effect) / 1e-6 for row in np.eye(60)]
    assert_close(np.diff(result.interval)[..., 0] / (2 * 1.959964), np.sqrt(np.square(influences).sum(axis=0)), 1e-5)


def test_ale_of_tens_of_thousands_of_levels():
    X = pd.DataFrame({"town": pd.Categorical(np.arange(50_000))})
    result = Explainer(lambda rows: rows["town"].cat.codes, X).ale()["town"]
    assert_close(result.effect[0], np.arange(50_000) - 24_999.5, 1e-9)
