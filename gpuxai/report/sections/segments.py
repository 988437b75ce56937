"""The segments side by side: their scores, importances and curves."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpuxai.methods.segments import Segments
from gpuxai.plots.colors import SERIES
from gpuxai.plots.segments import curve, importances
from gpuxai.plots.text import counted, level_label
from gpuxai.report.markup import Columns, Html, counts, notice, numbers, row, table, tag
from gpuxai.report.pictures import figure
from gpuxai.report.sections.material import MOST_TABLE_ROWS, Material, Section, extent
from gpuxai.report.sections.model import means, metric_title
from gpuxai.report.segments import LEAST_ROWS, SegmentEvidence

MOST_DRAWN, BARS, CURVES, MOST_OUTPUTS = 12, 8, 6, 5


def _blocks(material: Material) -> Iterator[Html]:
    yield material.left_out("segments", "segment_shap", "segment_permutation", "segment_dependence")
    if (segments := material.evidence.segments) is None:
        return
    if segments.withheld:
        yield notice(
            f"Withheld: {segments.withheld:,} of the segments, with {counted(segments.withheld_rows, 'row')}, "
            f"because the averages of fewer than {LEAST_ROWS} rows could describe a record."
        )
    yield _scores(material, segments)
    if len(segments.performance) > MOST_DRAWN:
        yield notice(f"The plots are of the {MOST_DRAWN} largest segments. The tables hold all.")
    yield material.views(
        "segments", partial(_view, material, segments), material.strongest_outputs(material.ranked, MOST_OUTPUTS)
    )
    yield tag(
        "p", material.files("segment_shap_importance", "segment_permutation_importance", "segment_partial_dependence")
    )


def _scores(material: Material, segments: SegmentEvidence) -> Html:
    shown = dict(list(segments.performance.items())[:MOST_TABLE_ROWS])
    columns: Columns = {
        "Segment": [*map(level_label, shown)],
        "Rows": counts([own.n_rows for own in shown.values()]),
    }
    for name in dict.fromkeys(name for own in shown.values() for name in own.metrics):
        columns[metric_title(name)] = numbers([own.metrics.get(name, np.nan) for own in shown.values()])
    text = extent(len(shown), len(segments.performance), "segments")
    return table(columns, material.caption(f"By {segments.by}", text, "segments", "segment_performance"), sortable=True)


def _view(material: Material, segments: SegmentEvidence, output: int) -> Iterator[Html]:
    name, frame = material.output_name(output), material.tables["segments"]
    frame = frame[frame["output"] == name].head(MOST_TABLE_ROWS)
    columns: Columns = {"Segment": [*map(level_label, frame["segment"])], **means(frame)}
    yield row(table(columns, material.caption("Predictions", "", "segments")), kind="halves")
    height = 14 + 5 * min(len(segments.performance), len(SERIES))
    ranked = {"Mean |SHAP|": segments.shap, "Permutation importance": segments.permutation}
    bars = (
        figure(importances(_largest(own), name, BARS), title, height, "list") for title, own in ranked.items() if own
    )
    yield row(*bars, kind="halves")
    if segments.dependence:
        curves = _largest(segments.dependence)
        yield row(
            *(figure(curve(curves, own, name), f"PDP of {own}") for own in map(material.name, material.ranked[:CURVES]))
        )


def _largest(result: Segments[Any]) -> Segments[Any]:
    kept = sorted(result, key=lambda label: -result[label].n_rows)[:MOST_DRAWN]
    return replace(result, _items={label: own for label, own in result.items() if label in kept})


SECTION = Section(
    "segments",
    "Segments",
    "Each segment is explained as if it were the whole table, so bars or curves that part show where the model or "
    "its rows behave differently.",
    "Small segments differ by chance, and a difference can come from the rows in a segment as well as from the model.",
    _blocks,
    lambda material: material.evidence.request.segmentation is not None,
)
