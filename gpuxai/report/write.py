"""Writes a report's folder: the page, the tables and the manifest."""

import os
import platform
import sys
import time
from pathlib import Path

from gpuxai.methods.census import Census
from gpuxai.methods.study import Study
from gpuxai.outputs import OutputKind, output_path
from gpuxai.report.evidence import gather
from gpuxai.report.page import render_page
from gpuxai.report.sections import Material
from gpuxai.report.tables import TABLES, make_tables, table_path, write_tables

FORMAT_VERSION = 1
PAGE = "report.html"
REPORT = OutputKind("report", "manifest.json", [PAGE, *map(table_path, TABLES)])
LIBRARIES = "gpuxai numpy pandas pyarrow numba matplotlib sklearn xgboost lightgbm catboost dask distributed cupy cudf"


def write_report(
    study: Study, census: Census, out: str | os.PathLike[str], scoring: str | None, n_repeats: int
) -> Path:
    """Returns the page's path. An unusable `out` is refused before any row is read."""
    with REPORT.staged(out) as folder:
        started = time.perf_counter()
        evidence = gather(study, census, scoring, n_repeats)
        explained = time.perf_counter()
        material = Material(evidence, make_tables(evidence), _versions())
        write_tables(material.tables, folder)
        (folder / PAGE).write_text(render_page(material), encoding="utf-8")
        facts = {
            "format_version": FORMAT_VERSION,
            "versions": material.versions,
            "seed": study.seed,
            "settings": evidence.settings,
            "device": evidence.dependence.device,
            "rows": {name: part.n_rows for name, part in evidence.parts.items()},
            "left_out": evidence.left_out,
            "seconds": {"methods": round(explained - started, 3), "total": round(time.perf_counter() - started, 3)},
        }
        REPORT.write_manifest(folder, facts)
    return output_path(out) / PAGE


def _versions() -> dict[str, str]:
    """Of the libraries that are loaded, since no other can have had a part."""
    loaded = {name: sys.modules[name] for name in LIBRARIES.split() if sys.modules.get(name)}
    return {name: str(module.__version__) for name, module in loaded.items()} | {"python": platform.python_version()}
