"""What the benchmarks share: the clock, and the description of the machine."""

import os
import platform
import time
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path


def timed(call, repeats: int = 3):
    """The last result, and each run's seconds in ascending order."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return result, sorted(seconds)


def median(seconds: list[float]) -> float:
    return seconds[len(seconds) // 2]


def print_row(*cells) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(packages: list[str], *columns: str) -> None:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = next((line.partition(": ")[2] for line in info.splitlines() if "model name" in line), platform.machine())
    vectors = next((flag for flag in ("avx512f", "avx2", "asimd") if flag in info), "unknown vectors")
    versions = []
    for package in ["numba", *packages]:
        try:
            versions.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            continue
    print(f"{name}, {os.cpu_count()} cores, {vectors}; Python {platform.python_version()}, {', '.join(versions)}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))
