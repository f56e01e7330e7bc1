"""The likelihood with θ integrated out: grids, encodings, kernels and their PyMC face."""
