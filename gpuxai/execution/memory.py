"""Refuses at once what this machine cannot hold."""

import psutil

from gpuxai.errors import InputError


def check_fits(size: int, what: str, way_out: str) -> None:
    if size > (available := psutil.virtual_memory().available):
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB of memory is free. {way_out}"
        )
