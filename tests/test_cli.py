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

from gpuxai import Explainer
from gpuxai.cli import main
from gpuxai.report.tables import as_csv

ROOT = Path(__file__).parent.parent


@pytest.fixture
def arguments(tmp_path, monkeypatch, no_page):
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
        (["--repeats", "many"], "invalid int value"),
        (["--scoring", "accuracy", "nonsense"], "scoring must be one of"),
        (["--fail-on", "anything"], "invalid choice"),
        (["--fail-on", "monotonicity"], "cannot be checked without --direction"),
        (["--group", "money"], "a name and its features"),
        (["--group", "money", "income", "wage"], "no feature 'wage'"),
        (["--group", "money", "income", "--groups", "auto"], "not allowed with"),
        (["--special-values", "loans"], "a feature and its values"),
        (["--special-values", "loans", "few"], "has 'few'"),
        (["--direction", "income", "up"], "'increasing' or 'decreasing'"),
        (["--direction", "wage", "increasing"], "no feature 'wage'"),
        (["--direction", "income", "increasing", "late"], "no output 'late'"),
        (["--direction", "income", "increasing", "--direction", "income", "decreasing"], "both directions"),
        (["--by", "region"], "has no column 'region'"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(arguments, extra, message, capsys):
    assert main(arguments + extra) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("gpuxai: error: ") and message in line
    assert sorted(os.listdir()) == ["model.ubj", "rows.csv"]


def test_the_report_takes_all_that_the_api_does(arguments):
    case = fitted("xgboost binary")
    rows = case.X.assign(outcome=case.y, weight=1 + case.X["loans"] % 2, shop=["north", "south"] * 75)
    rows.to_parquet("rows.parquet")
    extra = (
        "--data rows.parquet --weights weight --by shop --scoring roc_auc neg_log_loss --class-names paid late "
        "--group money income debt --special-values loans 0 -1 --direction income increasing --repeats 2"
    )
    assert main(arguments + extra.split()) == 0
    explainer = Explainer(
        case.model,
        rows,
        "outcome",
        sample_weight="weight",
        class_names=["paid", "late"],
        special_values={"loans": [0, -1]},
    )
    tables = explainer.review(
        scoring=["roc_auc", "neg_log_loss"],
        n_repeats=2,
        groups={"money": ["income", "debt"]},
        directions={"income": "increasing"},
        by="shop",
    ).tables
    assert {"groups", "special_values", "segments"} < set(tables) and tables["monotonicity"]["stated"].any()
    assert {path.stem: path.read_bytes() for path in Path("review/tables").iterdir()} == {
        name: as_csv(frame) for name, frame in tables.items()
    }


def test_fail_on_exits_with_3_after_writing_the_report(arguments, capsys):
    assert main([*arguments, "--fail-on", "leak"]) == 0 and not capsys.readouterr().err
    gated = ["--out", "gated", "--direction", "income", "decreasing", "--fail-on", "leak", "monotonicity"]
    assert main(arguments + gated) == 3 and Path("gated/report.html").exists()
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("gpuxai: monotonicity: As income grows")
    assert main([*arguments, "--groups", "none", "--fail-on", "correlated"]) == 3
    assert "correlated could not be checked" in capsys.readouterr().err
    assert main([*arguments[:5], "--out", "other", "--fail-on", "leak"]) == 2 and not Path("other").exists()


def test_help_imports_nothing_heavy():
    code = "import sys, gpuxai.cli as c\ntry: c.main(['report', '--help'])\nfinally: print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--fail-on" in printed and not {"numpy", "pandas", "dask", "numba", "matplotlib"} & set(printed.split())


@pytest.mark.parametrize(
    "extra, asked",
    [
        ("--group money income debt", {"groups": {"money": ["income", "debt"]}}),
        ("--engine xgboost", {"engine": "xgboost"}),
        ("--background old.parquet --background-weight w", {"background": "old.parquet", "background_weight": "w"}),
        ("--background old.parquet --conditional", {"background": "old.parquet", "conditional": True}),
    ],
)
def test_shap_takes_what_the_api_does(arguments, extra, asked):
    case = fitted("xgboost binary")
    case.X[:40].assign(w=range(40)).to_parquet("old.parquet")
    assert main(["shap", *arguments[1:5], "--out", "values", *extra.split()]) == 0
    expected = case.explainer().shap_values(**asked)
    assert_close(pd.read_parquet("values").filter(like="shap_"), expected.values, 1e-6)
    assert json.loads(Path("values/_manifest.json").read_text())["engine"] == expected.engine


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
