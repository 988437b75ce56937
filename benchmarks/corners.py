"""Looks for slow corners: models that nothing was tuned to, each against its quickest peer, and cold starts.

    python benchmarks/corners.py [part of a model's name ...] [starts]

Our time includes reading the model. A peer's is scaled to 10,000 rows from as many as it does in about a second,
less the part that does not grow with the rows, which is counted once.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import catboost
import lightgbm
import models
import numpy as np
import pandas as pd
import PyALE
import shap
import xgboost
from sklearn import ensemble, inspection
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import print_header, print_row, timed

from gpuxai import Explainer

warnings.simplefilter("ignore")
ROWS, FEW_ROWS, PEER_FEATURES = 10_000, 100, 2


def table(rows, seed, features=20, levels=0, missing=0.0, text=False):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.lognormal(size=(rows, features))).add_prefix("x")
    score = np.log(X.iloc[:, :12]) @ np.linspace(1, 0.1, 12) + np.sin(X["x1"] * X["x2"]) + random.logistic(size=rows)
    X = X.mask(random.random(X.shape) < missing)
    for at in range(5 if levels else 0):
        codes = random.integers(levels, size=rows)
        X[f"c{at}"], score = pd.Categorical.from_codes(codes, range(levels)), score + np.sin(codes * (at + 1.0))
        if text:
            X[f"c{at}"] = [f"level {code}" for code in codes]
    return X, (score > 0).to_numpy(int)


def with_one_hot(model):
    encoder = OneHotEncoder(sparse_output=False), [f"c{at}" for at in range(5)]
    return make_pipeline(make_column_transformer(encoder, remainder=StandardScaler()), model)


CORNERS = {
    "LightGBM, 300 trees of 255 leaves": (lightgbm.LGBMClassifier(num_leaves=255, n_estimators=300, verbose=-1), {}),
    "LightGBM, missing values": (lightgbm.LGBMClassifier(verbose=-1), {"missing": 0.2}),
    "CatBoost, 1,000 trees": (catboost.CatBoostClassifier(verbose=0, allow_writing_files=False), {}),
    "a forest of 500 trees": (ensemble.RandomForestClassifier(500, min_samples_leaf=10, n_jobs=-1), {}),
    "XGBoost, 2,000 rounds": (xgboost.XGBClassifier(n_estimators=2000, max_depth=5, learning_rate=0.02), {}),
    "XGBoost, 500 features": (xgboost.XGBClassifier(), {"features": 500}),
    "XGBoost, 300 categories": (xgboost.XGBClassifier(enable_categorical=True), {"levels": 300}),
    "a Pipeline with text columns": (with_one_hot(xgboost.XGBClassifier()), {"levels": 8, "text": True}),
    "the same from CSV": (with_one_hot(xgboost.XGBClassifier()), {"levels": 8, "text": True}),
}


def own_shap(model, X, y):
    if isinstance(model, Pipeline):
        return own_shap(model[-1], model[:-1].transform(X), y)
    if isinstance(model, xgboost.XGBModel):
        return model.get_booster().predict(xgboost.DMatrix(X, enable_categorical=True), pred_contribs=True)
    if isinstance(model, lightgbm.LGBMModel):
        return model.predict(X, pred_contrib=True)
    if isinstance(model, catboost.CatBoost):
        return model.get_feature_importance(catboost.Pool(X), type="ShapValues", shap_mode="UsePreCalc")
    return shap.TreeExplainer(model).shap_values(X, check_additivity=False)


def some_pdps(model, X, y):
    return [
        inspection.partial_dependence(model, X, [at], grid_resolution=10, method="brute") for at in range(PEER_FEATURES)
    ]


def some_ales(model, X, y):
    one_class = SimpleNamespace(predict=lambda rows: model.predict_proba(rows)[:, -1])
    options = {"feature_type": "continuous", "grid_size": 40, "include_CI": False, "plot": False}
    return [PyALE.ale(X.dropna(subset=name), one_class, [name], **options) for name in X.columns[:PEER_FEATURES]]


def scaled(peer, model, X, y):
    """Its seconds for all the rows."""
    rows, seconds = [], []
    for count in (20, 100, 500, 2500, ROWS):
        rows.append(count), seconds.append(timed(partial(peer, model, X[:count], y[:count]), 1)[1][0])
        if len(rows) > 1 and seconds[-1] - min(seconds) > 0.5:
            break
    return seconds[-1] + (seconds[-1] - min(seconds)) / rows[-1] * (ROWS - rows[-1])


def time_corner(name, model, options, folder):
    model.fit(*table(20_000, 1, **options))
    X, y = table(ROWS, 0, **options)
    others = X.shape[1] / PEER_FEATURES
    one_core = os.cpu_count() if isinstance(model, ensemble.RandomForestClassifier) else 1
    shuffles = partial(inspection.permutation_importance, n_repeats=1)
    peer_seconds = {
        Explainer.shap_values: lambda: scaled(own_shap, model, X, y) / one_core,
        Explainer.permutation_importance: lambda: 5 * timed(partial(shuffles, model, X, y), 1)[1][0],
        Explainer.partial_dependence: lambda: 10 * others * timed(partial(some_pdps, model, X, y), 1)[1][0],
        Explainer.ale: lambda: others * timed(partial(some_ales, model, X, y), 1)[1][0],
    }
    tables, reading = {rows: X[:rows] for rows in (FEW_ROWS, ROWS)}, 0.0
    if "CSV" in name:
        for rows, frame in tables.items():
            tables[rows] = Path(folder, f"{rows}.csv")
            frame.to_csv(tables[rows], index=False)
        reading = timed(partial(pd.read_csv, tables[ROWS]))[1][0]
    cells, slowest = [], 0.0
    for method, peer in peer_seconds.items():
        few, ours = (timed(lambda n=n, m=method: m(Explainer(model, tables[n], y[:n])), 2)[1][0] for n in tables)
        cells.append(f"{ours:.2f} s, {(reading + peer()) / ours:.1f}×")
        slowest = max(slowest, few)
    print_row(name, *cells, f"{slowest:.2f} s")


def time_starts():
    print_header([], "a new process", "seconds")
    with tempfile.TemporaryDirectory() as folder:
        models.model("credit").save_model(Path(folder, "model.ubj"))
        models.rows("credit", ROWS)[0].to_parquet(Path(folder, "rows.parquet"))
        explain = "-m gpuxai shap --model model.ubj --data rows.parquet --out values"
        for name, command, repeats in (
            ("`import gpuxai`", "-c __import__('gpuxai')", 3),
            ("`gpuxai --help`", "-m gpuxai --help", 3),
            ("`gpuxai shap` of 10,000 rows, the first time", explain, 1),
            ("the same with compiled code cached", explain, 3),
        ):
            environment = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONDONTWRITEBYTECODE": ""}
            options = {"cwd": folder, "env": environment, "check": True, "capture_output": True}
            seconds = timed(partial(subprocess.run, [sys.executable, *command.split()], **options), repeats)[1]
            print_row(name, f"{seconds[repeats // 2]:.2f}")


if __name__ == "__main__":
    wanted = sys.argv[1:] or [""]
    print_header(["lightgbm", "catboost"], "model", "SHAP values", "permutation", "all PDPs", "all ALEs", "100 rows")
    for name, corner in CORNERS.items():
        if any(part in name for part in wanted):
            with tempfile.TemporaryDirectory() as folder:
                time_corner(name, *corner, folder)
    if any(part in "starts" for part in wanted):
        time_starts()
