"""Algorithms written once for one lane, and the shells that run them on the CPU and on CUDA."""
