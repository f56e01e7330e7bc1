"""Replicate the data from posterior draws, keeping only the totals that the checks need."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayesirt.checks import kernels
from bayesirt.checks.observed import Block, Observed, in_blocks
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.simulation import draw_traits
from bayesirt.native.lanes import WIDTH, padded
from bayesirt.native.threads import parallel

FEWEST, MOST = 64, 400
_ANSWERS_REPLICATED = 110_000_000
# Person fit is counted in steps of 1/FIT_STEPS from −FIT_LIMIT to FIT_LIMIT.
FIT_STEPS, FIT_LIMIT = 50, 10
FIT_LEVELS = 2 * FIT_STEPS * FIT_LIMIT + 1
ODD_FIT = -2.0


class Tallies(NamedTuple):
    """Weighted totals. The first dimension is the data set: the observed, then the replicates.

    Attributes
    ----------
    scores, moments
        [number right], and [power − 1, dimension] of the traits in SDs from their groups' means.
    rests, cells, pairs
        [item, bin, score], and the totals of the residuals [cell] and of their products [pair].
    odd
        Of how far person fit is below `ODD_FIT`, up to 1.
    """

    scores: NDArray
    moments: NDArray
    rests: NDArray
    cells: NDArray
    pairs: NDArray
    odd: NDArray


def default_draws(observed: Observed) -> int:
    """Fewer replicates for more data, where sizes decide and no longer p-values."""
    return padded(int(np.clip(_ANSWERS_REPLICATED // observed.sample.answers.nnz, FEWEST, MOST)))


def replicate(
    observed: Observed, calibration: Calibration, draws: int, rng: np.random.Generator
) -> tuple[Tallies, NDArray]:
    """The tallies, and the replicates' counts of person fit by [length class, level]."""
    chosen = np.linspace(0, len(calibration) - 1, padded(draws)).astype(int).reshape(-1, WIDTH)
    own = _tally(observed, observed.in_lanes)[0]

    def run(task: tuple[NDArray, np.random.Generator]) -> tuple[Tallies, NDArray]:
        return _tally(
            observed, _simulator(observed.sample.group, calibration.take(task[0]), task[1])
        )

    tallies, fits = zip(
        *parallel(run, zip(chosen, rng.spawn(len(chosen)), strict=True)), strict=True
    )
    joined = (
        np.concatenate([first[:1], *rest])[: draws + 1]
        for first, *rest in zip(own, *tallies, strict=True)
    )
    return Tallies(*joined), np.sum(fits, axis=0)


def fit_cells(length: NDArray, person_fit: NDArray) -> NDArray:
    """Where person fit is counted: tests of about one length share a distribution."""
    level = (np.clip(person_fit, -FIT_LIMIT, FIT_LIMIT) + FIT_LIMIT) * FIT_STEPS + 0.5
    return (2 * np.log2(np.maximum(length, 1))).astype(np.intp) * FIT_LEVELS + level.astype(np.intp)


def oddness(person_fit: NDArray) -> NDArray:
    """From 0 for an ordinary pattern to 1 for a very unlikely one."""
    return np.clip(ODD_FIT - person_fit, 0, 1)


def draw_scores(
    answers: csr_array, group: NDArray, calibration: Calibration, rng: np.random.Generator
) -> Iterator[NDArray]:
    """For each draw in turn, a new 0 or 1 for each stored answer."""
    blocks, n = in_blocks(answers), len(calibration)
    for first in range(0, n, WIDTH):
        simulate = _simulator(group, calibration.take((first + np.arange(WIDTH)) % n), rng)
        yield from np.hstack([simulate(block).T.astype(np.int8) for block in blocks])[: n - first]


def _simulator(
    group: NDArray, calibration: Calibration, rng: np.random.Generator
) -> Callable[[Block], NDArray]:
    """New persons from the groups' populations answer the same items, under eight draws."""
    streams = enumerate(rng.spawn(WIDTH))
    theta = np.stack([draw_traits(calibration, n, group, each) for n, each in streams], axis=-1)
    curves = calibration.slope, calibration.intercept, calibration.guess
    in_lanes = [np.moveaxis(values, 0, -1).copy() for values in curves]

    def simulate(block: Block) -> NDArray:
        key = int(rng.integers(2**63))
        return kernels.draw_answers(block.start, block.item, *in_lanes, theta[block.persons], key)

    return simulate


def _tally(observed: Observed, scores_of: Callable[[Block], NDArray]) -> tuple[Tallies, NDArray]:
    sample, home, bins, (cell, cells) = (
        observed.sample,
        observed.home,
        observed.bins,
        observed.cells,
    )
    shapes = (len(home), bins.max() + 1, 2), (len(cells),), (len(observed.pairs[0]),)
    by_rest, by_cell, by_pair = (np.zeros((*shape, WIDTH)) for shape in shapes)
    partners, persons = (observed.pair_start, observed.pairs[1]), []
    for block in observed.blocks:
        scores, weight, answers = scores_of(block), sample.weight[block.persons], block[2:]
        found = observed.measure(block, scores)
        kernels.tally_rests(*answers, scores, found.rest, weight, home, bins, by_rest)
        kernels.tally_cells(block.start, cell[block.answers], found.residual, weight, by_cell)
        kernels.tally_pairs(*answers, found.residual, weight, *partners, by_pair)
        persons.append((found.total, found.trait, found.person_fit))
    total, trait, person_fit = map(np.concatenate, zip(*persons, strict=True))

    weight, longest = sample.weight, int(sample.length.max())
    by_score = np.array([np.bincount(lane, weight, longest + 1) for lane in total.T.astype(int)])
    powers = trait, (square := trait * trait), square * trait, square * square
    moments = np.array([np.einsum("p,pdl->dl", weight, power) for power in powers])
    odd = np.einsum("p,pl->l", weight, oddness(person_fit))
    size = (int(fit_cells(np.array(longest), np.array(FIT_LIMIT))) + 1,)
    fits = np.bincount(
        fit_cells(sample.length[:, None], person_fit)[weight > 0].ravel(), None, *size
    )
    others = (np.moveaxis(each, -1, 0) for each in (moments, by_rest, by_cell, by_pair, odd))
    return Tallies(by_score, *others), fits.reshape(-1, FIT_LEVELS)
