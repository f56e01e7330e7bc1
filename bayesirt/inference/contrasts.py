"""Measure the groups' contrasts from where the data put them, whatever their spread may be."""

import numpy as np
from numpy.typing import NDArray

from bayesirt.inference.density import Density
from bayesirt.inference.whitening import curvature_along


def centred(
    density: Density, mode: NDArray, rng: np.random.Generator
) -> tuple[NDArray, dict[str, NDArray]]:
    """The mode in new coordinates, and the constants of `Standardised` that define those."""
    moved, constants = mode.copy(), {}
    for name, place in density.target.contrasts.items():
        point = density.records_at(mode)["posterior"]
        guessed, prior = density.held(f"{name}_information"), point[f"{name}_spread"] ** -2.0
        precision = _curvatures(density, mode, place, guessed.shape, rng) * (guessed + prior)
        # The guess has the right proportions between contrasts, so one factor mends it.
        factor = np.nan_to_num((precision - prior).sum(axis=0) / guessed.sum(axis=0), nan=1)
        constants[f"{name}_information"] = information = guessed * np.clip(factor, 0.02, 10)
        constants[f"{name}_pull"] = point[f"{name}_contrast"] * (information + prior)
        moved[place] = 0
    return moved, constants


def pooled_shares(density: Density, positions: NDArray) -> NDArray:
    """How far each coordinate is shrunk by an estimated spread, on average over these draws."""
    shares, draws = np.zeros(density.size), density.records_at(positions)["posterior"]
    for name, place in density.target.contrasts.items():
        ratio = density.held(f"{name}_information") * draws[f"{name}_spread"][:, None] ** 2
        shares[place] = (1 / (1 + ratio)).mean(axis=0).ravel()
    return shares


def _curvatures(
    density: Density, mode: NDArray, place: slice, shape: tuple, rng: np.random.Generator
) -> NDArray:
    """One dimension's contrasts move at once, with random signs that cancel their coupling."""
    sign = rng.choice([-1.0, 1.0], (shape[0], int(np.prod(shape[1:]))))
    moves = np.zeros((sign.shape[1], density.size))
    moves[:, place] = (sign * np.eye(len(moves))[:, None]).reshape(len(moves), -1)
    seen = curvature_along(density, mode, moves) * moves
    return seen[:, place].sum(axis=0).reshape(shape)
