"""Times the plots of a very long SHAP result, and the whole report command on a CSV file.

    python benchmarks/drawing.py --rows 10000000
    python benchmarks/drawing.py --csv credit_score.csv.gz --target Credit_Mix

A plot's time runs from the call to the finished PNG. The command's includes starting Python.
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import matplotlib
import pandas as pd
import xgboost
from matplotlib import pyplot
from models import rows
from timing import median, print_header, print_row, timed

import gpuxai

MATRIX_FEATURES = 4
"""The whole matrix of interactions has the square of this for each row."""


def save(plot) -> None:
    plot()
    pyplot.savefig(io.BytesIO(), format="png")
    pyplot.close()


def explainer(count: int, features: int) -> gpuxai.Explainer:
    """The model is small, because a plot's time depends on the result's size alone."""
    X, y = rows("credit", 20_000, seed=0)
    model = xgboost.XGBClassifier(n_estimators=20, max_depth=4).fit(X.iloc[:, :features], y > 1)
    return gpuxai.Explainer(model, rows("credit", count)[0].iloc[:, :features])


def time_plots(count: int) -> None:
    def row(name: str, result, plot) -> None:
        print_row(name, f"{count:,} × {len(result.feature_names)}", f"{median(timed(partial(save, plot))[1]):.2f}")

    print_header(["matplotlib"], "plot", "rows × features", "seconds")
    result = explainer(count, 22).shap_values()
    row("beeswarm", result, result.plot_beeswarm)
    row("dependence", result, partial(result.plot_dependence, "x0", color="x1"))
    del result
    result = explainer(count, MATRIX_FEATURES).shap_interaction_values()
    row("matrix of interactions", result, result.plot)
    row("grid of interactions", result, result.plot_grid)
    row("one pair", result, partial(result.plot_pair, "x0", "x1"))


def time_report(csv: Path, target: str) -> None:
    frame = pd.read_csv(csv)
    X = frame.drop(columns=target)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = xgboost.XGBClassifier(n_estimators=100, max_depth=6, learning_rate=0.1, enable_categorical=True)
    with tempfile.TemporaryDirectory() as name:
        saved, out = Path(name, "model.json"), Path(name, "review")
        model.fit(X, frame[target].astype("category").cat.codes).save_model(saved)
        command = [sys.executable, "-m", "gpuxai", "report", "--model", saved, "--data", csv, "--target", target]
        run = partial(subprocess.run, [*command, "--out", out], check=True, stdout=subprocess.DEVNULL)
        run()  # compiles the kernels, if they are not cached
        whole = median(timed(run)[1])
        seconds = json.loads((out / "manifest.json").read_text())["seconds"]
        size = (out / "report.html").stat().st_size / 1e6
    print_header(["xgboost"], "rows × features", "command (s)", "methods (s)", "tables and page (s)", "page (MB)")
    parts = whole, seconds["methods"], seconds["total"] - seconds["methods"], size
    print_row(f"{len(X):,} × {X.shape[1]}", *(f"{own:.1f}" for own in parts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the results that are plotted")
    parser.add_argument("--csv", type=Path, help="time the report of a classifier on this file instead")
    parser.add_argument("--target", default="Credit_Mix")
    arguments = parser.parse_args()
    matplotlib.use("agg")
    if arguments.csv:
        time_report(arguments.csv, arguments.target)
    else:
        time_plots(arguments.rows)
