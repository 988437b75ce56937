"""The command, as a real process where that matters."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from cases import fitted
from oracles import assert_close

from gpuxai.cli import main

ROOT = Path(__file__).parent.parent


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    case = fitted("xgboost binary")
    case.model.save_model(tmp_path / "model.ubj")
    case.X.assign(outcome=case.y).to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    monkeypatch.chdir(tmp_path)
    return ["report", "--model", "model.ubj", "--data", "rows.csv", "--target", "outcome", "--out", "review"]


@pytest.mark.parametrize("on_cluster", [False, True])
def test_the_report_has_the_numbers_of_the_api(arguments, on_cluster, client, capsys):
    scheduler = ["--scheduler", client.scheduler.address] if on_cluster else []
    assert main([*arguments, *scheduler, "--seed", "3", "--scoring", "roc_auc", "--repeats", "2"]) == 0
    assert capsys.readouterr().out.strip().endswith("report.html")
    expected = fitted("xgboost binary").explainer(random_state=3).permutation_importance("roc_auc", 2)
    assert_close(pd.read_csv("review/tables/permutation_importance.csv")["mean"], expected.importances_mean, 1e-9)


@pytest.mark.parametrize(
    "extra, message",
    [
        (["--target", "result"], "has no column 'result'"),
        (["--model", "rows.csv"], "'rows.csv' was not loaded"),
        (["--data", "model.ubj"], "model.ubj"),
        (["--data", "nothing"], "no Parquet or CSV file"),
        (["--out", "rows.csv"], "is not a folder"),
        (["--sep", "tab"], "split at '\\t', has no column"),
        (["--encoding", "klingon"], "not a text encoding"),
        (["--scoring", "r2"], "scoring must be one of"),
        (["--class-names", "only"], "2 classes"),
        (["--scheduler", "nonsense://"], "No Dask scheduler answers"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(arguments, extra, message, capsys):
    assert main(arguments + extra) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("gpuxai: error: ") and message in line
    assert sorted(os.listdir()) == ["model.ubj", "rows.csv"]


def test_a_bad_last_row_exits_with_2_and_no_traceback(arguments):
    lines = Path("rows.csv").read_text().splitlines()
    Path("rows.csv").write_text("\n".join(lines + lines[1:] * 40 + ["junk;" + lines[1].partition(";")[2]]))
    done = subprocess.run([sys.executable, "-m", "gpuxai", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "'income' has 'junk' in row 6150" in done.stderr
    assert sorted(os.listdir()) == ["model.ubj", "rows.csv"]


def test_the_demo_runs_from_a_built_wheel(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    code = f"import gpuxai.cli as c; assert {str(tmp_path)!r} in c.__file__; exit(c.main(['demo', '--rows', '900']))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    manifest = json.loads((tmp_path / "demo/manifest.json").read_text())
    assert "report.html" in manifest["files"] and "Interest_Rate" in (tmp_path / "demo/report.html").read_text()


def test_shap_writes_every_row_with_its_kept_columns_and_reasons(arguments):
    case = fitted("xgboost binary")
    case.X.assign(id=[f"{at:05d}" for at in range(len(case.X))]).to_csv("rows.csv", index=False)
    case.X[:60].to_parquet("approved.parquet")
    shap = ["shap", *arguments[1:5], "--out", "values", "--keep", "id", "--background", "approved.parquet"]
    values = case.explainer().shap_values(case.X[:60]).to_frame()
    for adverse, pushes in (("paid", -values), ("defaulted", values)):
        assert main([*shap, "--class-names", "paid", "defaulted", "--reasons", "4", "--adverse", adverse]) == 0
        written = pd.read_parquet("values")
        assert list(written["id"][:2]) == ["00000", "00001"] and written["reason_4"].isna().any()
        assert_close(written.filter(like="shap_"), values, 1e-6)
        for (_, row), (_, own) in zip(written.iterrows(), pushes.iterrows(), strict=True):
            assert list(row[[f"reason_{rank}" for rank in range(1, 5)]].dropna()) == list(
                own[own > 0].nlargest(4).index
            )
    assert main([*shap, "--reasons", "2"]) == main([*shap, "--reasons", "2", "--adverse", "late"]) == 2
    assert main([*shap, "--keep", "name"]) == 2
