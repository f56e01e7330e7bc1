"""nutpie's NUTS in whitened coordinates, calling compiled code only, so that chains overlap."""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
import nutpie
import pyarrow
from numba import carray, types
from numpy.typing import NDArray
from nutpie.compile_pymc import CompiledPyMCModel

from bayesirt.inference.chains import Chains, Settings
from bayesirt.inference.compiling import call_density, compiled, table_of
from bayesirt.inference.density import Density
from bayesirt.inference.progress import Progress
from bayesirt.inference.whitening import Whitening
from bayesirt.native.kernels import pointer, stamped, step
from bayesirt.native.lanes import padded, split, spread, total

DEFAULT_TUNE, DEFAULT_TARGET_ACCEPT = 150, 0.8
# The table of addresses and sizes that the callbacks get.
FUNCTION, TABLE, CENTRE, START, COLUMN, ENTRY, DIRECTIONS, EXCESS, RANK = range(9)
_REALS, _TABLE = types.CPointer(types.float64), types.CPointer(types.int64)


def sample_nuts(
    density: Density,
    whitening: Whitening,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> Chains:
    """Run the chains. An interrupt stops them and is raised, so no partial run is returned."""
    whitening, tune = whitening.pruned(), settings.tune or DEFAULT_TUNE
    progress.stage("compiling")
    model = _as_nutpie_model(density, whitening)
    progress.stage("sampling", settings.chains * (tune + settings.draws * settings.thin))
    running = nutpie.sample(
        model,
        draws=settings.draws * settings.thin,
        tune=tune,
        chains=settings.chains,
        cores=min(density.cores, settings.chains),
        seed=int(rng.integers(2**63)),
        target_accept=settings.target_accept or DEFAULT_TARGET_ACCEPT,
        progress_bar=False,
        progress_callback=lambda chains: progress.reach(sum(c.finished_draws for c in chains)),
        return_raw_trace=True,
        blocking=False,
    )
    try:
        draws, stats = running.wait().get_arrow_trace()
    except BaseException:
        running.cancel()
        raise

    def column(batches: list, name: str) -> NDArray:
        return np.stack([batch.column(name).to_numpy()[tune:] for batch in batches])

    kept, shape = slice(None, None, settings.thin), (settings.chains, settings.draws, -1)
    positions = np.concatenate([whitening.positions(_matrix(each)[tune:][kept]) for each in draws])
    statistics = {name: column(stats, name)[:, kept] for name in ("energy", "n_steps", "step_size")}
    diverging, lp = column(stats, "diverging"), column(stats, "logp")[:, kept]
    statistics |= {"lp": lp, "diverging": diverging.reshape(shape).any(axis=-1)}
    return Chains("nuts", positions.reshape(shape), statistics, int(diverging.sum()))


def _matrix(batch: Any) -> NDArray:
    return pyarrow.array(batch.column("z")).flatten().to_numpy().reshape(batch.num_rows, -1)


def _as_nutpie_model(density: Density, whitening: Whitening) -> CompiledPyMCModel:
    size, blocks = density.size, whitening.blocks.tocsr()
    directions = np.zeros((len(whitening.stretch), padded(size)))
    directions[:, :size] = whitening.directions
    indices = (x.astype(np.uint32) for x in (blocks.indptr, blocks.indices))
    table, centre = table_of(size, density.values), whitening.centre.copy()
    arrays = [table, centre, *indices, blocks.data, directions, whitening.stretch - 1]
    addresses = [compiled(density.template).address, *(array.ctypes.data for array in arrays)]
    log_density, keep = _callbacks()
    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=log_density,
        compiled_expand_func=keep,
        initial_point_func=lambda seed: np.random.default_rng(seed).normal(0, 0.7, size),
        shared_data={"kept alive": (density, arrays)},  # type: ignore[dict-item]
        shared_var_keys={},
        user_data=np.array([*addresses, len(directions)], np.int64),
        n_expanded=size,
        shape_info=(["z"], [slice(0, size)], [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"z": (size,)},
        _coords={},
    )


@cache
def _callbacks() -> tuple[Any, Any]:
    signatures = (
        types.int64(types.int64, _REALS, _REALS, _REALS, _TABLE),
        types.int64(types.int64, types.int64, _REALS, _REALS, _TABLE),
    )
    log_density, keep = (
        numba.cfunc(signature, cache=True, error_model="numpy")(stamped(function))
        for signature, function in zip(signatures, (_log_density, _keep), strict=True)
    )
    return log_density, keep


@step
def _stretch(vector: NDArray, directions: NDArray, excess: NDArray) -> None:
    """In place, which the directions' being orthogonal allows."""
    for k in range(len(directions)):
        along = spread(0.0)
        for v in range(len(vector)):
            along += directions[k, v] * vector[v]
        amount = excess[k] * total(along)
        for v in range(len(vector)):
            vector[v] += amount * directions[k, v]


def _log_density(size: int, z: Any, slope: Any, value: Any, table: Any) -> int:
    width = (size + 7) // 8 * 8
    centre = carray(pointer(table[CENTRE]), size, np.float64)
    start = carray(pointer(table[START]), size + 1, np.uint32)
    column = carray(pointer(table[COLUMN]), np.int64(start[size]), np.uint32)
    entry = carray(pointer(table[ENTRY]), len(column), np.float64)
    directions = split(carray(pointer(table[DIRECTIONS]), (table[RANK], width), np.float64))
    excess = carray(pointer(table[EXCESS]), table[RANK], np.float64)
    work = np.zeros(3 * width)
    vector, position, gradient = work[:width], work[width:], work[2 * width :]

    for j in range(size):
        vector[j] = z[j]
    _stretch(split(vector), directions, excess)
    for j in range(size):
        position[j] = centre[j]
        for k in range(start[j], start[j + 1]):
            position[j] += entry[k] * vector[column[k]]
    address = np.int64(position.ctypes.data)
    value[0] = check = call_density(table[FUNCTION], address, address + 8 * width, table[TABLE])
    for j in range(size):
        vector[j] = 0.0
    for j in range(size):
        for k in range(start[j], start[j + 1]):
            vector[column[k]] += entry[k] * gradient[j]
    _stretch(split(vector), directions, excess)
    for j in range(size):
        slope[j] = vector[j]
        check += vector[j]
    return 0 if math.isfinite(check) else 1  # nutpie takes a positive code as a divergence.


def _keep(size: int, expanded: int, z: Any, kept: Any, table: Any) -> int:
    for j in range(size):
        kept[j] = z[j]
    return 0
