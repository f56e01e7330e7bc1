"""Array mathematics: response curves, information, metrics, trait densities, simulation."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["metrics", "traits"])
