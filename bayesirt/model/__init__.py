"""The specification, its priors and identification, and the PyMC model built from them."""
