"""`gpuxai demo`: trains a 3-class model on made-up credit records, and explains it on others."""

from pathlib import Path

import xgboost

from gpuxai.datasets import CLASSES, TARGET, make_credit
from gpuxai.explainer import Explainer
from gpuxai.methods.arguments import whole_number

TRAINING_ROWS = 50_000
MOST_IN_MEMORY = 1 << 18
DIRECTIONS = {name: {"Good": "decreasing"} for name in ("Interest_Rate", "Delay_from_due_date")}


def run_demo(rows: int, out: str) -> Path:
    lazy = whole_number("--rows", rows, 1) > MOST_IN_MEMORY
    training = make_credit(TRAINING_ROWS, seed=1)
    model = xgboost.XGBClassifier(n_estimators=100, max_depth=5, learning_rate=0.1, enable_categorical=True)
    model.fit(training.drop(columns=TARGET), training[TARGET].cat.codes)
    holdout = make_credit(rows, partition_rows=MOST_IN_MEMORY if lazy else None)
    return Explainer(model, holdout, TARGET, class_names=CLASSES).report(out, directions=DIRECTIONS)
