"""The numba kernels that see every sample."""
