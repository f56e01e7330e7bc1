"""Machine code from Numba: vectors of eight numbers, and kernels that are compiled once."""
