"""Shuffled rows: whose values each row receives, and the model's responses to them."""

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.execution.reduction import Reduction, joined
from gpuxai.kernels.bins import starts_of
from gpuxai.kernels.device import Array, Tables
from gpuxai.kernels.shuffle import Shuffles
from gpuxai.methods.census import Census
from gpuxai.methods.groups import Players
from gpuxai.methods.study import Study, check_fits


class Shuffled:
    """A donor is a code: a single feature's own, or for a group the donor row's rank by the group's values.

    A single feature needs only the counts of its codes. A group's values are gathered from all rows.
    """

    def __init__(self, study: Study, census: Census, players: Players, repeats: int) -> None:
        self._model, self._members = study.model, players.members
        self._bins, counts, values = census.codebook
        self.counts = [counts[members[0]] for members in players.members]
        points = {
            at: np.arange(len(own), dtype=np.int32) if values is None else values[at] for at, own in enumerate(counts)
        }
        self._ranks = {}
        if grouped := [at for members in players.members if len(members) > 1 for at in members]:
            check_fits(32 * len(grouped) * study.table.rows, "The groups' columns", "Use max_rows.")
            codes = dict(zip(grouped, joined(study.run(_Codes(self, grouped)).states[0]), strict=True))
            for player, members in enumerate(players.members):
                if len(members) > 1:
                    order = np.lexsort([codes[at] for at in members[::-1]])
                    points |= {at: points[at][codes[at][order]] for at in members}
                    self.counts[player], self._ranks[player] = (
                        np.ones(len(order), int),
                        np.argsort(order).astype(np.int32),
                    )
        self._shuffles = Shuffles(self.counts, repeats, study.seed)
        self._direct = values is None and not grouped
        in_order = [at for own in players.members for at in own]
        owners = np.repeat(np.arange(len(self.counts)), [len(own) for own in players.members])
        self._tables = Tables(
            points=np.concatenate([points[at] for at in in_order]),
            starts=starts_of([len(points[at]) for at in in_order])[:-1].repeat(repeats),
            shuffles=owners[:, None] * repeats + np.arange(repeats),
        )
        self.row_bytes = len(in_order) * repeats * (32 + 8 * study.model.outputs)

    def codes(self, batch: Batch, features: list[int]) -> Array:
        return batch.codes(self._bins)[np.array(features)]

    def own(self, batch: Batch) -> Array:
        """Each row's own code for each player."""
        codes = self.codes(batch, [members[0] for members in self._members])
        for player, ranks in self._ranks.items():
            codes[player] = batch.device.columns(ranks[None, batch.start : batch.start + batch.rows])[0]
        return codes

    def donors(self, batch: Batch) -> Array:
        """Their codes, shaped (players × repeats, rows)."""
        return batch.shared(self, lambda: self._shuffles.donors(batch.device, batch.start, batch.values.shape[1]))

    def responses(self, batch: Batch, purpose: str) -> Array:
        """After each shuffle of each player, and last without one."""

        def compute() -> Array:
            points = self.donors(batch)
            if not self._direct:
                table, starts, shuffles = self._tables.on(batch.device)
                points = table[points[shuffles] + starts[:, None]]
            return self._model.responses(batch, response, self._members, points)

        response = self._model.response_for(purpose)
        return batch.shared((self, response), compute)


class _Codes(Reduction):
    def __init__(self, shuffled: Shuffled, features: list[int]) -> None:
        self._shuffled, self._features = shuffled, features

    def step(self, batch: Batch) -> list[np.ndarray]:
        return [batch.to_host(self._shuffled.codes(batch, self._features))]
