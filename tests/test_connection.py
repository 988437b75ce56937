"""The command's --gpus, --scheduler and TLS options."""

import os
import socket
import stat
import sys
from types import SimpleNamespace

import dask
import pytest
from deployment import (
    PATIENCE,
    RECIPES,
    Job,
    assert_on_loopback,
    free_port,
    listening,
    make_certificates,
    run,
    running,
    tls_options,
)
from distributed import Client, LocalCluster
from distributed.security import Security

from gpuxai.cli import main


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture
def refusal(job, capsys):
    def message(*options):
        capsys.readouterr()
        assert main([*job.shap, *options]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert not (job.folder / "values").exists()
        return line

    return message


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("ours") / "tls")


@pytest.fixture(scope="module")
def other_tls(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("theirs") / "tls")


@pytest.fixture(scope="module")
def secured(tls):
    port = free_port()
    security = Security(
        tls_ca_file=f"{tls}/ca.pem", tls_client_cert=f"{tls}/client.pem", tls_client_key=f"{tls}/client.key"
    )
    with running([RECIPES / "local.sh"], PORT=str(port), WORKERS="1", TLS=str(tls)) as recipe:
        with Client(f"tls://127.0.0.1:{port}", security=security, timeout=PATIENCE, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=PATIENCE)
            workers = list(client.nthreads())
        yield SimpleNamespace(host=f"127.0.0.1:{port}", workers=workers, pid=recipe.pid)


def test_a_job_runs_over_tls(secured, tls, job):
    assert main([*job.shap, f"--scheduler={secured.host}", *tls_options(tls)]) == 0
    job.assert_shap_values_written()
    assert [address.partition(":")[0] for address in secured.workers] == ["tls"]
    assert_on_loopback(listening(secured.pid))


@pytest.mark.parametrize("client", ["in the clear", "with another authority's certificate", "trusting another"])
def test_a_client_without_the_certificate_gets_one_message(secured, tls, other_tls, job, client):
    encrypted = f"--scheduler=tls://{secured.host}"
    options = {
        "in the clear": [f"--scheduler=tcp://{secured.host}"],
        "with another authority's certificate": [encrypted, *tls_options(other_tls), f"--tls-ca-file={tls}/ca.pem"],
        "trusting another": [encrypted, *tls_options(tls), f"--tls-ca-file={other_tls}/ca.pem"],
    }
    done = run([sys.executable, "-m", "gpuxai", *job.shap, *options[client]])
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert "was turned down" in done.stderr and not (job.folder / "values").exists()


def test_a_scheduler_without_tls_is_not_used_for_one_with(client, tls, job):
    scheduler = f"--scheduler={client.scheduler.address.replace('tcp://', 'tls://')}"
    done = run([sys.executable, "-m", "gpuxai", *job.shap, scheduler, *tls_options(tls)])
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert "It must use TLS" in done.stderr


def test_nothing_connects_in_the_clear_when_tls_is_asked_for(refusal, tls):
    with socket.create_server(("127.0.0.1", 0)) as server:
        scheduler = f"--scheduler=tcp://127.0.0.1:{server.getsockname()[1]}"
        assert "the TLS options ask for encryption" in refusal(scheduler, *tls_options(tls))
        assert "the TLS options ask for encryption" in refusal(scheduler, tls_options(tls)[0])
        with dask.config.set({"distributed.comm.require-encryption": True}):
            assert "Dask's configuration asks for encryption" in refusal(scheduler)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_bad_tls_files_are_named(secured, refusal, tls):
    scheduler, good = f"--scheduler=tls://{secured.host}", tls_options(tls)
    assert "needs a certificate" in refusal(scheduler)
    assert "needs a certificate" in refusal(scheduler, good[0])
    assert "'lost.pem' does not exist" in refusal(scheduler, *good, "--tls-cert=lost.pem")
    assert "the key the certificate's" in refusal(scheduler, *good, f"--tls-key={tls}/worker.key")
    assert "PEM files" in refusal(scheduler, *good, f"--tls-ca-file={tls}/.gitignore")


def test_the_time_to_connect_is_dasks_setting(refusal, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "200ms")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        message = refusal(f"--scheduler=127.0.0.1:{deaf.getsockname()[1]}")
    assert "No Dask scheduler answers" in message and "after 0.2 s" in message


def test_the_keys_are_private_and_never_replaced(tls):
    before = {path.name: path.read_bytes() for path in tls.iterdir()}
    assert {name for name in before if name.endswith(".key")} == {"scheduler.key", "worker.key", "client.key"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in tls.iterdir()} == {0o600}
    assert run([RECIPES / "certificates.sh", tls]).returncode == 1
    assert {path.name: path.read_bytes() for path in tls.iterdir()} == before


@pytest.mark.parametrize(
    "options, message",
    [
        (["--gpus"], "needs dask-cuda"),
        (["--gpus", "--scheduler=nonsense://"], "Give only one"),
        (["--gpus", "--device=cpu"], "contradict"),
        (["--gpus", "--tls-cert=client.pem"], "need --scheduler"),
        (["--tls-key=client.key"], "need --scheduler"),
        (["--scheduler="], "is empty"),
    ],
)
def test_options_that_cannot_work(refusal, monkeypatch, options, message):
    monkeypatch.setitem(sys.modules, "dask_cuda", None)
    assert message in refusal(*options)


def test_gpus_without_a_gpu(refusal, monkeypatch):
    def no_driver(**options):
        raise Exception("NVML Shared Library Not Found")

    monkeypatch.setitem(sys.modules, "dask_cuda", SimpleNamespace(LocalCUDACluster=no_driver))
    assert "found no GPU that dask-cuda can start a worker on: NVML" in refusal("--gpus")


def test_gpus_runs_on_loopback_and_insists_on_the_gpu(job, monkeypatch):
    seen = SimpleNamespace(before=listening(os.getpid()))

    class LocalCUDACluster(LocalCluster):
        """Like dask-cuda's, it hands its other keywords to LocalCluster. Its worker has a CPU for a GPU."""

        def __init__(self, **options):
            preload = "from gpuxai.kernels import choice\nchoice.find_gpu = lambda: choice.CPU\n"
            super().__init__(n_workers=1, threads_per_worker=1, processes=True, preload=[preload], **options)
            seen.cluster, seen.sockets = self, listening(os.getpid()) - seen.before

    def explainer(*inputs, **options):
        seen.device, seen.used = options["device"], options["client"].cluster
        return type(job.explainer)(*inputs, **options)

    monkeypatch.setitem(sys.modules, "dask_cuda", SimpleNamespace(LocalCUDACluster=LocalCUDACluster))
    monkeypatch.setattr("gpuxai.Explainer", explainer)
    assert main([*job.shap, "--gpus"]) == 0
    job.assert_shap_values_written()
    assert seen.device == "cuda" and seen.used is seen.cluster
    assert_on_loopback(seen.sockets)
    assert not seen.sockets & listening(os.getpid())


@pytest.mark.gpu
def test_gpus_on_real_ones(job):
    pytest.importorskip("dask_cuda")
    done = run([sys.executable, "-m", "gpuxai", *job.shap, "--gpus"])
    assert done.returncode == 0, done.stderr
    job.assert_shap_values_written(1e-4)
