"""The sums from which a weighted mean and its 95% interval are found: Σwx, Σw²x² and Σw²x."""

import numpy as np

from gpuxai.kernels.device import Array, Device
from gpuxai.kernels.lanes import Column, Lanes, Table, as_float64, magnitude, vectorized
from gpuxai.kernels.totals import add_total

MOMENTS = 3
NORMAL_975 = 1.959963984540054


def needed_moments(weighted: bool) -> int:
    """With weights of 1, the third is the first."""
    return MOMENTS if weighted else MOMENTS - 1


def all_moments(totals: np.ndarray, weighted: bool) -> np.ndarray:
    """From a kernel's totals, shaped (..., MOMENTS), to (MOMENTS, ...)."""
    return np.moveaxis(totals, -1, 0)[[0, 1, 2 if weighted else 0]]


@vectorized
def add_moments(totals: Table, cell: int, moments: int, value: Lanes, weight: Lanes) -> None:
    amount = as_float64(value) * weight
    add_total(totals, cell * MOMENTS, amount)
    add_total(totals, cell * MOMENTS + 1, amount * amount)
    if moments == MOMENTS:
        add_total(totals, cell * MOMENTS + 2, amount * weight)


@vectorized
def total_magnitudes(cells: int, moments: int, values: Column, weights: Column, totals: Table) -> None:
    for cell in range(cells):
        add_moments(totals, cell, moments, magnitude(values[cell]), weights[0])


def magnitude_moments(device: Device, values: Array, weights: Array, weighted: bool) -> np.ndarray:
    """Of |value| in each cell, shaped (MOMENTS, cells)."""
    totals = device.xp.zeros(len(values) * MOMENTS)
    device.launch(total_magnitudes, len(values), needed_moments(weighted), values, weights, totals)
    return all_moments(device.to_host(totals).reshape(-1, MOMENTS), weighted)


def squared_deviations(moments: np.ndarray, mean: np.ndarray, squared_weights: np.ndarray | float) -> np.ndarray:
    """Σw²(x − mean)²"""
    return np.maximum(moments[1] - 2 * mean * moments[2] + mean**2 * squared_weights, 0)


def interval(center: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """With a last axis for the low and the high end."""
    half = NORMAL_975 * np.sqrt(np.maximum(variance, 0))
    return np.stack([center - half, center + half], axis=-1)
