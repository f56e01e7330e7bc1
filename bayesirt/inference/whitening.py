"""Linear maps from standard normal coordinates to a posterior's, and how to find them."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import splu

from bayesirt.inference.density import Density

# Up to here the whole Hessian is cheap. Beyond, only its items' blocks and extremes are sought.
DENSE_LIMIT = 600
_STEP, _LONG_STEP = 1e-3, 0.2


@dataclass(frozen=True)
class Whitening:
    """position = centre + blocks · (z + Σ_k (stretch_k − 1) · directions_k (directions_k · z)).

    `blocks` is sparse and whitens each item by itself; the orthonormal `directions` [k, size] mend
    what couples the items, such as the scale's shift and stretch. All methods take rows.
    """

    centre: NDArray
    blocks: csr_array
    directions: NDArray
    stretch: NDArray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def diagonal(cls, centre: NDArray, error: NDArray) -> "Whitening":
        """From standard errors alone."""
        return cls(centre, diags_array(error).tocsr(), np.empty((0, len(centre))))

    @classmethod
    def dense(cls, centre: NDArray, root: NDArray) -> "Whitening":
        """From the displacement that each whitened coordinate makes, as rows."""
        return cls(centre, csr_array(root.T), np.empty((0, len(centre))))

    def _stretched(self, z: NDArray) -> NDArray:
        return z + (z @ self.directions.T * (self.stretch - 1)) @ self.directions

    def displacements(self, z: NDArray) -> NDArray:
        """Positions less the centre."""
        return (self.blocks @ self._stretched(z).T).T

    def positions(self, z: NDArray) -> NDArray:
        """From whitened coordinates to the density's."""
        return self.centre + self.displacements(z)

    def gradients(self, gradients: NDArray) -> NDArray:
        """From the density's gradients to those in whitened coordinates."""
        return self._stretched((self.blocks.T @ gradients.T).T)

    def at(self, centre: NDArray) -> "Whitening":
        """The same shape around another centre."""
        return replace(self, centre=centre)

    def pruned(self) -> "Whitening":
        """Without the directions that cost NUTS more to apply than they save it."""
        if len(self.centre) <= 100:
            return self
        kept = np.abs(np.log(self.stretch)) > 0.2
        return replace(self, directions=self.directions[kept], stretch=self.stretch[kept])


def curvature_along(density: Density, centre: NDArray, moves: NDArray) -> NDArray:
    """Minus the Hessian times each row of `moves`, by differences of the gradient."""
    if density.target.has_kinks:
        behind, ahead = (density.gradients_at(centre + k * _LONG_STEP * moves) for k in (-1, 1))
        return (behind - ahead) / (2 * _LONG_STEP)
    return (density.at(centre)[1] - density.gradients_at(centre + _STEP * moves)) / _STEP


def hessian(density: Density, rough: Whitening) -> NDArray:
    """Minus the Hessian at the centre, in the whitened coordinates."""
    moves = rough.displacements(np.eye(density.size))
    matrix = np.nan_to_num(rough.gradients(curvature_along(density, rough.centre, moves)))
    return (matrix + matrix.T) / 2


def laplace(density: Density, mode: NDArray, rng: np.random.Generator) -> Whitening:
    """Whiten by the curvature at the mode."""
    error, block = density.target.error, density.target.block
    pairs = _block_pairs(block)
    if density.size <= DENSE_LIMIT:
        matrix = hessian(density, Whitening.diagonal(mode, error))
        root = _inverse_roots(pairs, matrix[pairs], block)
        values, vectors = np.linalg.eigh(root.T @ (root.T @ matrix).T)
        return Whitening(mode, diags_array(error) @ root, vectors.T.copy(), _stretch(values))
    root = _inverse_roots(pairs, _probe_blocks(density, mode, pairs, rng), block)
    by_item = Whitening(mode, diags_array(error) @ root, np.empty((0, density.size)))
    values, directions = _extremes(density, by_item, rng)
    return replace(by_item, directions=directions, stretch=_stretch(values))


def _stretch(curvatures: NDArray) -> NDArray:
    return np.maximum(np.abs(curvatures), 1e-5) ** -0.5


def _slots(block: NDArray) -> tuple[NDArray, NDArray]:
    """A block for every coordinate (others than the items' stand alone), and its place in it."""
    block = np.where(block < 0, block.max() + 1 + np.arange(len(block)), block)
    order, slot = np.argsort(block, kind="stable"), np.empty(len(block), int)
    slot[order] = np.arange(len(block)) - np.searchsorted(block[order], block[order])
    return np.unique(block, return_inverse=True)[1], slot


def _block_pairs(block: NDArray) -> tuple[NDArray, NDArray]:
    member = csr_array((np.ones(len(block)), (np.arange(len(block)), _slots(block)[0])))
    return (member @ member.T).nonzero()


def _inverse_roots(pairs: tuple[NDArray, NDArray], entries: NDArray, block: NDArray) -> csr_array:
    """The inverse square root of each block, with its eigenvalues made safely positive."""
    (row, column), (owner, slot) = pairs, _slots(block)
    stack = np.tile(np.eye(slot.max() + 1), (owner.max() + 1, 1, 1))
    stack[owner[row], slot[row], slot[column]] = entries
    values, vectors = np.linalg.eigh((stack + stack.mT) / 2)
    roots = vectors * np.maximum(np.abs(values), 1e-3)[:, None] ** -0.5 @ vectors.mT
    return csr_array((roots[owner[row], slot[row], slot[column]], pairs))


def _probe_blocks(
    density: Density, mode: NDArray, pairs: tuple[NDArray, NDArray], rng: np.random.Generator
) -> NDArray:
    """The blocks of the Hessian, moving many items at once: with random signs, they cancel."""
    error, block = density.target.error, density.target.block
    (row, column), (owner, slot) = pairs, _slots(block)
    alone = (slot.max() + 1) * 8 + np.cumsum(block < 0)
    probe = np.unique(np.where(block < 0, alone, slot * 8 + owner % 8), return_inverse=True)[1]
    sign = rng.choice([-1.0, 1.0], len(block))
    moves = np.zeros((probe.max() + 1, len(block)))
    moves[probe, np.arange(len(block))] = sign * error
    seen = np.nan_to_num(curvature_along(density, mode, moves)) * error
    return seen[probe[column], row] * sign[column]


def _extremes(
    density: Density, by_item: Whitening, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Curvatures and their directions from a block Krylov space, which finds the extreme ones."""
    basis, seen = np.empty((2, 0, density.size))
    new = rng.standard_normal((4, density.size))
    for _ in range(30):
        for _ in range(2):
            new = np.linalg.qr((new - new @ basis.T @ basis).T)[0].T
        basis = np.vstack([basis, new])
        curvature = curvature_along(density, by_item.centre, by_item.displacements(new))
        new = np.nan_to_num(by_item.gradients(curvature))
        seen = np.vstack([seen, new])
    values, vectors = np.linalg.eigh((basis @ seen.T + seen @ basis.T) / 2)
    directions = vectors.T @ basis
    residual = np.linalg.norm(vectors.T @ seen - values[:, None] * directions, axis=1)
    found = residual < 0.3 * np.abs(np.abs(values) - 1)
    return values[found], directions[found]


def refitted(density: Density, positions: NDArray) -> Whitening:
    """Whiten by draws from the posterior, where its curvature at the mode was a poor guide.

    The blocks, then the directions, are set so that the draws and their gradients spread equally,
    as they do under a standard normal.
    """
    block, centre = density.target.block, positions.mean(axis=0)
    error = positions.std(axis=0) + 1e-12
    x, slopes = (positions - centre) / error, np.nan_to_num(density.gradients_at(positions)) * error
    pairs = _block_pairs(block)
    precision = np.einsum("np,np->p", slopes[:, pairs[0]], slopes[:, pairs[1]]) / len(x)
    root = _inverse_roots(pairs, precision, block)
    x, slopes = splu(root.tocsc()).solve(x.T).T, (root.T @ slopes.T).T
    widest = np.linalg.svd(x, full_matrices=False)[2][: len(x) // 20 if len(centre) > 200 else None]
    narrowest = np.linalg.svd(slopes, full_matrices=False)[2][: len(x) // 20]
    basis = np.linalg.qr(np.vstack([widest, narrowest]).T)[0]
    spread, pull = (
        np.atleast_2d(np.cov((y @ basis).T)) + 1e-6 * np.eye(basis.shape[1]) for y in (x, slopes)
    )
    # The geometric mean of the draws' covariance and the inverse of the gradients'.
    half = matrix_power(pull, 0.5)
    values, vectors = np.linalg.eigh(
        np.linalg.solve(half, np.linalg.solve(half, matrix_power(half @ spread @ half, 0.5)).T)
    )
    blocks = diags_array(error) @ root
    return Whitening(centre, blocks, (basis @ vectors).T.copy(), np.sqrt(np.abs(values)))


def matrix_power(matrix: NDArray, power: float) -> NDArray:
    """Of a symmetric matrix, whose negative eigenvalues count as nothing."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-12) ** power @ vectors.T
