"""Matplotlib plots, each drawn from a result alone. None changes a global style."""
