import logging
import shutil
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

import matplotlib
import pytest
from distributed import Client, LocalCluster

from gpuxai.kernels import choice

matplotlib.use("agg")


def pytest_collection_modifyitems(items):
    if isinstance(gpu := choice.find_gpu(), str):
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason=gpu))


@contextmanager
def local_client(workers=2):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def no_page(monkeypatch):
    """For tests of a report's numbers."""
    monkeypatch.setattr("gpuxai.report.write.render_page", lambda material: "")


@pytest.fixture(scope="session")
def client():
    with local_client() as client:
        yield client


@cache
def emulated_device():
    from emulator import EMULATED_CUPY

    from gpuxai.kernels.cuda import Cuda

    return Cuda(EMULATED_CUPY)


@pytest.fixture
def emulated_gpu(monkeypatch):
    """Makes this process's GPU the real CUDA shell over an emulated CuPy."""
    if not (find_spec("cupy") and shutil.which("g++")):
        pytest.skip("emulating CUDA needs g++ and the test-cuda extra")
    monkeypatch.setattr(choice, "find_gpu", emulated_device)
    return emulated_device()


@pytest.fixture(params=["cpu", "emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "emulated":
        return request.getfixturevalue("emulated_gpu")
    return choice.choose_device("cpu" if request.param == "cpu" else "cuda")


@pytest.fixture(
    params=["cpu", "cpu-dask", "emulated", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("gpu", "gpu-dask"))]
)
def place(request):
    """The Explainer's arguments for each device and executor."""
    if request.param == "emulated":
        request.getfixturevalue("emulated_gpu")
    client = request.getfixturevalue("client") if request.param.endswith("dask") else None
    return {"device": "cpu" if request.param.startswith("cpu") else "cuda", "client": client}
