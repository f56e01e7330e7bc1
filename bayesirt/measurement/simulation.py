"""Draw traits and answers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesirt.data import limits
from bayesirt.data.item_tables import read_item_table
from bayesirt.data.reading import read
from bayesirt.data.responses import Responses
from bayesirt.errors import ModelError
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.tilting import SCORE_RANGE
from bayesirt.measurement.traits import Trait, as_trait
from bayesirt.native.threads import slices


def draw_traits(
    calibration: Calibration, draw: int, group: NDArray, rng: np.random.Generator
) -> NDArray:
    """θ[person, dimension] from each person's group's population."""
    one, n_dims = calibration.take([draw]), len(calibration.dimensions)
    table = one.quantile_table(0, one.population_grid(per_sd=40))
    scores = rng.standard_normal((len(group), n_dims)) @ np.linalg.cholesky(one.correlation[0]).T
    return at_scores(table, group[:, None] * n_dims + np.arange(n_dims), scores)


def at_scores(table: NDArray, margin: NDArray, scores: NDArray) -> NDArray:
    """Read a quantile table at normal scores, each in its own margin."""
    position = (scores + SCORE_RANGE) / (2 * SCORE_RANGE) * (table.shape[1] - 1)
    knot = np.clip(position, 0, table.shape[1] - 2).astype(np.intp)
    low = table[margin, knot]
    return low + (position - knot) * (table[margin, knot + 1] - low)


def simulate(
    items: Any,
    n: int = 1000,
    trait: str | Trait = "normal",
    random_seed: int | np.random.Generator | None = None,
    *,
    correlation: Any = 0.0,
) -> Responses:
    """Draw the answers of `n` persons to the items of a table.

    Parameters
    ----------
    items : DataFrame or path
        By item: `a`, `b` and optionally `c`, or `alpha`, `beta` and `gamma`. With several
        dimensions, `a_<dimension>` and `d`.
    n : int
        The number of persons.
    trait : str or object of `irt.traits`
        The distribution of the trait, on every dimension.
    random_seed : int or Generator, optional
    correlation : float or matrix
        Between the dimensions.

    Examples
    --------
    >>> import pandas as pd, bayesirt as irt
    >>> items = pd.DataFrame({"a": [1.0, 1.5], "b": [-0.5, 0.5]}, index=["easy", "hard"])
    >>> irt.simulate(items, n=200, trait=irt.traits.Beta(4, 2), random_seed=1).n_persons
    200
    """
    if not isinstance(n, int | np.integer) or n < 1:
        raise ModelError(f"n={n!r} must be a whole number of persons, at least 1.")
    calibration = Calibration.from_table(read_item_table(items), as_trait(trait))
    limits.check_persons(n)
    limits.check_cells(n, len(calibration.items))
    calibration.correlation[0] = correlation_matrix(correlation, len(calibration.dimensions))
    rng = np.random.default_rng(random_seed)
    theta = draw_traits(calibration, 0, np.zeros(n, np.intp), rng)
    right = np.empty((n, len(calibration.items)), np.int8)
    for rows in slices(n, 2**20 // right.shape[1]):
        right[rows] = rng.random(right[rows].shape) < calibration.probability(theta[rows])
    return read(pd.DataFrame(right, columns=calibration.items))


def correlation_matrix(correlation: Any, size: int) -> NDArray:
    """From one correlation for all pairs, or from a matrix, which is checked."""
    matrix = np.array(correlation, float)
    if matrix.ndim == 0:
        matrix = np.where(np.eye(size), 1.0, matrix)
    square = matrix.shape == (size, size) and np.allclose(matrix, matrix.T)
    if not (square and np.allclose(np.diag(matrix), 1) and np.linalg.eigvalsh(matrix)[0] > 0):
        raise ModelError(
            f"correlation={correlation!r} must be a number or a {size} × {size} matrix that gives "
            "a positive definite correlation matrix."
        )
    return matrix
