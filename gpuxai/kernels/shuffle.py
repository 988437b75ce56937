"""Shuffle a column over all rows without moving any.

A keyed bijection π of [0, n) gives row i the column's π(i)-th smallest value, whose code is found
in the column's cumulative counts. So a shuffle depends on the seed, the feature, the repeat and
the row's number, and never on how the rows are split.
"""

import math

import numpy as np

from gpuxai.kernels.bins import count_reached, starts_of
from gpuxai.kernels.device import Array, Device, Tables
from gpuxai.kernels.lanes import Column, Lanes, Table, any_lane, as_int32, as_uint32, vectorized, where

MIX_FIRST, MIX_SECOND = np.uint32(0x9E3779B1), np.uint32(0x85EBCA77)


@vectorized
def add_noise(digit: Lanes, source: Lanes, key: int, side: int) -> Lanes:
    """(digit + a keyed hash of source) modulo side."""
    mixed = as_uint32(source ^ key) * MIX_FIRST
    mixed = (mixed ^ (mixed >> 15)) * MIX_SECOND
    mixed = (mixed ^ (mixed >> 13)) * MIX_FIRST
    moved = digit + as_int32(((mixed >> 16) * as_uint32(side)) >> 16)
    return where(moved >= side, moved - side, moved)


@vectorized
def draw_donors(
    keys: Table,
    counts: Table,
    starts: Table,
    features: int,
    repeats: int,
    rounds: int,
    rows: int,
    side: int,
    digits: Column,
    donors: Column,
) -> None:
    """A Feistel network on a row number's two digits in base `side`, repeated until it lands below `rows`."""
    for feature in range(features):
        for shuffle in range(feature * repeats, (feature + 1) * repeats):
            high = digits[0]
            low = digits[1]
            pending = high >= 0
            while any_lane(pending):
                next_high = high
                next_low = low
                for at in range(shuffle * rounds, (shuffle + 1) * rounds, 2):
                    next_high = add_noise(next_high, next_low, keys[at], side)
                    next_low = add_noise(next_low, next_high, keys[at + 1], side)
                high = where(pending, next_high, high)
                low = where(pending, next_low, low)
                pending = high * side + low >= rows
            donors[shuffle] = count_reached(counts, starts[feature], starts[feature + 1], high * side + low)


class Shuffles:
    """`repeats` shuffles of each column, given how many rows have each of its codes."""

    MOST_ROWS = 46_340**2  # the square of the base must fit an int32

    def __init__(self, counts: list[np.ndarray], repeats: int, seed: int) -> None:
        self.rows = int(counts[0].sum())
        self.features, self.repeats = len(counts), repeats
        self._side = (math.isqrt(self.rows - 1) | 1) + 1  # an odd base would give even permutations only
        self._rounds = 6 if self.rows > 4096 else 24  # small digits mix slowly
        seeds = [np.random.SeedSequence([seed, feature]) for feature in range(self.features)]
        self._tables = Tables(
            keys=np.concatenate([seed.generate_state(repeats * self._rounds) for seed in seeds]).view(np.int32),
            counts=np.concatenate([np.cumsum(column)[:-1] for column in counts]).astype(np.int32),
            starts=starts_of([len(column) - 1 for column in counts]).astype(np.int32),
        )

    def donors(self, device: Device, start: int, padded_rows: int) -> Array:
        """The codes that the rows from `start` on receive, shaped (features × repeats, rows)."""
        xp = device.xp
        numbers = xp.minimum(xp.arange(start, start + padded_rows), self.rows - 1)
        digits = xp.stack([numbers // self._side, numbers % self._side]).astype(np.int32)
        donors = device.empty((self.features * self.repeats, padded_rows), np.int32)
        sizes = self.features, self.repeats, self._rounds, self.rows, self._side
        device.launch(draw_donors, *self._tables.on(device), *sizes, digits, donors)
        return donors
