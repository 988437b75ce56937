"""The recipes' own commands, as local processes. Host names become loopback, and volumes and buckets folders."""

import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest
from deployment import (
    PATIENCE,
    RECIPES,
    Job,
    assert_on_loopback,
    free_port,
    listening,
    make_certificates,
    manifests,
    run,
    running,
)

from gpuxai.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the recipes are for Linux")


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture
def tls(tmp_path):
    return make_certificates(tmp_path / "tls")


def localized(words, changes):
    pattern = re.compile("|".join(map(re.escape, changes)))
    return [pattern.sub(lambda found: str(changes[found[0]]), word) for word in words]


def on_cpu(command):
    return [word for word in command if word not in ("cuda", "--device=cuda")]


def run_on_cluster(client, members, **variables):
    """Starts all at once, as Compose and Kubernetes do."""
    with ExitStack() as stack:
        pids = [stack.enter_context(running(command, **variables)).pid for command in members]
        done = run(client, **variables)
        assert done.returncode == 0, done.stderr
        assert_on_loopback(listening(*pids))


def test_the_local_script(job, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", str(PATIENCE))
    port = free_port()
    with running([RECIPES / "local.sh"], PORT=str(port), WORKERS="1") as recipe:
        assert main([*job.shap, f"--scheduler=tcp://127.0.0.1:{port}"]) == 0
        assert_on_loopback(listening(recipe.pid))
        members = psutil.Process(recipe.pid).children()
        recipe.terminate()
        recipe.wait(PATIENCE)
        assert len(members) == 2 and not any(member.is_running() for member in members)
    job.assert_shap_values_written()


def test_the_local_script_gives_each_core_a_worker_whatever_openmp_is_told(tmp_path):
    (tmp_path / "dask").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "dask").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    done = run([RECIPES / "local.sh"], PATH=path, WORKERS="", OMP_NUM_THREADS="1", OMP_THREAD_LIMIT="1")
    assert f"--nworkers {len(os.sched_getaffinity(0))} " in done.stdout


def test_compose(job, tls):
    services = manifests("compose.yaml")[0]["services"]
    changes = {"scheduler:": "127.0.0.1:", "8786": free_port(), "eth0": "lo"}
    changes |= {"/tls/": f"{tls}/", "/data/": f"{job.folder}/"}
    commands = {name: localized(shlex.split(service["command"]), changes) for name, service in services.items()}
    variables = services["report"]["environment"]
    assert all(service["environment"] == variables for service in services.values())
    assert on_cpu(commands["gpu-worker"]) == commands["cpu-worker"]
    variables = dict(zip(variables, localized(variables.values(), changes), strict=True))
    run_on_cluster(commands["report"], [commands["scheduler"], commands["cpu-worker"]], **variables)
    job.assert_report_written()


def test_kubernetes(job, tls, tmp_path_factory):
    spec = manifests("kubernetes.yaml")[1]["spec"]
    runner, cluster = spec["job"]["spec"], spec["cluster"]["spec"]
    changes = {
        "/tmp/": f"{tmp_path_factory.mktemp('scratch')}/",
        "/tls/": f"{tls}/",
        "s3://my-bucket": job.folder,
        "8786": free_port(),
        "gpuxai-scheduler": "127.0.0.1",
        "$(POD_IP)": "127.0.0.1",
        "$(DASK_WORKER_NAME)": "worker-1",
    }
    containers = runner["initContainers"] + runner["containers"]
    containers += cluster["scheduler"]["spec"]["containers"] + cluster["worker"]["spec"]["containers"]
    fetch, report, *members = (on_cpu(localized(c["command"] + c.get("args", []), changes)) for c in containers)
    assert run(fetch).returncode == 0
    variables = {variable["name"]: variable["value"] for variable in runner["containers"][0]["env"]}
    # The operator gives every pod a tcp:// address, which the commands must not use.
    run_on_cluster(report, members, DASK_SCHEDULER_ADDRESS=f"tcp://127.0.0.1:{changes['8786']}", **variables)
    job.assert_report_written()


@pytest.fixture
def slurm(tmp_path, tls, job):
    """Runs the recipe with these bodies for SLURM's commands."""
    pytest.importorskip("dask_jobqueue")
    tools = tmp_path / "bin"
    tools.mkdir()

    def start(*options, **bodies):
        for name, body in bodies.items():
            (tools / name).write_text(f"#!/bin/bash\ncd {shlex.quote(str(tmp_path))}\n{body}\n")
            (tools / name).chmod(0o755)
        recipe = [sys.executable, RECIPES / "slurm.py", f"--tls={tls}", "--interface=lo", "--jobs=1", *options]
        return running([*recipe, *job.shap], stderr=subprocess.PIPE, PATH=f"{tools}:/usr/bin:/bin")

    return start


def test_slurm(slurm, job):
    sbatch = """
        [[ $1 == --test-only ]] && exec bash -n
        cp "$1" job.sh
        bash job.sh >job.log 2>&1 &
        echo $! >submitted
        echo "Submitted batch job $!"
    """
    # Holds the cancellation back until the test has seen the sockets.
    scancel = 'echo "$1" >cancelled; while [[ ! -e seen ]]; do sleep 0.1; done; kill "$1"'
    with slurm("--cores=1", "--memory=4GiB", "--queue=short", sbatch=sbatch, scancel=scancel) as recipe:
        sockets = set()
        for _ in range(PATIENCE * 10):
            if (job.folder / "submitted").exists() and (pid := (job.folder / "submitted").read_text()):
                sockets |= listening(recipe.pid, int(pid))
            if (job.folder / "cancelled").exists() or recipe.poll() is not None:
                break
            time.sleep(0.1)
        (job.folder / "seen").touch()
        said = recipe.communicate(timeout=PATIENCE)[1]
        assert recipe.returncode == 0 and "Traceback" not in said, said
    assert_on_loopback(sockets)
    script = (job.folder / "job.sh").read_text()
    assert " tls://127.0.0.1:" in script and "#SBATCH -p short" in script
    assert (job.folder / "cancelled").read_text() == (job.folder / "submitted").read_text()
    job.assert_shap_values_written()


def test_slurm_asks_for_a_gpu_and_stops_when_refused(slurm, job):
    with slurm("--gpu", sbatch='cat >job.sh; echo "sbatch: error: no such gres" >&2; exit 1') as recipe:
        said = recipe.communicate(timeout=PATIENCE)[1]
    assert recipe.returncode == 2 and "no such gres" in said and "Traceback" not in said, said
    script = (job.folder / "job.sh").read_text()
    assert "#SBATCH --gres=gpu:1" in script and "-m dask_cuda.cli tls://127.0.0.1:" in script


def test_slurm_cancels_queued_jobs_when_it_is_killed(slurm, job):
    sbatch = "[[ $1 == --test-only ]] && exec bash -n; echo Submitted batch job 77"
    with slurm(sbatch=sbatch, scancel='echo "$1" >cancelled') as recipe:
        assert "waiting for a worker" in recipe.stderr.readline()
        recipe.terminate()
        assert recipe.wait(PATIENCE) == 130
    assert (job.folder / "cancelled").read_text() == "77\n"
