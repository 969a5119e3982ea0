"""Numba kernels on plain arrays, shared by serving and by the CPU ops."""
