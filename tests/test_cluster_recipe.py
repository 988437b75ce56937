"""The recipe in cluster/, started as its docs say."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
from cases import fitted
from distributed import Client
from oracles import assert_close


def test_the_local_recipe_runs_a_job_and_listens_on_loopback_only(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = Path(__file__).parent.parent / "cluster/local.sh"
    recipe = subprocess.Popen(
        [script], env={**os.environ, "PATH": path, "PORT": str(port), "WORKERS": "1"}, cwd=tmp_path
    )
    try:
        with Client(f"tcp://127.0.0.1:{port}", timeout=90, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=90)
            case = fitted("xgboost binary")
            assert_close(
                case.explainer(client=client).shap_values().values, case.explainer().shap_values().values, 1e-6
            )
        sockets = [c for child in psutil.Process(recipe.pid).children(recursive=True) for c in child.net_connections()]
        assert {c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    finally:
        recipe.terminate()
        recipe.wait(60)
