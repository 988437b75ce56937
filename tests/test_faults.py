"""What goes wrong on clusters and devices, on real LocalClusters and real processes."""

import importlib
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from cases import TARGETS, fitted, records
from conftest import local_client
from jupyter_client.manager import run_kernel
from oracles import assert_close
from slow import Noted, wait_for

import gpuxai
from gpuxai import Explainer, InputError
from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.device import padded

GROUPS = {"pair": [0, 1]}
X = np.random.default_rng(0).normal(size=(4000, 3)).cumsum(axis=1)
Y = X[:, 0] * X[:, 1] + X[:, 2]


@pytest.fixture(scope="module")
def cluster():
    """Of its own, since these tests do it harm."""
    with local_client() as client:
        yield client


@contextmanager
def meanwhile(action):
    thread = threading.Thread(target=action)
    thread.start()
    yield
    thread.join()


def importances(model, client=None):
    segments = np.arange(len(X)) % 2
    result = Explainer(model, X, Y, client=client).permutation_importance(None, 2, GROUPS, by=segments)
    return [own.importances for own in result.values()]


def test_a_worker_killed_in_the_middle(cluster, tmp_path):
    """It holds rows, the model, segments and shuffled donors, all of which must be made again."""
    model = Noted(tmp_path, fatal_call=3)
    assert_close(importances(model, cluster), importances(Noted()), 1e-12)
    assert int((tmp_path / "died").read_text()) not in cluster.run(os.getpid).values()
    cluster.wait_for_workers(2)


def test_a_task_that_kills_every_worker_is_named_plainly(tmp_path):
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        local_client(1) as client,
        pytest.raises(ConnectionError, match="Each worker that ran one task died, the last tcp://127.0.0.1"),
    ):
        importances(Noted(tmp_path, fatal_call=1), client)


def test_a_worker_that_joins_late_takes_part(tmp_path):
    with local_client(1) as client:
        (first,) = client.run(os.getpid).values()

        def join():
            wait_for(lambda: model.callers())
            client.cluster.scale(2)

        model = Noted(tmp_path, slow_until_callers=2)
        with meanwhile(join):
            assert_close(importances(model, client), importances(Noted()), 1e-12)
        assert len(model.callers() - {first}) == 1


def test_ctrl_c_ends_the_clusters_work(cluster, tmp_path):
    """Each task has a thousand batches, and must not go through them."""
    model = Noted(tmp_path, seconds=0.05)
    explainer = Explainer(model, np.tile(X, (64, 1)), client=cluster)
    cluster.run(lambda: setattr(importlib.import_module("gpuxai.kernels.cpu").CPU, "batch_bytes", 1))

    def interrupt():
        wait_for(lambda: len(model.callers()) == 2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    try:
        with meanwhile(interrupt), pytest.raises(KeyboardInterrupt):
            explainer.partial_dependence(0, custom_values={0: [0, 1]})
        wait_for(lambda: not any(cluster.run(lambda dask_worker: len(dask_worker.active_threads)).values()))
    finally:
        signal.signal(signal.SIGINT, handler)
        cluster.run(lambda: delattr(importlib.import_module("gpuxai.kernels.cpu").CPU, "batch_bytes"))
    assert len(model.calls()) < 500
    assert_close(importances(Noted(), cluster), importances(Noted()), 1e-12)


def test_a_batch_that_does_not_fit_is_halved(device, monkeypatch):
    case, rows = fitted("xgboost binary"), np.arange(600) % 150
    explainer = Explainer(case.model, case.X.iloc[rows], case.y[rows], device=device.name)
    refused, allocate = [], device.empty

    def numbers():
        return explainer.shap_values().values, explainer.permutation_importance(n_repeats=1).importances

    def short_of_memory(shape, dtype):
        if shape[-1] > most_rows and len(shape) == 2:
            refused.append(shape[-1])
            raise MemoryError("Out of memory allocating")
        return allocate(shape, dtype)

    expected, most_rows = numbers(), padded(1)
    monkeypatch.setattr(device, "empty", short_of_memory)
    for ours, theirs in zip(numbers(), expected, strict=True):
        assert_close(ours, theirs, 1e-12)
    assert refused
    most_rows = 0
    with pytest.raises(MemoryError, match=r"Even a batch of \d+ rows does not fit"):
        numbers()


def test_batches_are_sized_by_the_budget_and_not_by_the_partition(monkeypatch):
    sizes = []
    explainer = Explainer(lambda rows: sizes.append(len(rows)) or rows[:, 0], np.tile(X, (50, 1)))
    monkeypatch.setattr(CPU, "batch_bytes", 100_000)
    explainer.partial_dependence(0, custom_values={0: [0]})
    assert sum(sizes) > 200_000 and max(sizes) * X[0].nbytes < 100_000


@pytest.fixture
def files(tmp_path):
    frame, score = records(900, 3)
    frame = frame.assign(y=TARGETS["binary"](score)).astype({"home": object})
    for at in range(3):
        frame[at::3].to_parquet(tmp_path / f"part.{at}.parquet", index=False)
    return tmp_path


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-100])


def spoil_a_page(path):
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(300) + content[304:])


def add_a_bad_value(path):
    frame = pd.read_parquet(path)
    frame.loc[299, "home"] = "boat"
    frame.to_parquet(path)


@pytest.mark.parametrize("spoil", [cut_short, spoil_a_page, add_a_bad_value])
def test_a_bad_last_file_is_named(client, files, spoil):
    spoil(files / "part.2.parquet")
    with pytest.raises(InputError, match="part.2.parquet") as caught:
        Explainer(fitted("xgboost binary").model, files, "y", client=client).shap_summary()
    assert caught.value.__cause__ is None and "distributed" not in "".join(str(own.path) for own in caught.traceback)
    assert client.submit(abs, -1).result() == 1


def test_a_corrupt_file_of_a_dask_collection_is_named(client, files):
    frame = dask.dataframe.read_parquet(files)
    cut_short(files / "part.2.parquet")
    with pytest.raises(InputError, match="part.2.parquet.*cannot be read"):
        Explainer(fitted("xgboost binary").model, frame, "y", client=client)


@pytest.mark.parametrize(
    "change, message",
    [
        ("raise ModuleNotFoundError('gpuxai')", "has no gpuxai, and the client has gpuxai"),
        ("__version__ = '9.9'", r"has gpuxai 9\.9 "),
        ("# another commit of the same version", rf"has gpuxai {gpuxai.__version__} \(source"),
    ],
)
def test_a_worker_with_another_gpuxai_is_named_before_work_starts(cluster, tmp_path, change, message):
    shutil.copytree(gpuxai.__path__[0], tmp_path / "gpuxai", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "gpuxai/__init__.py").open("a") as file:
        file.write(change)
    command = [sys.executable, "-m", "dask", "worker", cluster.scheduler.address, "--no-nanny", "--nthreads=1"]
    command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
    known, model = set(cluster.nthreads()), Noted(tmp_path)
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as worker:
        try:
            (address,) = wait_for(lambda: set(cluster.nthreads()) - known)
            with pytest.raises(InputError, match=f"The worker {address} {message}"):
                importances(model, cluster)
        finally:
            worker.kill()
    wait_for(lambda: set(cluster.nthreads()) == known)
    assert not model.calls()


def test_a_model_that_cannot_travel_is_refused_plainly(client):
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent to the workers: cannot pickle"):
        importances(lambda rows: rows[:, 0] + lock.locked(), client)


LONG_WORK = """
import numpy, gpuxai, slow
from gpuxai.execution import progress
from gpuxai.kernels.cpu import CPU
progress.LONG_SECONDS, CPU.batch_bytes = 0.1, 1
gpuxai.Explainer(slow.Noted(seconds=0.15), numpy.ones((256, 3))).partial_dependence(0, custom_values={0: [0]})
"""
BAR = re.compile(r"\d+/256 \[\d\d:\d\d<\d\d:\d\d, +[\d.]+k? rows/s\]")


@pytest.fixture
def environment():
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])}


def test_a_bar_in_a_terminal_and_none_in_a_log(environment):
    logged = subprocess.run([sys.executable, "-c", LONG_WORK], env=environment, capture_output=True, check=True)
    assert not logged.stderr + logged.stdout
    reader, writer = pty.openpty()
    subprocess.run(["stty", "cols", "100", "rows", "20"], stdin=writer, check=True)
    subprocess.run([sys.executable, "-c", LONG_WORK], env=environment, stderr=writer, check=True)
    os.close(writer)
    shown = b""
    with suppress(OSError):
        while some := os.read(reader, 4096):
            shown += some
    os.close(reader)
    assert BAR.search(shown.decode())


def test_a_bar_in_a_notebook(environment):
    shown = []
    with run_kernel(env=environment) as kernel:
        reply = kernel.execute_interactive(LONG_WORK, output_hook=lambda own: shown.append(own["content"].get("text")))
    assert reply["content"]["status"] == "ok" and BAR.search("".join(filter(None, shown)))


def test_a_cluster_tells_of_every_row_once(client, monkeypatch):
    told = []
    explainer = Explainer(Noted(), X, client=client)
    explainer.partial_dependence(0, 2)
    monkeypatch.setattr("gpuxai.methods.study.progress_bar", contextmanager(lambda *_: iter([told.append])))
    explainer.partial_dependence(0, 2)
    assert len(told) > 1 and len(X) // 2 < sum(told) <= len(X)
