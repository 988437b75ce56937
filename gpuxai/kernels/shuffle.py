"""Shuffle a column over all rows without moving any.

A keyed bijection π of [0, n) gives row i the column's π(i)-th smallest value, whose code is found
in the column's cumulative counts. So a shuffle depends on the seed, the feature, the repeat and
the row's number, and never on how the rows are split.
"""

import math

import numpy as np

from gpuxai.kernels.bins import Bins
from gpuxai.kernels.cpu import CPU
from gpuxai.kernels.device import Array, Device, Fixed, Tables, padded
from gpuxai.kernels.lanes import Column, Lanes, Table, as_bits, as_int32, as_uint32, vectorized, where

MIX_FIRST, MIX_SECOND = np.uint32(0x9E3779B1), np.uint32(0x85EBCA77)


@vectorized
def add_noise(digit: Lanes, source: Lanes, key: int, side: int, inverse: int) -> Lanes:
    """(digit + a keyed hash of source) modulo side, or the digit less that hash for the inverse."""
    mixed = as_uint32(source ^ key) * MIX_FIRST
    mixed = (mixed ^ (mixed >> 15)) * MIX_SECOND
    mixed = (mixed ^ (mixed >> 13)) * MIX_FIRST
    noise = as_int32(((mixed >> 16) * as_uint32(side)) >> 16)
    moved = digit + (side - noise if inverse else noise)
    return where(moved >= side, moved - side, moved)


@vectorized
def draw_donors(
    keys: Table,
    inverse: int,
    shuffles: int,
    rounds: int,
    rows: int,
    side: int,
    digits: Column,
    donors: Column,
) -> None:
    """A Feistel network on a row number's two digits in base `side`, repeated until it lands below `rows`."""
    for shuffle in range(shuffles):
        high = digits[0]
        low = digits[1]
        pending = high >= 0
        while as_bits(pending) != 0:
            next_high = high
            next_low = low
            for turn in range(0, rounds, 2):
                if inverse:
                    at = (shuffle + 1) * rounds - turn - 2
                    next_low = add_noise(next_low, next_high, keys[at + 1], side, inverse)
                    next_high = add_noise(next_high, next_low, keys[at], side, inverse)
                else:
                    at = shuffle * rounds + turn
                    next_high = add_noise(next_high, next_low, keys[at], side, inverse)
                    next_low = add_noise(next_low, next_high, keys[at + 1], side, inverse)
            high = where(pending, next_high, high)
            low = where(pending, next_low, low)
            pending = high * side + low >= rows
        donors[shuffle] = high * side + low


class Shuffles:
    """`repeats` shuffles of each column, given how many rows have each of its codes."""

    MOST_ROWS = 46_340**2  # the square of the base must fit an int32

    def __init__(self, counts: list[np.ndarray], repeats: int, seed: int) -> None:
        self.rows = int(counts[0].sum())
        self.features, self.repeats = len(counts), repeats
        self._side = (math.isqrt(self.rows - 1) | 1) + 1  # an odd base would give even permutations only
        self._rounds = 6 if self.rows > 4096 else 24  # small digits mix slowly
        seeds = [np.random.SeedSequence([seed, feature]) for feature in range(self.features)]
        keys = np.concatenate([seed.generate_state(repeats * self._rounds) for seed in seeds])
        self._keys = Tables(keys=keys.view(np.int32))
        self._codes = Bins([np.cumsum(column)[:-1].astype(np.float64) for column in counts])

    def donors(self, device: Device, start: int, padded_rows: int) -> Array:
        """The codes that the rows from `start` on receive, shaped (features × repeats, rows)."""
        ranks = self._draw(device, False, start, padded_rows)
        codes = self._codes.encode(device, ranks.reshape(self.features, -1)).reshape(ranks.shape)
        codes -= 1
        return codes

    def givers(self, start: int, rows: int) -> np.ndarray:
        """Where whole rows are moved: the positions whose values these rows receive."""
        return self._draw(CPU, False, start, padded(rows))[:, :rows].astype(np.int32)  # type: ignore[no-any-return]

    def receivers(self, start: int, rows: int) -> np.ndarray:
        """The positions that receive these rows' values."""
        return self._draw(CPU, True, start, padded(rows))[:, :rows].astype(np.int32)  # type: ignore[no-any-return]

    def _draw(self, device: Device, inverse: bool, start: int, padded_rows: int) -> Array:
        xp = device.xp
        numbers = xp.minimum(xp.arange(start, start + padded_rows), self.rows - 1)
        digits = xp.stack([numbers // self._side, numbers % self._side]).astype(np.int32)
        donors = device.empty((self.features * self.repeats, padded_rows), np.float64)
        sizes = Fixed(inverse), len(donors), self._rounds, self.rows, self._side
        device.launch(draw_donors, *self._keys.on(device), *sizes, digits, donors)
        return donors
