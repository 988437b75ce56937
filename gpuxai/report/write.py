"""Makes a report, and writes its folder: the page, the tables and the manifest."""

import os
import time
from dataclasses import dataclass
from typing import Any

from gpuxai.methods.study import Study
from gpuxai.outputs import OutputKind, output_path
from gpuxai.report.findings import Finding
from gpuxai.report.gathering import gather
from gpuxai.report.manifest import manifest_facts, versions
from gpuxai.report.page import render_page
from gpuxai.report.request import Request
from gpuxai.report.rules import with_findings
from gpuxai.report.sections import Material
from gpuxai.report.tables import TABLES, Tables, as_csv, make_tables, table_path

PAGE = "report.html"
REPORT = OutputKind("report", "manifest.json", [PAGE, *map(table_path, TABLES)])


@dataclass(frozen=True, repr=False)
class Review:
    findings: list[Finding]
    """Alarms first."""
    unchecked: dict[str, str]
    """The kinds of finding that could not be looked for, with the reason."""
    left_out: dict[str, str]
    tables: Tables
    page: Any = None
    """The path of `report.html`, if it was written."""

    def __repr__(self) -> str:
        lines = [f"{own.level} ({own.kind}): {own.sentence}" for own in self.findings]
        return "\n".join(lines + [f"not checked ({kind}): {why}." for kind, why in self.unchecked.items()])


def review(study: Study, request: Request, out: str | os.PathLike[str] | None) -> Review:
    """An unusable `out` is refused before the methods run."""
    if out is None:
        evidence = with_findings(gather(study, request))
        return Review(evidence.findings, evidence.unchecked, evidence.left_out, make_tables(evidence))
    with REPORT.staged(out) as folder:
        started = time.perf_counter()
        evidence = with_findings(gather(study, request))
        tables = make_tables(evidence)
        files = {table_path(name): as_csv(frame) for name, frame in tables.items()}
        (folder / "tables").mkdir()
        for path, content in files.items():
            (folder / path).write_bytes(content)
        (folder / PAGE).write_text(render_page(Material(evidence, tables, versions())), encoding="utf-8")
        REPORT.write_manifest(folder, manifest_facts(evidence, files, time.perf_counter() - started))
    return Review(evidence.findings, evidence.unchecked, evidence.left_out, tables, output_path(out) / PAGE)
