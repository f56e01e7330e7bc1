"""The highest point of a log density."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from bayesirt.errors import ModelError
from bayesirt.inference.density import Density
from bayesirt.inference.whitening import Whitening


def find_mode(density: Density, start: Whitening, tolerance: float = 0.02) -> NDArray:
    """Climb by L-BFGS in whitened coordinates, until no slope there exceeds the tolerance."""
    first = density.at(start.centre)[0]
    if not np.isfinite(first):
        raise ModelError(
            "The posterior density is zero or undefined at the starting values. Check that the "
            "priors' parameters are valid (scales positive), and any terms added to model.pymc."
        )

    def descent(z: NDArray) -> tuple[float, NDArray]:
        value, gradient = density.at(start.positions(z))
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            # A finite wall lets the line search back off, where infinity would end it.
            return 1e3 + z @ z, 2 * z
        return first - value, -start.gradients(gradient)

    options = {"gtol": tolerance, "ftol": 1e-15, "maxiter": 1000, "maxcor": 20, "maxls": 12}
    found = minimize(descent, np.zeros(density.size), jac=True, method="L-BFGS-B", options=options)
    return start.positions(found.x)


def polish(density: Density, start: Whitening, tolerance: float) -> tuple[NDArray, float]:
    """Seek a zero of the gradient from near one, by quasi-Newton steps; also return its length.

    In several dimensions the gradient and the value each have their own small quadrature error,
    which stops a line search early. This looks at the gradient alone.
    """
    z, inverse = np.zeros(density.size), np.eye(density.size)
    gradient, reach = start.gradients(density.at(start.centre)[1]), 1.0
    for _ in range(60):
        if not (length := np.linalg.norm(gradient)) > tolerance or reach < 1e-3:
            break
        move = inverse @ gradient
        move *= min(1.0, reach / np.linalg.norm(move))
        new = start.gradients(density.at(start.positions(z + move))[1])
        if (bend := move @ (gradient - new)) > 0:
            seen = inverse @ (gradient - new)
            inverse += np.outer(move, move) * (bend + (gradient - new) @ seen) / bend**2
            inverse -= (np.outer(seen, move) + np.outer(move, seen)) / bend
        if np.linalg.norm(new) < length:
            z, gradient = z + move, new
        else:
            reach = float(np.linalg.norm(move)) / 2
    return start.positions(z), float(np.linalg.norm(gradient))
