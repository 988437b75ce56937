"""Times every method on the *credit* model through the API and on a LocalCluster, and then the commands.

python benchmarks/interfaces.py
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import models
from distributed import Client, LocalCluster
from timing import print_header, print_row, timed

from gpuxai import Explainer

SIZES = 1000, 100_000
COMMAND_ROWS = 1000, 1_000_000
GROUPS = {"first": ["x0", "x1", "x2"], "second": ["x3", "x4"]}
METHODS = {
    "permutation importance": lambda e: e.permutation_importance(),
    "… of groups": lambda e: e.permutation_importance(groups=GROUPS),
    "… exact": lambda e: e.permutation_importance(n_repeats="exact"),
    "… F1 and multiclass AUC": lambda e: e.permutation_importance(["f1_macro", "roc_auc_ovr"]),
    "… in 4 segments": lambda e: e.permutation_importance(by="region"),
    "SHAP summary": lambda e: e.shap_summary(),
    "… of groups ": lambda e: e.shap_summary(groups=GROUPS),
    "… against 10,000 rows": lambda e: e.shap_summary(models.rows("credit", 10_000, seed=2)[0]),
    "interaction summary": lambda e: e.shap_interaction_summary(),
    "all PDPs with ICE": lambda e: e.ice(),
    "a 2-way PDP, 100 × 100": lambda e: e.partial_dependence([("x0", "x1")]),
    "all ALEs": lambda e: e.ale(),
    "ALE of a pair": lambda e: e.ale([("x0", "x1")]),
    "monotonicity": lambda e: e.monotonicity(),
    "H², 500 rows": lambda e: e.h_statistic(),
}


def table(rows):
    X, y = models.rows("credit", rows)
    return X.assign(y=y, region=X.index % 4)


def seconds(method, *arguments, **options):
    return f"{timed(lambda: method(Explainer(*arguments, **options)), 1)[1][0]:.2f}"


def time_methods(model, client, folder):
    print_header(
        ["dask"], "method", *(f"{rows:,} rows, s" for rows in SIZES), "the same from Parquet on a LocalCluster"
    )
    frames, path = [table(rows) for rows in SIZES], folder / "parts"
    path.mkdir()
    for part in range(4):
        frames[-1][part * SIZES[-1] // 4 :][: SIZES[-1] // 4].to_parquet(path / f"{part}.parquet")
    for name, method in METHODS.items():
        for where in (None, client):
            method(Explainer(model, frames[0][:64], "y", client=where))
        print_row(
            name,
            *(seconds(method, model, frame, "y") for frame in frames),
            seconds(method, model, path, "y", client=client),
        )
    conditional = partial(Explainer.shap_values, background=frames[0], conditional=True)
    print_row("conditional SHAP, 100 rows", seconds(conditional, model, frames[0][:100]), "", "")


def time_commands(model, folder):
    print_header([], "command, in a new process", *(f"{rows:,} Parquet rows, s" for rows in COMMAND_ROWS))
    model.save_model(folder / "model.ubj")
    for rows in COMMAND_ROWS:
        table(rows).to_parquet(folder / f"{rows}.parquet")
    for command, options in (("report", ["--target", "y"]), ("shap", ["--reasons", "4", "--adverse", "0"])):
        calls = [
            [
                sys.executable,
                "-m",
                "gpuxai",
                command,
                "--model",
                "model.ubj",
                "--data",
                f"{rows}.parquet",
                "--out",
                command,
            ]
            for rows in COMMAND_ROWS
        ]
        runs = [partial(subprocess.run, call + options, cwd=folder, check=True, capture_output=True) for call in calls]
        print_row(f"`gpuxai {command}`", *(f"{timed(run, 1)[1][0]:.1f}" for run in runs))


if __name__ == "__main__":
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with tempfile.TemporaryDirectory() as folder:
        with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
            time_methods(models.model("credit"), client, Path(folder))
        print()
        time_commands(models.model("credit"), Path(folder))
