"""Times every method through the API and on a LocalCluster, and then the commands, from 100 rows to a million.

    python benchmarks/interfaces.py

The model is LightGBM's default on `make_credit`, which has three classes, categories and missing values.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
from distributed import Client, LocalCluster
from timing import print_header, print_row, timed

from gpuxai import Explainer
from gpuxai.datasets import TARGET, make_credit

SIZES = 100, 10_000, 1_000_000
FILE_ROWS = 250_000
TRAINING = make_credit(20_000, seed=1)
FEATURES = TRAINING.drop(columns=TARGET)
PAIR = "Interest_Rate", "Outstanding_Debt"
GROUPS = {"first": list(FEATURES)[:3], "second": list(FEATURES)[3:5]}
METHODS = {
    "permutation importance": lambda e: e.permutation_importance(),
    "… of groups": lambda e: e.permutation_importance(groups=GROUPS),
    "… exact": lambda e: e.permutation_importance(n_repeats="exact"),
    "… by F1 and AUC": lambda e: e.permutation_importance(["f1_macro", "roc_auc_ovr"]),
    "… by segment": lambda e: e.permutation_importance(by="Housing"),
    "SHAP summary": lambda e: e.shap_summary(),
    "… against 20,000 rows": lambda e: e.shap_summary(FEATURES),
    "interaction summary": lambda e: e.shap_interaction_summary(),
    "all PDPs with ICE": lambda e: e.ice(),
    "all raw PDPs without intervals": lambda e: e.partial_dependence(response="raw", interval=False),
    "a 2-way PDP, 30 × 30": lambda e: e.partial_dependence([PAIR], 30),
    "all ALEs": lambda e: e.ale(),
    "ALE of a pair": lambda e: e.ale([PAIR]),
    "monotonicity": lambda e: e.monotonicity(),
    "H², 500 rows at most": lambda e: e.h_statistic(),
}


def write_tables(folder):
    """As a folder of Parquet files, and as one CSV file."""
    frames = {rows: make_credit(rows) for rows in SIZES}
    for rows, frame in frames.items():
        (folder / str(rows)).mkdir()
        for part, own in frame.groupby(np.arange(rows) // FILE_ROWS):
            own.to_parquet(folder / str(rows) / f"{part}.parquet", index=False)
        frame.to_csv(folder / f"{rows}.csv", index=False)
    return frames


def time_methods(model, frames, client, folder):
    def seconds(method, table, client=None):
        return timed(lambda: method(Explainer(model, table, TARGET, client=client)), 1)[1][0]

    print_header(["lightgbm", "dask"], "method", *(f"{rows:,} rows" for rows in SIZES))
    for name, method in METHODS.items():
        for where in (None, client):
            seconds(method, frames[SIZES[1]][:1000], where)
        times = [(seconds(method, frames[rows]), seconds(method, folder / str(rows), client)) for rows in SIZES]
        print_row(name, *(f"{alone:.2f} / {on_dask:.2f}" for alone, on_dask in times))


def time_commands(model, folder):
    model.booster_.save_model(folder / "model.txt")
    classes = ["--class-names", *model.classes_]
    for command, options in (("report", ["--target", TARGET]), ("shap", ["--reasons", "4", "--adverse", "Bad"])):

        def seconds(data, command=command, options=options):
            call = [sys.executable, "-m", "gpuxai", command, "--model", "model.txt", "--data", data, "--out", command]
            run = partial(subprocess.run, call + options + classes, cwd=folder, check=True, capture_output=True)
            return timed(run, 1)[1][0]

        seconds(str(SIZES[1]))
        print_row(
            f"`gpuxai {command}`", *(f"{seconds(str(rows)):.1f} / {seconds(f'{rows}.csv'):.1f}" for rows in SIZES)
        )


if __name__ == "__main__":
    model = lightgbm.LGBMClassifier(verbose=-1).fit(FEATURES, TRAINING[TARGET])
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with tempfile.TemporaryDirectory() as name:
        frames = write_tables(folder := Path(name))
        with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
            time_methods(model, frames, client, folder)
        time_commands(model, folder)
