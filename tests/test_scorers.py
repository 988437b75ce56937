"""Every scorer against scikit-learn's or SciPy's, shuffle by shuffle."""

import numpy as np
import oracles
import pytest
from cases import ROWS, fitted
from oracles import assert_close
from scipy import stats
from sklearn import metrics
from test_contract import WEIGHTS, shuffle_ranks

from gpuxai import InputError
from gpuxai.methods.scoring import ranking
from gpuxai.methods.scoring.catalog import names_for

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def reference(name, case, weights):
    def chances(X):
        return case.predict(X)[:, 0]

    if name == "gini":
        return lambda X: 2 * metrics.roc_auc_score(case.y, chances(X), sample_weight=weights) - 1
    if name == "ks":
        return lambda X: stats.ks_2samp(
            *(np.repeat(chances(X), (2 * weights * (case.y == k)).astype(int)) for k in (0, 1))
        )[0]
    if name == "neg_brier_score" and case.outputs > 1:
        truth = case.y[:, None] == case.model.classes_
        return lambda X: -np.average(((case.predict(X) - truth) ** 2).sum(axis=1), weights=weights)
    return lambda X: metrics.get_scorer(name)(case.model, X, case.y, sample_weight=weights)


@pytest.mark.parametrize("model", ["xgboost binary", "extra trees binary", "xgboost multiclass", "forest multiclass"])
def test_every_named_scorer(model, device):
    case = fitted(model)
    names = names_for(case.explainer()._study.model.task)
    for weights, own in ((WEIGHTS, [n for n in names if "ovo" not in n]), (None, [n for n in names if "ovo" in n])):
        explainer = case.explainer(sample_weight=weights, device=device.name)
        for name, result in (explainer.permutation_importance(own, 1) if own else {}).items():
            score = reference(name, case, weights)
            assert_close(result.baseline_score, score(case.X), 1e-6)
            assert_close(
                result.importances, oracles.permutation_importance(score, case.X, shuffle_ranks(ROWS, 6, 1)), 1e-6
            )


@pytest.mark.parametrize("measure", [ranking.auc, ranking.gini, ranking.ks, ranking.average_precision])
def test_gradients_are_the_scores_derivatives(measure):
    histograms = np.random.default_rng(0).random((2, 9))
    score, *gradients = measure(*histograms)
    steps = 1e-7 * np.eye(18).reshape(18, 2, 9)
    assert_close(np.ravel(gradients), [(measure(*(histograms + step))[0] - score) / 1e-7 for step in steps], 1e-6)


@pytest.mark.parametrize("repeats", [2, "exact"])
def test_the_users_own_loss(repeats, place):
    def squared(y, prediction):
        return (y - prediction) ** 2

    def missed(y, chances):
        return chances.argmax(axis=1) != y

    for model, loss, name in (
        ("tree regression", squared, "neg_mean_squared_error"),
        ("forest multiclass", missed, "accuracy"),
    ):
        results = fitted(model).explainer(**place).permutation_importance({"own": loss, "named": name}, repeats)
        assert_close(results["own"].importances, results["named"].importances, 1e-9)
        assert results["own"].unit == "rise in own"


@pytest.mark.parametrize(
    "options, message",
    [
        ({"scoring": "roc_auc", "n_repeats": "exact"}, "adds over rows, and roc_auc does not"),
        ({"groups": {"money": ["income", "debt"]}, "n_repeats": "exact"}, "takes no groups"),
        ({"scoring": lambda y, prediction: 1.0}, "one loss for each row"),
        ({"scoring": metrics.get_scorer("accuracy")}, r"loss\(y, prediction\)|one loss for each row"),
        ({"scoring": lambda y, prediction: np.where(y, np.inf, 0)}, "not finite"),
        ({"scoring": [lambda y, p: y - p, lambda y, p: p - y]}, "same name"),
        ({"groups": {"a": ["income"], "b": ["debt", "income"]}}, "'income' is in the group 'a', and again in 'b'"),
        ({"groups": {"loans": ["income"]}}, "name of a feature that is not in it"),
        ({"groups": {"money": "income"}}, "must be a list"),
        ({"groups": [["income"]]}, "groups must be"),
        ({"by": "region"}, "no column 'region'"),
        ({"by": np.arange(3)}, "by has 3 values"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        fitted("xgboost binary").explainer().permutation_importance(**options)
