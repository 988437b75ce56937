"""What the tests of clusters share: the recipes' files, local processes, and a small job with known answers."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml
from oracles import assert_close
from xgboost import XGBRegressor

import gpuxai

RECIPES = Path(__file__).parent.parent / "cluster"
PATIENCE = 300  # seconds; only ends a hang


def manifests(name):
    return list(yaml.safe_load_all((RECIPES / name).read_text()))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def environment(**more):
    return {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", **more}


def run(command, **variables):
    return subprocess.run(command, env=environment(**variables), capture_output=True, text=True, timeout=PATIENCE)


@contextmanager
def running(command, stderr=None, **variables):
    process = subprocess.Popen(command, env=environment(**variables), stderr=stderr, text=True, start_new_session=True)
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def listening(*pids):
    """The (address, port) of each socket on which these processes and their descendants listen."""
    found = set()
    for parent in map(psutil.Process, pids):
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                found |= {tuple(c.laddr) for c in process.net_connections() if c.status == psutil.CONN_LISTEN}
    return found


def assert_on_loopback(sockets):
    assert {address for address, _ in sockets} == {"127.0.0.1"}, sockets
    assert len(sockets) >= 5, "a scheduler, a nanny, a worker and two HTTP servers"


def make_certificates(folder):
    subprocess.run([RECIPES / "certificates.sh", folder], check=True)
    return folder


def tls_options(folder):
    return [f"--tls-ca-file={folder}/ca.pem", f"--tls-cert={folder}/client.pem", f"--tls-key={folder}/client.key"]


class Job:
    """A model and its rows in `folder`, under the names that the recipes use."""

    def __init__(self, folder):
        rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
        outcome = rows.a + rows.a * rows.b
        model = XGBRegressor(n_estimators=3, max_depth=2, n_jobs=1).fit(rows, outcome)
        model.save_model(folder / "model.ubj")
        (folder / "holdout").mkdir()
        rows.assign(outcome=outcome).to_parquet(folder / "holdout/rows.parquet")
        self.folder = folder
        self.explainer = gpuxai.Explainer(model, rows, outcome, device="cpu")
        self.shap = ["shap", f"--model={folder}/model.ubj", f"--data={folder}/holdout", f"--out={folder}/values"]

    def assert_shap_values_written(self, tolerance=1e-6):
        self.explainer.shap_values(out=self.folder / "expected")
        written, expected = (pd.read_parquet(self.folder / name).sort_values("row") for name in ("values", "expected"))
        assert_close(written.to_numpy(float), expected.to_numpy(float), tolerance)

    def assert_report_written(self):
        written = pd.read_csv(self.folder / "review/tables/permutation_importance.csv")
        assert_close(written["mean"], self.explainer.permutation_importance().importances_mean, 1e-6)
        assert (self.folder / "review/report.html").exists()
