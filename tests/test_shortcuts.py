"""The paths that only many rows, or many methods at once, would take."""

import numpy as np
import oracles
import pytest
from cases import MODELS, ROWS, fitted, records
from oracles import assert_close
from test_contract import WEIGHTS, without_single_output
from test_contract_further import GROUPS, MEMBERS

from gpuxai import Explainer
from gpuxai.kernels import paths, patterns_tables
from gpuxai.methods.ale import Ale
from gpuxai.methods.ale_axes import Edges
from gpuxai.methods.dependence import Dependence
from gpuxai.methods.grids import Axes
from gpuxai.methods.monotonicity import Monotone
from gpuxai.methods.permutation import Permutation
from gpuxai.models import joining, trees


@pytest.fixture
def only_tables(monkeypatch):
    monkeypatch.setattr(patterns_tables, "ROWS_PER_CELL", 0)
    monkeypatch.setattr(paths, "STAGE_BYTES", 2048)
    monkeypatch.delattr(trees, "SoftTree")


@pytest.mark.parametrize("name", MODELS)
def test_path_dependent_values_from_tables(name, device, only_tables):
    case = fitted(name)
    explainer = case.explainer(device=device.name)
    result = explainer.shap_values()
    assert_close(result.values, without_single_output(oracles.shapley(case.worth, 6)), 1e-5)
    assert_close(result.values.sum(axis=1) + result.base_values, without_single_output(case.raw(case.X)), 1e-5)
    assert not result.values[:, -1].any() and result.background_rows is None
    expected = oracles.shapley_interactions(case.worth, 6)
    assert_close(explainer.shap_interaction_values().values, without_single_output(expected), 1e-5)
    worth = {
        known: case.worth[frozenset(case.X.columns.get_indexer([name for at in known for name in MEMBERS[at]]))]
        for known in oracles.coalitions(4)
    }
    assert_close(explainer.shap_values(groups=GROUPS).values, without_single_output(oracles.shapley(worth, 4)), 1e-5)


def test_many_rows_take_the_tables_and_get_the_same_values(monkeypatch):
    model, (X, _) = fitted("xgboost multiclass").model, records(70_001, 1)
    few = Explainer(model, X[-ROWS:]).shap_values().values
    monkeypatch.delattr(trees, "SoftTree")
    monkeypatch.setattr(paths, "STAGE_BYTES", 2048)
    assert_close(Explainer(model, X).shap_values().values[-ROWS:], few, 1e-6)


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
