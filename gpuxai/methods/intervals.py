"""A 95% interval for permutation importance, for the sampling of rows and the shuffles together.

The importance is a ratio of sums over the rows, and each row enters it twice: once as itself, and
once in every repeat as another row's donor. To first order its variance is

    Var(own) + (1 − 1/R) Var(donor) + 2 Cov(own, donor)

where `own` is a row's drop in merit, averaged over the R repeats, and `donor` is the mean drop
that its value causes in other rows. That depends on the value's code alone, so it is estimated
from totals by bands of codes, with the noise of those totals taken out.
"""

from typing import Any

import numpy as np

from gpuxai.data.batch import Batch
from gpuxai.kernels.bins import starts_of, tally
from gpuxai.kernels.device import Array, Tables

BANDS = 32
NORMAL_975 = 1.959963984540054


class Intervals:
    def __init__(self, code_counts: list[np.ndarray], repeats: int) -> None:
        self._repeats = repeats
        bands = [_bands(counts) for counts in code_counts]
        self._rows = np.stack([np.bincount(*pair, BANDS + 1) for pair in zip(bands, code_counts, strict=True)])
        self._tables = Tables(
            bands=np.concatenate(bands), starts=starts_of([len(b) for b in bands])[:-1].astype(np.int32)
        )

    def bands(self, batch: Batch, codes: Array) -> Array:
        """For codes shaped (features × any number, rows)."""
        bands, starts = self._tables.on(batch.device)
        return bands.take(codes.reshape(len(starts), -1) + starts[:, None]).reshape(codes.shape)

    def step(self, batch: Batch, own_bands: Array, donor_bands: Array, merits: Array, mass: Array) -> dict[str, Any]:
        device, features = batch.device, len(own_bands)
        drops = merits[-1] - merits[:-1]
        drop = drops.reshape(features, self._repeats, -1).mean(axis=1)
        mass = device.xp.ascontiguousarray(device.xp.broadcast_to(mass, drop.shape))
        weighted, weighted_mass = drop * batch.weights, mass[:1] * batch.weights

        def by_band(bands: Array, amounts: Array) -> np.ndarray:
            totals = tally(device, np.full(len(bands), BANDS + 1), bands, batch.weights, amounts)
            return totals.reshape(features, -1, BANDS + 1).sum(axis=1)

        return {
            "own": by_band(own_bands, drop),
            "mass": by_band(own_bands, mass),
            "donor": by_band(donor_bands, drops),
            "squares": device.to_host((weighted * weighted).sum(axis=1)),
            "products": device.to_host((weighted * weighted_mass).sum(axis=1)),
            "mass_squares": float((weighted_mass * weighted_mass).sum()),
            "weight": float(batch.weights.sum()),
        }

    def around(self, means: np.ndarray, state: dict[str, Any]) -> np.ndarray:
        """Shaped (F, 2)."""
        mass, rows = state["mass"].sum(axis=1), self._rows
        ratio = state["own"].sum(axis=1) / mass
        own_squares = (state["squares"] - 2 * ratio * state["products"] + ratio**2 * state["mass_squares"]).clip(0)
        own = state["own"] - ratio[:, None] * state["mass"]
        donor = state["donor"] / (self._repeats * rows.clip(1)) - (ratio * mass / rows.sum(axis=1))[:, None]
        noise = ((rows > 0).sum(axis=1) - 1) * own_squares / rows.sum(axis=1)
        donor_squares = ((rows * donor**2).sum(axis=1) - noise).clip(0)
        variance = own_squares + (1 - 1 / self._repeats) * donor_squares + 2 * (own * donor).sum(axis=1)
        half = NORMAL_975 * np.sqrt(variance.clip(0)) / state["weight"]
        return np.column_stack([means - half, means + half])


def _bands(counts: np.ndarray) -> np.ndarray:
    """Missing values have band 0. The other codes share the rest, in order, with about equal rows in each."""
    before = np.cumsum(counts[1:]) - counts[1:] / 2
    return np.append(0, 1 + (before * BANDS // max(counts[1:].sum(), 1)).clip(0, BANDS - 1)).astype(np.int32)
