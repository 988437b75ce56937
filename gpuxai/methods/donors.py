"""Shuffled rows: whose values each row receives, and the model's responses to them."""

import copy
from collections.abc import Iterable
from functools import partial

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.execution.reduction import Calls, Pass, Reduction
from gpuxai.kernels.bins import Bins, starts_of
from gpuxai.kernels.device import Array, Tables
from gpuxai.kernels.shuffle import Shuffles
from gpuxai.methods.census import Census
from gpuxai.methods.groups import Players
from gpuxai.methods.intervals import BANDS
from gpuxai.methods.study import Study
from gpuxai.models.model import Response

BANDED_MEMBERS = 8


class Shuffled:
    """A feature with few codes needs only their counts: each row draws a code, and no data moves.

    The other players, groups and columns of many values, are *dealt*: a row takes the values of its donor's row.
    Their codes are only bands of those values, for the intervals.
    """

    def __init__(self, study: Study, census: Census, players: Players, repeats: int) -> None:
        self._model, self._members, self._repeats = study.model, players.members, repeats
        self._bins, counts, values = census.codebook
        drawn = [counts[members[0]] if len(members) == 1 else None for members in players.members]
        self.counts = [np.ones(BANDS + 1, int) if own is None else own for own in drawn]
        self._shuffles = Shuffles(
            [np.array([study.table.rows]) if own is None else own for own in drawn], repeats, study.seed
        )
        self._values = None
        if values is not None:
            own = [values[members[0]] for members in players.members]
            self._values = Tables(
                values=np.concatenate(own), starts=starts_of(list(map(len, own)))[:-1].repeat(repeats)
            )
        self._banding = {
            player: _Banding(np.array([self._model.points(at, census.sample[at]) for at in members]))
            for player, members in enumerate(players.members)
            if drawn[player] is None
        }
        self._dealt = [at for player in self._banding for at in players.members[player]]
        self._deal(study)
        self.calls: dict[Response, Calls] = {}
        self.row_bytes = sum(map(len, players.members)) * repeats * (32 + 8 * study.model.outputs)

    def _deal(self, study: Study) -> None:
        self.attachments = []
        if self._dealt:
            points, rows = _Points(self._model.bins, self._dealt), study.table.rows
            shuffles = Shuffles([np.array([rows])], self._repeats, study.seed)
            work = Pass(study.layout, [points], study.device)
            self.attachments = [study.executor.deal(work, study.table, shuffles, points.example)]

    def within(self, sample: Study) -> "Shuffled":
        """For a sample of the rows, whose dealt players have their donors in the sample."""
        if sample.table.rows == self._shuffles.rows:
            return self
        other = copy.copy(self)
        other._deal(sample)
        return other

    def share_calls(self, purposes: Iterable[str]) -> list[Calls]:
        """Of a model that is called. For trees, one walk gives all the responses."""
        if not self._model.bins:
            count = len(self._members) * self._repeats + 1
            responses = dict.fromkeys(map(self._model.response_for, purposes))
            self.calls = {response: Calls(count, partial(self._some, response)) for response in responses}
        return list(self.calls.values())

    def own(self, batch: Batch) -> Array:
        """Each row's own code for each player."""
        codes = batch.codes(self._bins)
        own = codes[np.array([members[0] for members in self._members])]
        for player, banding in self._banding.items():
            points = (codes if self._model.bins else batch.values)[np.array(self._members[player])]
            own[player] = banding(batch, points[:, None])[0]
        return own

    def donors(self, batch: Batch) -> Array:
        """Their codes, shaped (players × repeats, rows)."""
        return self._drawn(batch)[0]

    def _drawn(self, batch: Batch) -> tuple[Array, Array]:
        """The donors' codes, and their points, shaped (members × repeats, rows)."""

        def draw() -> tuple[Array, Array]:
            device, pitch = batch.device, batch.values.shape[1]
            points = codes = self._shuffles.donors(device, batch.start, pitch)
            if self._values:
                values, starts = self._values.on(device)
                points = values[codes + starts[:, None]]
            if not self._dealt:
                return codes, points
            dealt = batch.attached[self.attachments[0].key].between(batch.start, batch.rows)
            dealt = device.columns(dealt.reshape(-1, batch.rows).astype(points.dtype)).reshape(len(dealt), -1, pitch)
            by_player = list(points.reshape(len(self._members), 1, -1, pitch))
            for player, banding in self._banding.items():
                by_player[player], dealt = dealt[: len(self._members[player])], dealt[len(self._members[player]) :]
                codes.reshape(len(self._members), -1, pitch)[player] = banding(batch, by_player[player])
            return codes, device.xp.concatenate(by_player).reshape(-1, pitch)

        return batch.shared(self, draw)  # type: ignore[no-any-return]

    def responses(self, batch: Batch, purpose: str) -> Array:
        """After each shuffle of each player, and last without one."""

        def compute() -> Array:
            made = self.calls[response].made(batch) if response in self.calls else None
            if made is None:
                return self._model.responses(batch, response, self._members, self._drawn(batch)[1])
            return batch.device.columns(made.reshape(-1, batch.rows)).reshape(*made.shape[:2], -1)

        response = self._model.response_for(purpose)
        return batch.shared((self, response), compute)

    def _some(self, response: Response, batch: Batch, which: range) -> Array:
        """Some of the responses, with a call for each player that they are of."""
        points, repeats, found = self._drawn(batch)[1], self._repeats, []
        firsts = starts_of([len(members) for members in self._members]).tolist()
        points = points.reshape(firsts[-1], repeats, -1)
        for player in range(which.start // repeats, min(-(-which.stop // repeats), len(self._members))):
            own = slice(max(which.start - player * repeats, 0), which.stop - player * repeats)
            given = points[firsts[player] : firsts[player + 1], own].reshape(-1, points.shape[2])
            found.append(self._model.responses(batch, response, [self._members[player]], given)[:, :-1])
        if which.stop > len(self._members) * repeats:
            found.append(self._model.predict(batch, response)[:, None])
        return batch.device.xp.concatenate(found, axis=1)


class _Banding:
    """Bands of about equal rows, by the first member's value and then by the next ones'."""

    def __init__(self, sample: np.ndarray) -> None:
        """`sample` is some rows' points, shaped (members, rows)."""
        sample = sample[:BANDED_MEMBERS].astype(np.float64)
        self._members = Bins([_quantiles(own) for own in sample])
        self._scales = (BANDS + 1.0) ** np.arange(len(sample))[::-1]
        keys = self._scales @ np.array([self._members.encode_column(at, own) for at, own in enumerate(sample)])
        self._bands = Bins([_quantiles(keys)])

    def __call__(self, batch: Batch, points: Array) -> Array:
        """From points shaped (members, repeats, rows) to codes shaped (repeats, rows)."""
        device, members = batch.device, len(self._scales)
        codes = self._members.encode(device, points[:members].reshape(members, -1).astype(np.float64))
        keys = (codes * device.adopt(self._scales[:, None])).sum(axis=0, keepdims=True)
        return self._bands.encode(device, keys).reshape(points.shape[1:])


def _quantiles(values: np.ndarray) -> np.ndarray:
    known = np.sort(values[~np.isnan(values)])
    return np.unique(known[np.arange(1, BANDS) * len(known) // BANDS]) if len(known) else known


class _Points(Reduction):
    """Some features as the model takes them, in as few bytes as will do."""

    light = True

    def __init__(self, bins: Bins | None, features: list[int]) -> None:
        self._bins, self._features = bins, np.array(features)
        dtype = np.min_scalar_type(bins.sizes[features].max() - 1) if bins else np.dtype(np.float64)
        self.example = np.empty((len(features), 0), dtype)

    def step(self, batch: Batch) -> list[np.ndarray]:
        points = batch.codes(self._bins) if self._bins else batch.values
        return [batch.to_host(points[self._features]).astype(self.example.dtype)]
