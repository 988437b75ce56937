"""Times each kind of model and of table, with the path that it took, so that none falls off the fast one unnoticed.

python benchmarks/paths.py [models] [tables] [called]
"""

import sys
import tempfile
import warnings
from pathlib import Path

import catboost
import dask.dataframe
import lightgbm
import polars
import pyarrow
import xgboost
from sklearn import ensemble, inspection
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import median, print_header, print_row, timed

from gpuxai import Explainer
from gpuxai.datasets import TARGET, make_credit

warnings.simplefilter("ignore")
ROWS = 100_000
TEXT = ["Occupation", "Payment_of_Min_Amount", "Housing"]
METHODS = Explainer.shap_summary, Explainer.permutation_importance, Explainer.partial_dependence, Explainer.ale
COLUMNS = "path", "SHAP summary, µs a row", "permutation", "all PDPs", "all ALEs"


def records(count, seed):
    frame = make_credit(count, seed=seed)
    frame["Occupation"] = frame["Occupation"].cat.add_categories("Unknown").fillna("Unknown")
    return frame.drop(columns=TARGET), frame[TARGET].cat.codes.to_numpy()


def encoded(final):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    return make_pipeline(make_column_transformer((OneHotEncoder(), TEXT), remainder=numbers), final)


def booster(**options):
    return xgboost.XGBClassifier(n_estimators=100, learning_rate=0.1, enable_categorical=True, **options)


def time_methods(name, model, X, y):
    cells = []
    for method in METHODS:
        method(Explainer(model, X, y, max_rows=5000))
        result, seconds = timed(lambda method=method: method(Explainer(model, X, y)), 1)
        cells.append(f"{median(seconds) / result.n_rows * 1e6:.1f}")
    print_row(name, result.engine, *cells)


def time_models():
    print_header(["xgboost", "lightgbm", "catboost", "scikit-learn"], "model", *COLUMNS)
    quiet = {"verbose": 0, "allow_writing_files": False}
    models = {
        "XGBoost": booster(),
        "XGBoost, vector leaves": booster(multi_strategy="multi_output_tree"),
        "LightGBM": lightgbm.LGBMClassifier(verbose=-1),
        "CatBoost, one-hot": catboost.CatBoostClassifier(100, cat_features=TEXT, one_hot_max_size=16, **quiet),
        "HistGradientBoosting": ensemble.HistGradientBoostingClassifier(early_stopping=False),
        "Pipeline to XGBoost": encoded(booster()),
        "Pipeline to GradientBoosting": encoded(ensemble.GradientBoostingClassifier(max_features=4)),
        "Pipeline to a forest of depth 8": encoded(ensemble.RandomForestClassifier(max_depth=8, n_jobs=-1)),
    }
    for name, model in models.items():
        time_methods(name, model.fit(*records(20_000, 1)), *records(ROWS, 0))


def time_tables():
    print_header(["pandas", "pyarrow", "polars", "dask"], "table", *COLUMNS)
    model, (X, y) = booster().fit(*records(20_000, 1)), records(ROWS, 0)
    with tempfile.TemporaryDirectory() as folder:
        X.to_parquet(Path(folder, "rows.parquet"))
        X.to_csv(Path(folder, "rows.csv"), index=False)
        tables = {
            "NumPy": X.assign(**{name: X[name].cat.codes for name in TEXT}).to_numpy(float),
            "pandas": X,
            "pandas with text": X.astype(dict.fromkeys(TEXT, object)),
            "Polars": polars.from_pandas(X),
            "Arrow": pyarrow.table(X),
            "Dask, on its threads": dask.dataframe.from_pandas(X, npartitions=8),
            "Parquet": Path(folder, "rows.parquet"),
            "CSV": Path(folder, "rows.csv"),
        }
        for name, table in tables.items():
            time_methods(name, model, table, y)


def time_called():
    print_header(["scikit-learn"], "model", "rows", "permutation importance", "five PDPs")
    training = records(5000, 1)
    numbers = [name for name in training[0] if name not in TEXT]
    models = {
        "Pipeline to a logistic regression": (encoded(LogisticRegression()), False),
        "Pipeline to a neural network": (encoded(MLPClassifier(max_iter=5)), False),
        "logistic regression on an array": (LogisticRegression(), True),
    }
    for name, (model, bare) in models.items():
        for rows in (1000, 50_000):
            (X, y), (fit_X, fit_y) = records(rows, 0), training
            X = X.astype(dict.fromkeys(numbers, float))  # scikit-learn's PDP refuses integers
            if bare:
                X, fit_X = (frame[numbers].fillna(0).to_numpy(float) for frame in (X, fit_X))
            print_row(name, f"{rows:,}", *against_scikit_learn(model.fit(fit_X, fit_y), X, y))


def against_scikit_learn(model, X, y):
    """Its time over ours. It gets the faster of one process and one for each core."""
    features = [0, 2, 4, 6, 10]
    races = [
        (
            lambda: Explainer(model, X, y).permutation_importance(),
            [lambda jobs=jobs: inspection.permutation_importance(model, X, y, n_jobs=jobs) for jobs in (1, -1)],
        ),
        (
            lambda: Explainer(model, X).partial_dependence(features),
            [lambda: [inspection.partial_dependence(model, X, [at], method="brute") for at in features]],
        ),
    ]
    return [f"{min(timed(peer, 2)[1][0] for peer in peers) / timed(ours, 2)[1][0]:.1f}×" for ours, peers in races]


if __name__ == "__main__":
    for part in sys.argv[1:] or ["models", "tables", "called"]:
        {"models": time_models, "tables": time_tables, "called": time_called}[part]()
        print()
