"""Bayesian item response theory on PyMC and ArviZ.

The public names are listed in ``__init__.pyi`` and load on first use, so that reading data and
scoring never wait for PyMC.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
