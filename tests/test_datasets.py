"""The made-up credit records, and that the methods find what was planted in them."""

import numpy as np
import pandas as pd
import pytest
import xgboost

from gpuxai import Explainer, InputError
from gpuxai.datasets import TARGET, make_credit

NOISE = ["Occupation", "Postal_Zone", "Application_Hour"]


@pytest.fixture(scope="module")
def explainer():
    training = make_credit(30_000, seed=1)
    model = xgboost.XGBClassifier(n_estimators=40, max_depth=4, enable_categorical=True)
    return Explainer(model.fit(training.drop(columns=TARGET), training[TARGET].cat.codes), make_credit(8000), TARGET)


def test_the_records_look_like_credit_records():
    records = make_credit(20_000)
    assert records.shape == (20_000, 23)
    assert records[TARGET].value_counts(normalize=True).between(0.2, 0.5).sum() == 3
    assert records["Annual_Income"].corr(records["Monthly_Inhand_Salary"]) > 0.95
    assert {dtype.kind for dtype in records.dtypes} == {"i", "f", "O"}
    assert records.isna().mean()[["Occupation", "Credit_History_Age"]].between(0.03, 0.1).all()


def test_a_record_depends_on_its_seed_and_number_alone():
    whole = make_credit(40_000, seed=3)
    pd.testing.assert_frame_equal(
        make_credit(40_000, seed=3, partition_rows=7001).compute(), whole, check_categorical=False
    )
    pd.testing.assert_frame_equal(make_credit(5, seed=3), whole[:5])
    assert not make_credit(5, seed=4).equals(whole[:5])


def test_a_billion_records_are_lazy():
    assert make_credit(10**9, partition_rows=10**5).partitions[-1].compute().index[-1] == 10**9 - 1


@pytest.mark.parametrize("options", [{"n": 0}, {"n": 2.5}, {"seed": -1}, {"partition_rows": 0}])
def test_bad_sizes(options):
    with pytest.raises(InputError, match=next(iter(options))):
        make_credit(**options)


@pytest.mark.parametrize("method, field", [("partial_dependence", "average"), ("ale", "effect")])
def test_the_planted_thresholds_are_found(explainer, method, field):
    for feature, threshold in (("Interest_Rate", 12), ("Delay_from_due_date", 30)):
        curve = getattr(explainer, method)([feature])[feature]
        steepest = np.diff(getattr(curve, field)[explainer.output_names.index("Good")]).argmin()
        assert curve.grid_values[0][steepest] <= threshold < curve.grid_values[0][steepest + 1]


def test_the_planted_interaction_is_found(explainer):
    assert explainer.shap_interaction_summary().strongest_pairs(1) == [("Outstanding_Debt", "Payment_of_Min_Amount")]
    summary = explainer.shap_summary()
    partner = summary.partners[summary.feature_index("Outstanding_Debt"), summary.output_index("Bad")]
    assert summary.feature_names[partner] == "Payment_of_Min_Amount"


def test_noise_does_not_matter(explainer):
    importance = explainer.permutation_importance().to_frame().set_index("feature")["mean"]
    assert importance.idxmax() == "Interest_Rate" and importance[NOISE].abs().max() < 0.003
