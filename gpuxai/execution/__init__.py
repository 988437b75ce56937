"""Runs reductions over a table, on this machine's threads or on Dask."""
