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
