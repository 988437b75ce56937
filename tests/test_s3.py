"""Reading and writing at s3:// URLs, against a server on this machine's loopback."""

import json
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from cases import fitted, records
from distributed import Client, LocalCluster
from killing import killer, mend, write

from gpuxai import Explainer, InputError
from gpuxai.cli import main
from gpuxai.outputs import OutputKind, scratch

s3fs = pytest.importorskip("s3fs")
moto = pytest.importorskip("moto.server")
X = records(600, 2)[0]


@pytest.fixture(scope="module")
def server():
    """Its `requests` are each a method, a path and the size of the answer."""
    from werkzeug.serving import make_server

    application, requests = moto.DomainDispatcherApplication(moto.create_backend_app), []

    def recording(environ, start):
        def started(status, headers, *others):
            size = {name.lower(): value for name, value in headers}.get("content-length", 0)
            requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"], int(size)))
            return start(status, headers, *others)

        return application(environ, started)

    # One request at a time, since moto's store is not safe for threads.
    http = make_server("127.0.0.1", 0, recording)
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{http.port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as pool:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", {})
        patch.setattr(logging.getLogger("werkzeug"), "disabled", True)
        s3fs.S3FileSystem.clear_instance_cache()
        pool.submit(http.serve_forever)
        try:
            system = s3fs.S3FileSystem(use_listings_cache=False)
            system.mkdir("bucket")
            yield SimpleNamespace(system=system, requests=requests)
        finally:
            http.shutdown()
            s3fs.S3FileSystem.clear_instance_cache()


def read(server, url):
    return pd.read_parquet(url.removeprefix("s3://"), filesystem=server.system)


def names(server, url):
    return [name.removeprefix(url.removeprefix("s3://") + "/") for name in server.system.find(url)]


def put_parquet(server, path, frame):
    server.system.pipe_file(path, frame.to_parquet(index=False))


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz", "parts", "parts/*.parquet"])
def test_tables_are_read(server, tmp_path, name):
    if name.startswith("parts"):
        for at in range(3):
            put_parquet(server, f"bucket/in/parts/{at}.parquet", X[200 * at : 200 * at + 200])
    else:
        X.to_csv(tmp_path / name, index=False)
        server.system.put_file(tmp_path / name, f"bucket/in/{name}")
    model = fitted("xgboost binary").model
    found = Explainer(model, f"s3://bucket/in/{name}").shap_values()
    np.testing.assert_array_equal(found.values, Explainer(model, X).shap_values().values)


def test_only_the_models_columns_are_fetched_and_files_are_listed_together(server):
    model, noise = fitted("xgboost binary").model, np.random.default_rng(0)
    for at in range(3):
        # Between the model's columns, where reading ahead would fetch it.
        wide = X.copy()
        wide.insert(1, "scan", [noise.bytes(5000) for _ in range(len(X))])
        put_parquet(server, f"bucket/wide/{at}.parquet", wide)
    server.requests.clear()
    assert Explainer(model, "s3://bucket/wide/*.parquet").shap_summary().n_rows == 3 * len(X)
    fetched = sum(size for method, _, size in server.requests if method == "GET")
    assert not [path for method, path, _ in server.requests if method == "HEAD" and "*" not in path]
    assert fetched < server.system.size("bucket/wide/0.parquet")
    put_parquet(server, "bucket/wide/3.parquet", X)
    assert Explainer(model, "s3://bucket/wide/*.parquet").n_rows == 4 * len(X)


def test_the_command_writes_and_replaces_only_its_own_files(server, tmp_path, monkeypatch, capsys):
    model = fitted("xgboost binary").model
    model.save_model(tmp_path / "model.ubj")
    put_parquet(server, "bucket/rows.parquet", X)
    inputs = ["--model", str(tmp_path / "model.ubj"), "--data", "s3://bucket/rows.parquet"]
    assert main(["report", *inputs, "--out", "s3://bucket/review"]) == 0
    assert "s3://bucket/review/report.html" in capsys.readouterr().out
    assert names(server, "bucket/review") == json.loads(server.system.cat("bucket/review/manifest.json"))["files"]
    server.system.pipe_file("bucket/values/_notes.txt", b"mine")
    for rows in (600, 50):
        assert main(["shap", *inputs, "--out", "s3://bucket/values", "--max-rows", str(rows)]) == 0
    expected = Explainer(model, X, max_rows=50).shap_values()
    np.testing.assert_array_equal(read(server, "bucket/values")["shap_debt"], expected.values[:, 1])
    listed = json.loads(server.system.cat("bucket/values/_manifest.json"))["files"]
    assert set(names(server, "bucket/values")) == {"_notes.txt", *listed}


def test_a_cluster_reads_writes_and_resumes(server, monkeypatch):
    for at in range(3):
        put_parquet(server, f"bucket/shared/{at}.parquet", X[200 * at : 200 * at + 200])
    model = fitted("xgboost binary").model
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        explainer = Explainer(model, "s3://bucket/shared", client=client)
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(OutputKind, "_move_in", lambda *arguments: 1 / 0)
            explainer.shap_values(out="s3://bucket/cluster")
        server.requests.clear()
        result = explainer.shap_values(out="s3://bucket/cluster")
    assert not [path for method, path, _ in server.requests if method == "PUT" and "/saved/" in path]
    expected = Explainer(model, X).shap_values()
    np.testing.assert_array_equal(read(server, result.path)["shap_debt"], expected.values[:, 1])
    assert not [name for name in names(server, result.path) if name.startswith(".")]


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_kill_while_objects_are_replaced_is_loud_and_is_mended(server, tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "SILENT_BEATS", 0)
    for name, values in {"old": [1], "new": [2, 3]}.items():
        (tmp_path / name).mkdir()
        for at, value in enumerate(values):
            pd.DataFrame({"value": [value]}).to_parquet(tmp_path / name / f"part-{at}.parquet")
    out, loud = "s3://bucket/killed", 0
    write(out, tmp_path / "old")
    with killer() as killed:
        for step in count(2, 2):
            assert killed(out, tmp_path / "new", step)
            try:
                assert read(server, out)["value"].tolist() == [1]
            except pa.ArrowInvalid:
                loud += 1
            mend(out)
            if (values := read(server, out)["value"].tolist()) != [1]:
                break
    assert values == [2, 3] and 2 * loud == step > 6
    assert names(server, out) == ["_manifest.json", "part-0.parquet", "part-1.parquet"]


def test_a_missing_bucket_is_named_and_not_made(server):
    case = fitted("xgboost binary")
    with pytest.raises(InputError, match="Cannot write in s3://misspelt/out: .*bucket"):
        case.explainer().shap_values(out="s3://misspelt/out")
    with pytest.raises(InputError, match="s3://misspelt/in"):
        Explainer(case.model, "s3://misspelt/in")
    assert server.system.ls("") == ["bucket"]


def test_missing_credentials_are_bad_input(server, monkeypatch):
    case = fitted("xgboost binary")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setattr(s3fs.S3FileSystem, "cachable", False)
    with pytest.raises(InputError, match="Cannot write in s3://bucket/out: .*credentials"):
        case.explainer().shap_values(out="s3://bucket/out")
    with pytest.raises(InputError, match="s3://bucket/in.*credentials"):
        Explainer(case.model, "s3://bucket/in")


def test_without_s3fs_the_extra_is_named(server):
    code = "import sys; sys.modules['s3fs'] = None; import gpuxai.outputs; gpuxai.outputs.output_path('s3://bucket/a')"
    assert (
        "pip install 'gpuxai[s3]'"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
