"""Predictive checks, cross-validation, prior sensitivity, and methods that need no fit."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["empirical_bayes"])
