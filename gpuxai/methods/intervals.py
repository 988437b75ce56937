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
from gpuxai.kernels.moments import interval

BANDS = 32


class Intervals:
    def __init__(self, code_counts: list[np.ndarray], repeats: float) -> None:
        self._repeats = repeats
        bands = self.code_bands = [_bands(counts) for counts in code_counts]
        self._tables = Tables(
            bands=np.concatenate(bands), starts=starts_of([len(b) for b in bands])[:-1].astype(np.int32)
        )

    def bands(self, batch: Batch, codes: Array) -> Array:
        """For codes shaped (features × any number, rows)."""
        bands, starts = self._tables.on(batch.device)
        return bands.take(codes.reshape(len(starts), -1) + starts[:, None]).reshape(codes.shape)

    def step(self, batch: Batch, own_bands: Array, donor_bands: Array, merits: Array, mass: Array) -> dict[str, Any]:
        drops, sizes = merits[-1] - merits[:-1], np.full(len(donor_bands), BANDS + 1)
        donor = tally(batch.device, sizes, donor_bands, batch.weights, drops).reshape(len(own_bands), -1, BANDS + 1)
        drop = drops.reshape(len(own_bands), -1, drops.shape[1]).mean(axis=1)
        return self.own_totals(batch, own_bands, drop, mass) | {"donor": donor.mean(axis=1)}

    def own_totals(self, batch: Batch, bands: Array, drop: Array, mass: Array) -> dict[str, Any]:
        """Of each row's mean drop. The state also needs "donor": the weighted drops that each band's values cause."""
        device = batch.device
        weighted, weighted_mass = drop * batch.weights, mass[:1] * batch.weights

        def by_band(weights: Array, amounts: Array = None) -> np.ndarray:
            return tally(device, np.full(len(bands), BANDS + 1), bands, weights, amounts).reshape(len(bands), -1)

        rows = by_band(batch.present)
        return {
            "rows": rows,
            "own": by_band(batch.weights, drop),
            "mass": rows if mass is batch.weights is batch.present else by_band(weighted_mass),
            "squares": device.to_host((weighted * weighted).sum(axis=1)),
            "products": device.to_host((weighted * weighted_mass).sum(axis=1)),
            "mass_squares": float((weighted_mass * weighted_mass).sum()),
            "weight": float(batch.weights.sum()),
        }

    def around(self, means: np.ndarray, state: dict[str, Any]) -> np.ndarray:
        """Shaped (F, 2)."""
        mass, rows = state["mass"].sum(axis=1), state["rows"]
        ratio = state["own"].sum(axis=1) / mass
        own_squares = (state["squares"] - 2 * ratio * state["products"] + ratio**2 * state["mass_squares"]).clip(0)
        own = state["own"] - ratio[:, None] * state["mass"]
        donor = state["donor"] / rows.clip(1) - (ratio * mass / rows.sum(axis=1))[:, None]
        noise = ((rows > 0).sum(axis=1) - 1) * own_squares / rows.sum(axis=1) * np.isfinite(self._repeats)
        donor_squares = ((rows * donor**2).sum(axis=1) - noise).clip(0)
        variance = own_squares + (1 - 1 / self._repeats) * donor_squares + 2 * (own * donor).sum(axis=1)
        return interval(means, variance / state["weight"] ** 2)


def _bands(counts: np.ndarray) -> np.ndarray:
    """Missing values have band 0. The other codes share the rest, in order, with about equal rows in each."""
    before = np.cumsum(counts[1:]) - counts[1:] / 2
    return np.append(0, 1 + (before * BANDS // max(counts[1:].sum(), 1)).clip(0, BANDS - 1)).astype(np.int32)
