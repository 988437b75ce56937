"""Agreement with shap, XGBoost and scikit-learn, where they are right."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import shap
import xgboost
from cases import MODELS, fitted
from oracles import assert_close
from sklearn import inspection

from gpuxai import Explainer, InputError

BOOSTERS = [name for name in MODELS if name.startswith("xgboost")]
NUMERIC_SKLEARN = [name for name in MODELS if name not in BOOSTERS and "categories" not in name]
ENGINE_PLACES = [("cpu", False), ("cpu", True), pytest.param("cuda", False, marks=pytest.mark.gpu)]


def native(case, **kind):
    matrix = xgboost.DMatrix(case.X, enable_categorical=True)
    try:
        values = case.model.get_booster().predict(matrix, strict_shape=True, **kind)
    except xgboost.core.XGBoostError:
        with pytest.raises(InputError, match="has no TreeSHAP for this model"):
            case.explainer().shap_interaction_values(engine="xgboost")
        pytest.skip("this XGBoost has no TreeSHAP for vector leaves")
    values = np.moveaxis(values, 1, -1)
    return values[..., 0] if case.outputs == 1 else values


@pytest.mark.parametrize("name", BOOSTERS)
@pytest.mark.parametrize("engine", ["gpuxai", "xgboost"])
@pytest.mark.parametrize("device, on_cluster", ENGINE_PLACES)
def test_both_engines_agree_with_xgboost(name, engine, device, on_cluster, request):
    case = fitted(name)
    explainer = case.explainer(device=device, client=request.getfixturevalue("client") if on_cluster else None)
    contributions, interactions = native(case, pred_contribs=True), native(case, pred_interactions=True)[:, :-1, :-1]
    values = explainer.shap_values(engine=engine)
    assert (values.engine, values.device) == (engine, device)
    assert_close(values.values, contributions[:, :-1])
    assert_close(values.base_values, contributions[:, -1])
    assert_close(explainer.shap_summary(engine=engine).mean_abs, abs(contributions[:, :-1]).mean(axis=0))
    everything = explainer.shap_interaction_values(engine=engine)
    assert_close(everything.values, interactions)
    assert_close(everything.base_values, contributions[:, -1])
    assert_close(explainer.shap_interaction_values(pairs=[(3, 0)], engine=engine).values, interactions[:, 3, :1])
    assert_close(explainer.shap_interaction_summary(engine=engine).mean_abs, abs(interactions).mean(axis=0))


@pytest.mark.parametrize("name", BOOSTERS[:3])
def test_mdi_is_total_gain(name):
    case = fitted(name)
    gains = case.model.get_booster().get_score(importance_type="total_gain")
    expected = np.array([gains.get(feature, 0) for feature in case.X])
    assert_close(case.explainer().impurity_importance().importances, expected / expected.sum(), 1e-6)


@pytest.mark.parametrize("name", NUMERIC_SKLEARN)
def test_shap_agrees_on_forests(name):
    case = fitted(name)
    peer, ours = shap.TreeExplainer(case.model), case.explainer()
    outputs = 1 if case.classifier and case.outputs == 1 else slice(None)
    assert_close(ours.shap_values().values, peer.shap_values(case.X)[..., outputs])
    assert_close(ours.shap_interaction_values().values, peer.shap_interaction_values(case.X)[..., outputs])


@pytest.mark.parametrize("name", ["xgboost vector leaves", "tree regression", "extra trees binary"])
def test_dependence_agrees_with_scikit_learn(name):
    case = fitted(name)
    X = case.X.astype(float)
    explainer = Explainer(case.model, X)
    for features in [("income",), ("loans",), ("income", "loans")]:
        ours = explainer.ice([features], grid_resolution=8)[features]
        grids = dict(zip(features, ours.grid_values, strict=True))
        kind = "both" if len(features) == 1 else "average"
        peer = inspection.partial_dependence(
            case.model, X, list(features), custom_values=grids, method="brute", kind=kind
        )
        assert_close(ours.average, peer["average"])
        if kind == "both":
            assert_close(ours.individual, peer["individual"])


@pytest.mark.parametrize("name", ["xgboost multiclass", "tree regression"])
def test_shuffles_agree_with_scikit_learn_within_their_noise(name):
    case, repeats = fitted(name), 60
    ours = case.explainer().permutation_importance(n_repeats=repeats)
    peer = inspection.permutation_importance(case.model, case.X, case.y, n_repeats=repeats, random_state=0)
    error = np.hypot(ours.importances_std, peer.importances_std) / np.sqrt(repeats)
    assert (abs(ours.importances_mean - peer.importances_mean) <= 4 * error).all()
    np.testing.assert_allclose(ours.importances_std, peer.importances_std, rtol=0.4)


@pytest.mark.parametrize("name", ["xgboost binary", "xgboost multiclass"])
def test_shaps_own_plots_take_our_values(name):
    case = fitted(name)
    explanation = case.explainer().shap_values().to_shap()
    if case.outputs > 1:
        assert list(explanation.output_names) == ["0", "1", "2"]
        explanation = explanation[..., 2]
    for draw in (shap.plots.beeswarm, shap.plots.bar, lambda e, show: shap.plots.waterfall(e[0], show=show)):
        draw(explanation, show=False)
        assert any("income" in label.get_text() for label in plt.gcf().axes[0].get_yticklabels())
        plt.close("all")
    for feature in ("income", "home"):
        assert shap.plots.scatter(explanation[:, feature], color=explanation, show=False).get_xlabel() == feature
        plt.close("all")
