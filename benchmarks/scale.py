"""Measures millions of rows and thousands of partitions, with the *credit* model, for docs/clusters.md.

    python benchmarks/scale.py [--folder DIR] [report] [memory] [workers] [partitions] [projection]

The files take 3.5 GB. Each measurement is one run of a new process, with compiled code cached.
"""

import argparse
import logging
import os
import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import models
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from distributed import Client, LocalCluster
from timing import print_header, print_row, timed

from gpuxai import Explainer
from gpuxai.execution.cluster import Cluster

MILLION = 1_000_000
FILE_ROWS = 250_000


def table(seed, rows=FILE_ROWS):
    X, y = models.rows.__wrapped__("credit", rows, seed)
    return pa.Table.from_pandas(X.assign(y=y), preserve_index=False)


def parquet(folder, rows, file_rows=FILE_ROWS):
    if not (path := folder / f"{rows}-by-{file_rows}").exists():
        path.mkdir()
        for at in range(rows // file_rows):
            pyarrow.parquet.write_table(table(at + 1, file_rows), path / f"{at}.parquet", use_dictionary=False)
    return path


def csv(folder, rows):
    if not (path := folder / f"{rows}.csv").exists():
        with pyarrow.csv.CSVWriter(path, table(1).schema) as writer:
            for at in range(rows // FILE_ROWS):
                writer.write(table(at + 1))
    return path


def model_file(folder):
    if not (path := folder / "credit.ubj").exists():
        models.model("credit").save_model(path)
    return path


def measured(*command):
    """Seconds, and the most memory resident at once, in GB."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - started, peak / 1e9


def run_report(folder, data, *options):
    arguments = "--model", model_file(folder), "--data", data, "--target", "y", "--out", folder / "review"
    return measured("-m", "gpuxai", "report", *arguments, *options)


@contextmanager
def cluster(workers):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **options) as own, Client(own) as client:
        yield client


def report(folder):
    run_report(folder, parquet(folder, 1000, 1000))
    for rows in (MILLION, 10 * MILLION):
        seconds, peak = run_report(folder, parquet(folder, rows))
        print_row(f"`gpuxai report`, {rows:,} Parquet rows", f"{seconds:.0f} s, {peak:.2f} GB")


def memory(folder):
    for rows in (MILLION, 10 * MILLION):
        _, peak = run_report(folder, csv(folder, rows))
        print_row(f"`gpuxai report`, one CSV file of {rows:,} rows", f"{peak:.2f} GB")


def summary_seconds(folder, rows, client):
    def summary(data):
        return Explainer(model_file(folder), data, "y", device="cpu", client=client).shap_summary()

    summary(parquet(folder, 1000, 1000))
    data = parquet(folder, rows)
    return timed(lambda: summary(data), 1)[1][0]


def workers(folder):
    seconds = {}
    for count, rows in ((1, 2 * MILLION), (2, 2 * MILLION), (os.cpu_count(), 10 * MILLION)):
        with cluster(count) as client:
            seconds[count, rows] = summary_seconds(folder, rows, client)
    one, two, many = seconds.values()
    threads = summary_seconds(folder, 10 * MILLION, None)
    print_row("SHAP summary of 2 million rows, one worker and two", f"{one:.1f} s and {two:.1f} s: {one / two:.2f}×")
    print_row(
        "the same of 10 million, threads and a LocalCluster",
        f"{threads:.1f} s and {many:.1f} s: {many / threads - 1:+.0%}",
    )


def partitions(folder):
    """The scheduler has a process of its own, so that its time and the client's memory are each their own."""
    script = Path(__file__).parent.parent / "cluster/local.sh"
    environment = os.environ | {
        "PORT": "18786",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    with subprocess.Popen([script], env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as started:
        try:
            for count in (100, 1000, 10_000):
                arguments = model_file(folder), parquet(folder, 100 * count, 100), "tcp://127.0.0.1:18786"
                with tempfile.NamedTemporaryFile("r") as note:
                    _, peak = measured(__file__, "--client", *arguments, note.name)
                    print_row(f"SHAP summary of {count:,} files", f"{note.read()}, client {peak:.2f} GB")
        finally:
            started.terminate()


def as_client(model, data, address, note):
    graphs, start = [], Cluster._start
    Cluster._start = lambda *given: (
        graphs.append((len(given[1].tasks), len(pickle.dumps(given[1].tasks)))) or start(*given)
    )
    with Client(address, timeout=60) as client:
        client.wait_for_workers(os.cpu_count())
        explainer, before = Explainer(model, data, "y", client=client), client.run_on_scheduler(time.process_time)
        explainer.shap_summary()
        seconds = client.run_on_scheduler(time.process_time) - before
    tasks, size = graphs[-1]
    Path(note).write_text(f"{tasks:,} tasks in {size / 1e6:.1f} MB, scheduler {seconds:.1f} s")


def projection(folder):
    """The report's passes over 2 million rows on two workers, scaled to a billion in files of the same size."""
    rows, tasks = 2 * MILLION, []
    with cluster(2) as client:
        Explainer(model_file(folder), parquet(folder, 1000, 1000), "y", client=client).report(folder / "review")
        explainer = Explainer(model_file(folder), parquet(folder, rows), "y", client=client)
        run = Cluster.run

        def noted(executor, work, table, done):
            before = client.run(time.process_time)
            progress = run(executor, work, table, done)
            seconds = sum(client.run(time.process_time).values()) - sum(before.values())
            tasks.append((table.rows == rows, seconds, len(pickle.dumps(progress))))
            return progress

        Cluster.run = noted
        (_, (wall,)) = timed(lambda: explainer.report(folder / "review"), 1)
        Cluster.run = run
    whole = [(seconds, size) for is_whole, seconds, size in tasks if is_whole]
    per_row, fixed = sum(seconds for seconds, _ in whole) / rows, wall - sum(seconds for seconds, _ in whole) / 2
    print_row("a report's passes over every row", f"{len(whole)}, {per_row * 1e6:.0f} µs a row on a core")
    print_row("their states", ", ".join(f"{size / 1e6:.1f} MB" for _, size in whole))
    print_row("the rest of a report", f"{fixed:.0f} s")
    for count in (8, 64):
        print_row(
            f"projected: a billion rows on {count} one-core workers", f"{(per_row * 1e9 / count + fixed) / 60:.0f} min"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (report, memory, workers, partitions, projection)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--folder", type=Path, help="keeps the files for another run")
    parser.add_argument("--client", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.client:
        sys.exit(as_client(*arguments.client))
    print_header(["dask", "pyarrow"], "what", "measured")
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.names or parts:
            parts[name](arguments.folder or Path(temporary))
