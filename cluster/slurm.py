#!/usr/bin/env python3
"""Runs one gpuxai command on SLURM jobs, through dask-jobqueue, and cancels the jobs when it ends.

    python cluster/slurm.py --tls tls --interface ib0 --jobs 8 --gpu report --model ... --data ... --out ...

The scheduler runs in this process. The nodes must reach it over a network that others share, so it always uses TLS.
"""

import argparse
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
from dask_jobqueue import SLURMCluster
from distributed.security import Security

from gpuxai import cli

# Dask serves HTTP even without a dashboard.
HTTP_ADDRESS = "127.0.0.1:0"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--tls", required=True, type=Path, metavar="DIR", help="from certificates.sh, where the nodes can read it")
    add("--interface", required=True, choices=list(psutil.net_if_addrs()), help="the network shared with the nodes")
    add("--jobs", type=int, default=4, metavar="N", help="jobs of one worker each (default: 4)")
    add("--cores", type=int, default=8, metavar="N", help="for each job (default: 8)")
    add("--memory", default="16GiB", metavar="SIZE", help="for each job (default: 16GiB)")
    add("--gpu", action="store_true", help="give each job a GPU and a dask-cuda worker")
    for name in "queue", "account", "walltime":
        add(f"--{name}", help="default: jobqueue.slurm in Dask's configuration")
    add("command", nargs=argparse.REMAINDER, help="gpuxai's own arguments, from 'report' or 'shap' on")
    options = parser.parse_args()
    if not options.command or options.jobs < 1:
        parser.error("give a gpuxai command, and at least one job")
    if not (options.tls / "ca.pem").is_file():
        parser.error(f"{options.tls} has no ca.pem: make the folder with cluster/certificates.sh")
    if not shutil.which("sbatch"):
        parser.error("sbatch is not on the PATH: run this where jobs can be submitted")
    return options


def start(options: argparse.Namespace, tls: Path) -> SLURMCluster:
    files = {
        f"tls_{role}_{part}": str(tls / f"{role}.{ending}")
        for role in ("scheduler", "worker", "client")
        for part, ending in (("cert", "pem"), ("key", "key"))
    }
    gpu = {"worker_command": "dask_cuda.cli", "job_extra_directives": ["--gres=gpu:1"]} if options.gpu else {}
    return SLURMCluster(
        security=Security(require_encryption=True, tls_ca_file=str(tls / "ca.pem"), **files),
        interface=options.interface,
        scheduler_options={"dashboard": False, "dashboard_address": HTTP_ADDRESS},
        worker_extra_args=["--no-dashboard", "--dashboard-address", HTTP_ADDRESS],
        processes=1,
        cores=1 if options.gpu else options.cores,  # the worker's threads
        job_cpu=options.cores,
        memory=options.memory,
        queue=options.queue,
        account=options.account,
        walltime=options.walltime,
        **gpu,
    )


def main() -> int:
    options = parse()
    tls = options.tls.resolve()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a kill cancels the jobs too
    with start(options, tls) as cluster:
        # dask-jobqueue only logs a refusal, and the command would wait for workers that never come.
        if subprocess.run(["sbatch", "--test-only"], input=cluster.job_script(), text=True).returncode:
            return cli.BAD_INPUT
        cluster.scale(jobs=options.jobs)
        return cli.main(
            [
                *options.command,
                *(["--device=cuda"] if options.gpu else []),
                f"--scheduler={cluster.scheduler_address}",
                f"--tls-ca-file={tls / 'ca.pem'}",
                f"--tls-cert={tls / 'client.pem'}",
                f"--tls-key={tls / 'client.key'}",
            ]
        )


if __name__ == "__main__":
    sys.exit(main())
