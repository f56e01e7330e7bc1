"""Give draws, or a maximum's covariance, the spread that the survey design calls for.

With V the covariance under the weighted likelihood, the design's is V + V(J_design − J_model)V,
where J_design is the design's variance of the score and J_model what it would be if the weights
were counts. Unlike the plain sandwich, this leaves the priors' share of V as it is.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bayesirt.data.design import degrees_of_freedom, design_covariance
from bayesirt.errors import ModelError
from bayesirt.inference.accuracy import Integral
from bayesirt.inference.contrasts import pooled_shares
from bayesirt.inference.whitening import Whitening, matrix_power
from bayesirt.likelihood.marginal import Marginal, layout_for
from bayesirt.measurement.calibration import Calibration
from bayesirt.native.threads import parallel

type Reader = Callable[[NDArray], Calibration]

MOST_SCORES = 600_000_000
_STEP = 1e-3
# Below three degrees of freedom a t has no variance, and above a hundred it is a normal.
_FEWEST_DEGREES, _MANY_DEGREES = 3.0, 100.0


def check_size(n_rows: int, n_parameters: int) -> None:
    """Refuse a design whose scores would not fit in memory, before any sampling."""
    if (n_rows + 10 * n_parameters) * n_parameters > MOST_SCORES:
        raise ModelError(
            f"A survey design with {n_rows:,} distinct answer patterns and {n_parameters:,} "
            f"parameters needs more than the limit of {MOST_SCORES:,} values. Calibrate on a "
            "sample, then give those items as anchors=."
        )


def score_variances(integral: Integral, frame: Whitening, read: Reader) -> tuple[NDArray, NDArray]:
    """J_design and J_model at the centre, in whitened coordinates."""
    graph, density = integral.graph, integral.base
    data, patterns, size = graph.data, density.target.patterns, density.size
    points = read(frame.positions(np.vstack([np.zeros(size), _STEP * np.eye(size)])))
    layout = layout_for(len(points.dimensions), graph.structure.guess is not None)
    marginal, scores = Marginal(layout, patterns), np.empty((size, patterns.n_rows), np.float32)
    centre = marginal.log_likelihood(points, 0, integral.quadrature)

    def fill(j: int) -> None:
        scores[j] = (marginal.log_likelihood(points, j + 1, integral.quadrature) - centre) / _STEP

    parallel(fill, range(size), density.cores)
    scale = np.bincount(data.group_index, graph.weight) / np.bincount(data.group_index, data.weight)
    design = design_covariance(data, scores.T, scale, patterns.row)
    scores *= np.sqrt(patterns.merge(graph.weight)).astype(np.float32)
    return design, (scores @ scores.T).astype(float)


def adjusted(
    integral: Integral,
    laplace: Whitening,
    positions: NDArray,
    read: Reader,
    rng: np.random.Generator,
) -> NDArray:
    """Map draws [draw, coordinate] linearly about their mean, and give them t tails."""
    size, centre = positions.shape[1], positions.mean(axis=0)
    root = laplace.displacements(np.eye(size))
    design, model = score_variances(integral, laplace, read)
    covariance = root.T @ (np.eye(size) + design - model) @ root
    # Sampling noise can make the covariance indefinite. Dropping its negative part adds to every
    # variance, so each coordinate is then scaled back to its own.
    mapped = matrix_power(np.eye(size) + design - model, 0.5) @ root
    raw = (root**2).sum(axis=0)
    wanted = np.maximum(np.diag(covariance), 0.05 * raw)
    # Where the weights understate what the data tell, as for the groups' SDs, the spread comes out
    # too small by the same variance. Shrinking by a share B turns that into an error of its own.
    share = np.minimum(pooled_shares(integral.base, positions[::10]), 0.5)
    wanted += (share / (1 - share)) ** 2 * np.maximum(raw - wanted, 0)
    mapped *= np.sqrt(wanted / (mapped**2).sum(axis=0))
    z = np.linalg.solve(root.T, (positions - centre).T).T
    return centre + _with_t_tails(integral, z, Whitening.dense(centre, mapped), read, rng) @ mapped


def _with_t_tails(
    integral: Integral, z: NDArray, frame: Whitening, read: Reader, rng: np.random.Generator
) -> NDArray:
    """Scale each draw for the design's degrees of freedom, and each group's part for its own."""

    def factors(degrees: NDArray) -> NDArray:
        degrees = np.maximum(degrees, _FEWEST_DEGREES)
        return np.sqrt(degrees / rng.chisquare(degrees, (len(z), len(degrees))))

    overall, by_group = degrees_of_freedom(integral.graph.data)
    common = factors(np.array([overall]))
    few = np.flatnonzero(by_group < min(_MANY_DEGREES, 0.9 * overall))
    if not (len(few) and integral.graph.structure.grouped):
        return z * common
    size = z.shape[1]
    population = read(frame.positions(np.vstack([np.zeros(size), _STEP * np.eye(size)]))).population
    slopes = ((population[1:] - population[0]) / _STEP)[:, few]
    excess = np.repeat(factors(by_group[few]) - common, slopes[0, 0].size, axis=1)
    slopes = slopes.reshape(size, -1)
    # Where the groups' parameters are tied by the scale, this is the nearest possible change.
    return z * common + (z @ slopes * excess) @ np.linalg.pinv(slopes, rcond=1e-2)
