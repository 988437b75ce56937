"""Each condition is planted and found, and clean models raise no alarm."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from gpuxai import Explainer
from gpuxai.report.findings import KINDS
from gpuxai.report.rules import RULES
from gpuxai.report.rules.wording import ends, number, percent

ROWS = 1500
RISING = {"a": "increasing"}


def table(seed=0, rows=ROWS):
    return pd.DataFrame(np.random.default_rng(seed).uniform(-2, 2, (rows, 4)), columns=list("abcd"))


def noise(seed, rows=ROWS):
    return np.random.default_rng([seed, 1]).normal(size=rows)


def boosted(X, y, **options):
    kind = xgboost.XGBRegressor if y.dtype.kind == "f" else xgboost.XGBClassifier
    return kind(**{"n_estimators": 60, "max_depth": 3, "learning_rate": 0.1, "n_jobs": 1} | options).fit(X, y)


def learned(X, y, **request):
    """The review, on the second half of the rows, of trees that were fitted to the first."""
    half = len(X) // 2
    return Explainer(boosted(X[:half], y[:half]), X[half:], y[half:]).review(**request)


def exact(function, X=None, **request):
    """The review of a function, whose every curve is known."""
    X = table(rows=400) if X is None else X
    return Explainer(function, X, function(X) + 0.3 * noise(0, len(X))).review(**request)


def found(review, kind):
    return [finding for finding in review.findings if finding.kind == kind]


def features(review, kind):
    return [finding.features for finding in found(review, kind)]


def test_every_kind_has_a_rule_and_alarms_come_first():
    assert list(RULES) == list(KINDS)
    assert [kind.level for kind in KINDS.values()] == sorted(kind.level for kind in KINDS.values())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("task", ["regression", "binary", "rare", "multiclass"])
def test_a_clean_model_raises_no_alarm(task, seed):
    X = table(seed, 4 * ROWS)
    score = 1.2 * X["a"] - X["b"] + 0.7 * X["c"] + 0.9 * noise(seed, len(X))
    cuts = {"binary": [0], "rare": [3], "multiclass": [-1, 1]}
    y = score if task == "regression" else pd.Series(np.digitize(score, cuts[task]))
    directions = {"a": {"0": "decreasing", "2": "increasing"}} if task == "multiclass" else RISING
    review = learned(X, y, directions=directions)
    assert not review.unchecked and not review.left_out
    # These are true of trees, which move in steps, and need interactions for the log-odds of a middle or rare class.
    notes = {"drivers", "ignored", "wiggle", "jump", *["interaction"] * (task in ("rare", "multiclass"))}
    assert {finding.kind for finding in review.findings} <= notes, review
    assert features(review, "drivers")[0][:2] == ("a", "b")


def test_a_smooth_additive_model_has_only_drivers():
    X = table(rows=500).assign(d=lambda X: np.exp(2 * X["d"]))
    y = (X["a"] - X["b"] + X["c"] + noise(0, 500) > 0).astype(int)
    linear = Explainer(LogisticRegression().fit(X, y), X, y).review(directions=RISING)
    # The logarithm climbs far in the first step of the grid, which passes many rows.
    skewed = exact(lambda X: X["a"] - X["b"] + X["c"] + np.log(X["d"]), X, directions=RISING)
    for review in (linear, skewed):
        assert {finding.kind for finding in review.findings} <= {"drivers", "ignored"}, review


def test_drivers_and_ignored_features_have_their_shares():
    review = exact(lambda X: 3 * X["a"] + 2 * X["b"] + 0.02 * X["c"])
    shap = review.tables["importance"].set_index("feature")["mean_abs_shap"]
    (drivers,), (unused, barely) = found(review, "drivers"), found(review, "ignored")
    assert drivers.features == ("a", "b") and drivers.value == pytest.approx(shap[["a", "b"]].sum() / shap.sum())
    assert (unused.features, unused.value, barely.features) == (("d",), 0, ("c",))
    assert f"a ({shap['a'] / shap.sum():.0%})" in drivers.sentence


def test_noise_that_mdi_rates_is_found():
    X = table(rows=2000).assign(a=lambda X: X["a"].round(), b=lambda X: X["b"].round())[["a", "b", "c"]]
    y = (X["a"] + X["b"] + 1.5 * noise(0, 2000) > 0).astype(int)
    forest = RandomForestClassifier(15, random_state=0).fit(X[:800], y[:800])
    (finding,) = found(Explainer(forest, X[800:], y[800:]).review(), "mdi")
    assert (finding.features, finding.level) == (("c",), "alarm")
    assert finding.value == pytest.approx(forest.feature_importances_[2])


def test_copies_hide_each_other_but_a_group_of_strangers_does_not():
    X = table(rows=600).assign(d=lambda X: X["a"] + 0.1 * noise(5, 600))

    def model(X):
        return X["a"] + X["d"] + 2 * X["b"] * X["c"]

    (finding,) = found(exact(model, X), "correlated")
    assert finding.features == ("a", "d") and "association 1.00" in finding.sentence
    assert not found(exact(model, X, groups={"strangers": ["b", "c"]}), "correlated")
    assert "correlated" in exact(model, X, groups=None).unchecked


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_a_leak_is_found(task):
    X = table()
    score = X["a"] - X["b"] + noise(0)
    y = score if task == "regression" else pd.Series(np.digitize(score, [0] if task == "binary" else [-1, 1]))
    (finding,) = found(learned(X.assign(d=y + 0.2 * noise(1)), y), "leak")
    assert (finding.features, finding.level) == (("d",), "alarm") and finding.value > 0.9


@pytest.mark.parametrize("groups", [None, {"others": ["c", "d"]}])
def test_copies_that_are_not_grouped_leave_the_leak_unchecked(groups):
    X = table().assign(b=lambda own: own["a"] + 0.01 * noise(1))
    y = X["a"] + X["b"]
    review = Explainer(lambda rows: rows["a"] + rows["b"], X, y).review(groups=groups)
    assert "go together" in review.unchecked["leak"] and "correlated" in review.unchecked
    assert (
        "leak" not in Explainer(lambda rows: rows["c"] + rows["d"], X, X["c"] + X["d"]).review(groups=groups).unchecked
    )


def test_a_leak_in_two_copies_is_found_but_a_lone_weak_feature_is_none():
    X = table(rows=400).assign(b=lambda X: X["a"] + 0.05 * noise(1, 400))
    assert features(exact(lambda X: X["a"] + X["b"] + 0.1 * X["c"], X), "leak") == [("a", "b")]
    assert not found(exact(lambda X: 0.1 * X["c"]), "leak")


def test_jumps_are_found_with_their_places_and_sizes():
    X = table(rows=400).assign(a=lambda X: (4 * X["a"] + 9).round())
    (finding,) = found(exact(lambda X: -2.0 * (X["a"] > 12) - 0.5 * (X["a"] > 4) + X["b"] + X["c"], X), "jump")
    assert finding.features == ("a",) and finding.value == pytest.approx(-2)
    assert "between 4 and 5, and down" in finding.sentence and finding.sentence.endswith("between 12 and 13.")


BREAKS = {
    "a dip": lambda X: X["a"] - 1.2 * X["a"].between(0, 0.5) + X["b"],
    "a weak effect the wrong way": lambda X: -0.04 * X["a"] + X["b"],
    "a drop in the tail": lambda X: X["a"] - (X["a"] > 1.93) + X["b"],
    "some rows the wrong way": lambda X: X["a"] * np.where(X["c"] > 1, -0.6, 1) + X["b"],
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_direction_is_an_alarm(name):
    review = exact(BREAKS[name], directions=RISING)
    (finding,) = found(review, "monotonicity")
    share = (table(rows=400)["c"] > 1).mean() if name.startswith("some") else 1
    assert (finding.features, finding.level, finding.value) == (("a",), "alarm", pytest.approx(share))
    assert "should never fall" in finding.sentence and not found(review, "wiggle") + found(review, "reversal")


def test_a_category_that_is_a_number_is_named_as_it_is_spelled():
    X = table(rows=400)
    X["b"] = pd.qcut(X["a"], 3, labels=[0.125, 1.125, 20451.5])
    low = X["a"].quantile(0.2)
    review = exact(lambda X: -1.0 * (X["b"] == 20451.5) * (1 + 9 * (X["a"] < low)), X, directions={"b": "increasing"})
    assert "from 1.125 to 20451.5," in found(review, "monotonicity")[0].sentence
    (gap,) = (own.sentence for own in found(review, "pdp-ale") if own.features == ("b",))
    assert " at 20451.5." in gap


def test_a_small_break_is_only_a_wiggle():
    review = exact(lambda X: X["b"] - X["a"] + 0.15 * (X["a"] > 0), directions={"a": "decreasing", "b": "increasing"})
    assert features(review, "wiggle") == [("a",)] and not found(review, "monotonicity")
    assert "should never rise" in found(review, "wiggle")[0].sentence


def test_a_u_shape_is_a_reversal_but_a_middle_class_is_not():
    (finding,) = found(exact(lambda X: X["a"] ** 2 + X["b"]), "reversal")
    assert finding.features == ("a",) and finding.value == pytest.approx(3.1, abs=0.3)  # about 1.8², at a percentile

    def classes(X):
        score = 2 * X["a"] + 2 * X["b"] ** 2 - 2
        return softmax(np.column_stack([-score, 0 * score + 1.5, score]), axis=1)

    assert features(Explainer(classes, table(rows=400)).review(), "reversal") == [("b",)]


def test_pdp_and_ale_disagree_where_the_model_is_wild_off_the_data():
    X = table(rows=600).assign(b=lambda X: X["a"] + 0.1 * noise(1, 600))
    wild = exact(lambda X: X["c"] + X["b"] + 2.0 * (X["a"] - X["b"] > 1), X)
    assert ("a",) in features(wild, "pdp-ale") and ("c",) not in features(wild, "pdp-ale")
    assert not found(exact(lambda X: X["c"] + X["b"] + 2.0 * (X["a"] > 1), X), "pdp-ale")


def test_an_interaction_is_found_in_trees_and_in_a_function():
    def model(X):
        return X["a"] * (1 + X["b"]) + X["c"]

    X = table()
    for review in (learned(X, model(X)), exact(model)):
        (finding,) = found(review, "interaction")
        # The product holds 4/7 of the joint variance. The sample and the trees blur that.
        assert finding.features == ("a", "b") and finding.value == pytest.approx(4 / 7, abs=0.2)


def test_what_cannot_be_checked_is_named():
    review = Explainer(lambda X: expit(X["a"]), table(rows=100)).review()
    assert set(review.unchecked) == {"leak", "mdi", "correlated", "monotonicity", "wiggle"}
    assert "no target" in review.unchecked["leak"] and "not checked (leak)" in repr(review)
    assert "at least 50 rows" in exact(lambda X: X["a"], table(rows=49)).unchecked["leak"]


def test_a_constant_model_has_nothing_to_find():
    review = Explainer(lambda X: 0 * X["a"] + 7.1, table(rows=100), noise(0, 100)).review(directions=RISING)
    assert [(finding.kind, finding.features) for finding in review.findings] == [("ignored", tuple("abcd"))]


def test_numbers_read_well():
    assert [number(value) for value in (0.04321, -0.0, 12345.6, 3e-9)] == ["0.043", "0", "12,346", "3e-09"]
    assert ends(1000.123, 1000.141) == ["1000.123", "1000.141"] and ends("low", "high") == ["low", "high"]
    shares = 0, 0.0004, 0.005, 0.5, 0.995, 0.9999, 1
    assert list(map(percent, shares)) == ["0%", "under 0.1%", "0.5%", "50%", "99.5%", "over 99.9%", "100%"]
