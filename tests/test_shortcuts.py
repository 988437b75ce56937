"""The paths that only many rows, or many methods at once, would take."""

import numpy as np
import oracles
import pandas as pd
import pytest
from cases import MODELS, ROWS, fitted
from oracles import assert_close
from test_contract import WEIGHTS

from gpuxai import Explainer
from gpuxai.methods.ale import Ale
from gpuxai.methods.ale_axes import Edges
from gpuxai.methods.dependence import Dependence
from gpuxai.methods.grids import Axes
from gpuxai.methods.monotonicity import Monotone
from gpuxai.methods.permutation import Permutation
from gpuxai.models import joining


def test_stages_change_no_value(device, monkeypatch):
    """With more rows than the CPU takes through a stage together."""
    case = fitted("xgboost multiclass")
    expected = oracles.shapley(oracles.interventional_worth(case.raw, case.X, case.X), 6)
    monkeypatch.setattr("gpuxai.kernels.device.STAGE_BYTES", 512)
    monkeypatch.setattr("gpuxai.kernels.cpu.STAGED_BYTES", 0)
    explainer = Explainer(case.model, pd.concat([case.X] * 5), device=device.name)
    assert_close(explainer.shap_values(pd.concat([case.X] * 20)).values, np.tile(expected, (5, 1, 1)), 1e-5)


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith("xgboost")])
def test_one_sweep_gives_each_method_its_own_numbers(name, device, monkeypatch):
    case = fitted(name)
    offsets = np.random.default_rng(0).normal(size=(ROWS, case.outputs))
    explainer = case.explainer(device=device.name, sample_weight=WEIGHTS, offset=offsets, special_values={"loans": [0]})
    study, census = explainer._study, explainer._census

    def numbers():
        methods = [
            Dependence(study, census, ["home", "income", "debt"], Axes(study, 30, (0, 1), None), "auto"),
            Monotone(study, census, ["debt", "loans"], None, Axes(study, 30, (0, 1), None, "quantile"), "auto"),
            Ale(study, census, None, Edges(study, 9, None), "auto"),
            Permutation(study, census, "neg_log_loss" if case.classifier else "r2", 3),
        ]
        frames = [result.to_frame().select_dtypes("number") for result in study.explain(methods)]
        return [frame.to_numpy(float) for frame in frames], {ask.joint for own in methods for ask in own.asks}

    together, (joint,) = numbers()
    monkeypatch.setattr(joining, "MOST_CELLS", 0)
    alone, joints = numbers()
    assert joint and joints == {None}
    for ours, theirs in zip(together, alone, strict=True):
        assert_close(ours, theirs, 1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_pdps_without_intervals(name, place):
    case, features = fitted(name), ["income", "home", ("debt", "loans"), "loans"]
    explainer = case.explainer(special_values={"loans": [0]}, **place)
    ours = explainer.partial_dependence(features, 7, response="raw", interval=False)
    usual = explainer.partial_dependence(features, 7, response="raw")
    assert list(ours) == features and (ours.device, ours.n_rows, ours.unit) == (usual.device, ROWS, usual.unit)
    for key, curve in ours.items():
        expected = oracles.partial_dependence(case.raw, case.X, curve.feature_names, curve.grid_values)
        assert curve.interval is None and usual[key].interval is not None
        assert_close(curve.average, expected, 1e-5)
        pd.testing.assert_frame_equal(curve.to_frame(), usual[key].to_frame().drop(columns=["low", "high"]), atol=1e-5)


@pytest.mark.parametrize("rows", [4 * 8192, 4 * 8192 - 100, 4 * 6200])
def test_counted_pdps_of_batches_that_are_whole_blocks(rows):
    case = fitted("xgboost multiclass")
    explainer = Explainer(case.model, case.X.sample(rows, replace=True, random_state=0))
    ours, usual = (explainer.partial_dependence(response="raw", interval=wanted) for wanted in (False, True))
    for name, curve in usual.items():
        assert_close(ours[name].average, curve.average, 1e-5)


@pytest.mark.parametrize("response", ["raw", "auto"])
@pytest.mark.parametrize("given", ["sample_weight", "offset", "by"])
def test_declining_intervals_changes_no_average(given, response):
    arguments = {"sample_weight": WEIGHTS, "offset": np.random.default_rng(0).normal(size=(ROWS, 3))}
    explainer = fitted("xgboost multiclass").explainer(**{name: arguments[name] for name in arguments.keys() & {given}})
    options = {"response": response, "by": np.arange(ROWS) % 2 if given == "by" else None}
    ours, usual = (explainer.partial_dependence(interval=wanted, **options).to_frame() for wanted in (False, True))
    pd.testing.assert_frame_equal(ours, usual.drop(columns=["low", "high"]), atol=1e-5)


def test_too_many_walks_are_not_counted(monkeypatch):
    model = fitted("xgboost regression").explainer()._study.model
    monkeypatch.setattr("gpuxai.kernels.counting_tables.MOST_STEPS", 2 * len(model._tour.steps))
    assert model.leaf_counts([(0, 1), (2,), (0, 2)], "raw") and not model.leaf_counts([(0, 1), (0, 2), (1, 2)], "raw")


def test_pairs_are_ranked_with_the_weights():
    explainer = fitted("xgboost multiclass").explainer(sample_weight=WEIGHTS)
    values = explainer.shap_interaction_values()
    assert_close(values.strengths(), np.average(abs(values.values), 0, WEIGHTS), 1e-6)
    assert values.strongest_pairs() == explainer.shap_interaction_summary().strongest_pairs()
