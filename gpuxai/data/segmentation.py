"""Which rows are in which segment. That is found, and kept, where the work runs."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpuxai.data.batch import Batch, Layout
from gpuxai.data.features import Feature
from gpuxai.data.inputs import SCAN_ROWS, Inputs
from gpuxai.data.later import Attachment, Runner
from gpuxai.data.table import Part, Table, count_below
from gpuxai.errors import InputError
from gpuxai.kernels.cpu import CPU

MOST_SEGMENTS = 200


class Segmentation(Attachment):
    """Its `labels` end with None if some rows have none, and it has a table for each."""

    def __init__(self, name: Hashable, column: Inputs, at: int, explained: Table, runner: Runner) -> None:
        """The labels are column `at` of a table of all the user's rows, which may be split otherwise."""
        (labels,) = column.labels([at], declared=column.is_ordered(at))
        if len(labels) > MOST_SEGMENTS:
            raise InputError(f"by has {len(labels):,} different values, and the limit is {MOST_SEGMENTS}. Group them.")
        layout = Layout(column.columns, [], targets=[(at, Feature("by", tuple(labels)))])
        places = runner.hold(partial(_places, layout, len(labels)), column.table.parts)
        starts, parts = np.array([part.start for part in column.table.parts]), explained.parts

        def overlapping(part: Part) -> tuple[Any, ...]:
            keep = range(part.rows) if part.keep is None else part.keep
            first, last = starts.searchsorted(part.first_row + np.array([0, keep[-1]]), side="right") - 1
            return part.first_row - int(starts[first]), keep, *places[first : last + 1]

        members = runner.hold(partial(_members, len(labels) + 1), [overlapping(part) for part in parts])
        counts = np.array(runner.map(_sizes, members))
        firsts, present = (counts.cumsum(axis=0) - counts).tolist(), np.flatnonzero(counts.any(axis=0)).tolist()
        self.name, self.labels = name, [[*labels, None][place] for place in present]
        by_part = list(zip(parts, members, counts.tolist(), firsts, strict=True))
        self.tables = [
            Table([replace(part, rows=n[k], start=first[k], keep=own[k]) for part, own, n, first in by_part if n[k]])
            for k in present
        ]
        super().__init__({part.first_row: (present, first, own) for part, own, _, first in by_part})

    def split(self, batch: Batch) -> Iterator[tuple[int, Batch]]:
        """Each segment that the batch has rows of, with those rows as a batch of the segment's own table."""
        assert batch.chunk
        present, firsts, members = batch.attached[self.key]
        for segment, place in enumerate(present):
            rows, within = batch.chunk.among(members[place])
            if len(rows):
                yield segment, batch.take(within, firsts[place] + count_below(members[place], rows[0]))


def _places(layout: Layout, missing: int, part: Part) -> np.ndarray:
    batches = (layout.batch(chunk, CPU) for chunk in part.chunks(layout.names, SCAN_ROWS))
    return np.concatenate([np.nan_to_num(own.to_host(own.target)[0], nan=missing).astype(np.uint8) for own in batches])


def _members(segments: int, overlapping: Sequence[Any]) -> list[np.ndarray]:
    """For each segment, its rows in a part's piece."""
    skipped, keep, *places = overlapping
    rows = np.arange(len(keep), dtype=np.int32) if isinstance(keep, range) else keep.astype(np.int32)
    own = np.concatenate(places)[skipped:][rows]
    return np.split(rows[own.argsort(kind="stable")], np.bincount(own, minlength=segments).cumsum()[:-1])


def _sizes(members: list[np.ndarray]) -> list[int]:
    return [len(rows) for rows in members]
