"""The manifest's hashes, and `gpuxai rerun`."""

import hashlib
import json
import pickle
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
from cases import fitted
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from gpuxai import Explainer
from gpuxai.cli import main
from gpuxai.kernels.cpu import CPU
from gpuxai.report.origin import without_secrets

REPORT = "report --model model.ubj --data rows.csv --target y --out first"
EVERYTHING = (
    "--weights w --by shop --scoring roc_auc f1 --class-names paid late --group money income debt --seed 4 "
    "--special-values loans 0 --direction income increasing --repeats 2 --max-rows 1400 --sep ; --decimal ,"
)


@pytest.fixture
def rows(tmp_path, monkeypatch, no_page):
    case = fitted("xgboost binary")
    monkeypatch.chdir(tmp_path)
    case.model.save_model("model.ubj")
    rows = pd.concat([case.X.assign(y=case.y)] * 10, ignore_index=True)
    rows = rows.assign(w=np.random.default_rng(0).random(len(rows)), shop=np.where(rows["loans"] > 2, "north", "south"))
    rows.to_csv("rows.csv", index=False, sep=";", decimal=",")
    return rows


@pytest.fixture
def run(capsys):
    """A command's exit status, and all that it printed."""
    return lambda command: (main(command.split()), "".join(capsys.readouterr()))


def tables(folder):
    return {path.name: path.read_bytes() for path in Path(folder, "tables").iterdir()}


def manifest(folder="first"):
    return json.loads(Path(folder, "manifest.json").read_text())


def rewrite(facts):
    Path("first/manifest.json").write_text(json.dumps(facts))


def test_a_rerun_gives_the_same_bytes_with_any_number_of_threads(rows, run, monkeypatch):
    monkeypatch.setattr(CPU, "threads", 1)
    assert run(f"{REPORT} {EVERYTHING}")[0] == 0
    monkeypatch.setattr(CPU, "threads", 7)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    status, printed = run("rerun ../first/manifest.json --out second")
    assert status == 0 and "byte for byte" in printed and tables("second") == tables("../first")
    first, second = manifest("../first"), manifest("second")
    assert first["model"]["file_sha256"] == hashlib.sha256(Path("../model.ubj").read_bytes()).hexdigest()
    assert all(first[key] == second[key] for key in first.keys() - {"seconds", "versions"})


def test_moved_and_converted_files_are_the_same_model_and_data(rows, run, client):
    run(f"{REPORT} {EVERYTHING}")
    fitted("xgboost binary").model.save_model("moved.json")
    rows.to_parquet("moved.parquet", row_group_size=333)
    Path("model.ubj").unlink()
    status, printed = run("rerun first --out second")
    assert status == 2 and "model.ubj" in printed
    moved = f"--model moved.json --data moved.parquet --scheduler {client.scheduler.address}"
    status, printed = run(f"rerun first --out second {moved}")
    assert status == 0 and "to within rounding" in printed


def test_a_report_at_a_url_is_rerun(rows, run, tmp_path):
    url = f"memory://{tmp_path.name}"
    assert run(f"{REPORT} --out {url}/first")[0] == 0
    try:
        for given in ("first", "first/manifest.json"):
            status, printed = run(f"rerun {url}/{given} --out {url}/second")
            assert status == 0 and "byte for byte" in printed
        # Only the earlier tables themselves can show that others differ.
        rows[1:].to_parquet("short.parquet")
        status, printed = run(f"rerun {url}/first --out second --data short.parquet --allow-changes")
        assert status == 4 and "differ from the earlier" in printed and "not known" not in printed
        status, printed = run(f"rerun {url}/nothing --out second")
        assert status == 2 and "nothing' cannot be read" in printed
    finally:
        fsspec.filesystem("memory").rm(url, recursive=True)


def test_other_data_or_another_model_is_refused(rows, run):
    run(REPORT)
    rows.assign(loans=rows["loans"].shift(fill_value=0)).to_parquet("edited.parquet")
    rows[1:].to_parquet("short.parquet")
    case = fitted("xgboost binary")
    clone(case.model).set_params(n_estimators=2).fit(case.X, case.y).save_model("other.ubj")
    for extra, message in {
        "--data edited.parquet": "differ in 'loans'.",
        "--data short.parquet": "1,499 rows, and the report's had 1,500",
        "--model other.ubj": "model's hash is not",
    }.items():
        status, printed = run(f"rerun first --out second {extra}")
        assert status == 2 and message in printed and not Path("second").exists()
    # Into the same folder, whose tables are replaced before they are compared.
    status, printed = run("rerun first --out first --model other.ubj --allow-changes")
    assert status == 4 and "model's hash is not" in printed and "differ from the earlier report's: findings" in printed


def test_tables_that_are_gone_are_compared_by_their_hashes(rows, run):
    run(REPORT)
    shutil.rmtree("first/tables")
    assert run("rerun first --out second")[0] == 0
    rewrite(manifest() | {"seed": 1})
    status, printed = run("rerun first --out second")
    assert status == 4 and "not known to be the same" in printed


def test_a_report_from_memory_is_rerun_from_files(rows, run):
    X, y = rows[["income", "loans"]].to_numpy(), rows["income"].to_numpy() ** 2
    model = LinearRegression().fit(X, y)
    Explainer(model, X, y, special_values={1: np.array([0])}).report("first", groups={"all": [0, 1]}, directions={0: 1})
    facts = manifest()
    assert facts["model"]["trees_sha256"] is None and facts["model"]["type"] == "sklearn.LinearRegression"
    status, printed = run("rerun first --out second")
    assert status == 2 and "Give --model, --data, --target." in printed
    Path("model.pkl").write_bytes(pickle.dumps(model))
    Path("other.pkl").write_bytes(pickle.dumps(LinearRegression().fit(X, y + 1)))
    pd.DataFrame(X, columns=["0", "1"]).assign(y=y).to_csv("array.csv", index=False)
    rerun = "rerun first --out second --data array.csv --target y --allow-pickle --model"
    assert "predictions for the first rows are not" in run(f"{rerun} other.pkl")[1]
    run(f"{rerun} model.pkl")
    assert (
        manifest("second")["settings"] == facts["settings"]
        and tables("second")["ale.csv"] == tables("first")["ale.csv"]
    )


def test_a_pickle_needs_consent_again(rows, run):
    Path("model.pkl").write_bytes(pickle.dumps(fitted("xgboost binary").model))
    assert run(f"{REPORT} --model model.pkl --allow-pickle")[0] == 0
    status, printed = run("rerun first --out second")
    assert status == 2 and "pass --allow-pickle" in printed
    assert run("rerun first --out second --allow-pickle")[0] == 0


def test_a_report_of_the_first_release_is_rerun_and_replaced(rows, run):
    run(f"{REPORT} --weights w --max-rows 900 --seed 2 --scoring f1 --repeats 2")
    facts, kept = manifest(), ["permutation_importance", "features", "summary"]
    for path in Path("first/tables").iterdir():
        if path.stem not in kept:
            path.unlink()
    pd.read_csv("first/tables/features.csv").drop(columns="special").to_csv("first/tables/features.csv", index=False)
    keys = "generator kind format_version versions seed device rows left_out seconds"
    settings = (
        "scoring n_repeats grid_resolution pair_grid_resolution percentiles n_curves ale_bins weighted special_values"
    )
    rewrite(
        {key: facts[key] for key in keys.split()}
        | {"settings": {key: facts["settings"][key] for key in settings.split()}}
        | {"files": ["manifest.json", "report.html", *(f"tables/{name}.csv" for name in kept)]}
    )
    assert "Give --model, --data, --target, --weights." in run("rerun first --out first")[1]
    status, printed = run("rerun first --out first --model model.ubj --data rows.csv --target y --weights w")
    assert status == 0 and "has no hashes" in printed
    assert manifest()["tables_sha256"] == facts["tables_sha256"] and facts["format_version"] == 1


@pytest.mark.parametrize(
    "edit, message",
    [
        ({"format_version": 2}, "needs a newer gpuxai"),
        ({"kind": "shap"}, "not the manifest of a gpuxai report"),
        ({"settings": {}}, "is damaged"),
        ({"data": 7}, "is damaged"),
    ],
)
def test_a_manifest_that_cannot_be_used_says_why(rows, run, edit, message):
    run(REPORT)
    rewrite(manifest() | edit)
    status, printed = run("rerun first --out second")
    assert status == 2 and message in printed and run("rerun nothing --out second")[0] == 2


def test_a_scorer_that_was_a_function_cannot_be_rerun(rows, run):
    Explainer("model.ubj", "rows.csv", "y").report("first", scoring={"miss": lambda y, chance: abs(y - chance)})
    status, printed = run("rerun first --out second")
    assert status == 2 and "'miss' was a Python function" in printed


@pytest.mark.parametrize(
    "location, shown",
    [
        ("s3://bucket/rows/*.parquet", "s3://bucket/rows/*.parquet"),
        ("sftp://me:se/c@ret@host/rows.csv", "sftp://host/rows.csv"),
        ("https://host/rows.csv?sig=secret#secret", "https://host/rows.csv"),
        ("https://host/rows.csv?user=me@home&sig=secret", "https://"),
        ("/data/a@b?.csv", "/data/a@b?.csv"),
    ],
)
def test_a_url_loses_its_credentials(location, shown):
    assert without_secrets(location) == shown


def test_credentials_reach_no_file(rows, run):
    url = "memory://me:secret@bucket/rows.parquet"
    rows.to_parquet(url)
    assert run(f"{REPORT} --data {url}")[0] == 0 and "secret" not in Path("first/manifest.json").read_text()
    assert "Give --data." in run("rerun first --out second")[1]


def test_the_data_hash_is_of_the_values_wherever_they_are(rows, place):
    import dask.dataframe

    def hashed(X, **options):
        return Explainer("model.ubj", X, "y", sample_weight="w", **options).hashes()

    rows.to_parquet("rows.parquet", row_group_size=401)
    forms = (
        "rows.csv",
        "rows.parquet",
        dask.dataframe.from_pandas(rows, npartitions=7),
        rows.assign(shop=0).iloc[:, ::-1],
    )
    assert [hashed(form, **place) for form in forms] == [hashed(rows, device="cpu")] * len(forms)


def test_the_hash_of_trees_is_the_one_that_stored_reports_hold(tmp_path):
    """Float32 holds none of these covers exactly, so the hash shows how they are widened."""
    tree = {
        "id": 0,
        "tree_param": {"num_deleted": "0", "num_feature": "2", "num_nodes": "5", "size_leaf_vector": "1"},
        "left_children": [1, 3, -1, -1, -1],
        "right_children": [2, 4, -1, -1, -1],
        "parents": [2147483647, 0, 0, 1, 1],
        "split_indices": [0, 1, 0, 0, 0],
        "split_conditions": [0.3, -1.7, 0.9, -0.1, 0.7],
        "split_type": [0] * 5,
        "default_left": [1, 0, 0, 0, 0],
        "sum_hessian": [1234.8678, 0.3, 1234.5678, 0.1, 0.2],
        "loss_changes": [2.1, 0.6, 0.0, 0.0, 0.0],
        "base_weights": [0.0, 0.4, 0.9, -0.1, 0.7],
    } | {f"categories{ending}": [] for ending in ("", "_nodes", "_segments", "_sizes")}
    ensemble = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": "1"},
        "iteration_indptr": [0, 1],
        "tree_info": [0],
        "trees": [tree],
    }
    learner = {
        "attributes": {},
        "feature_names": ["a", "b"],
        "feature_types": ["float", "float"],
        "gradient_booster": {"name": "gbtree", "model": ensemble},
        "learner_model_param": {"base_score": "5E-1", "num_class": "0", "num_feature": "2", "num_target": "1"},
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    (tmp_path / "model.json").write_text(json.dumps({"learner": learner, "version": [2, 1, 0]}))
    found = Explainer(tmp_path / "model.json", pd.DataFrame({"a": [0.0, 1.0], "b": [-2.0, 2.0]})).hashes()
    assert found.trees == "77210e869b3bae9cb04d515e3ef2dc4be1fe6bd0faf47865194be751acc747c9"


def test_the_data_hash_sees_order_and_the_last_bit_but_not_how_a_label_is_coded():
    X = pd.DataFrame({"x": [0.0, 1.0, np.nan, 1.0], "kind": ["b", "a", None, "c"]})

    def hashed(X):
        return Explainer(lambda X: X["x"].fillna(0), X).hashes().data

    recoded = X.assign(x=[-0.0, 1, -np.nan, 1], kind=pd.Categorical(X["kind"], ["z", "c", "b", "a"]))
    others = X.iloc[[0, 3, 2, 1]], X.replace(1.0, np.nextafter(1, 2)), X.replace("c", "d"), X.fillna({"x": 0}), X[:3]
    assert hashed(recoded) == hashed(X) and len({hashed(own) for own in (X, *others)}) == 6
