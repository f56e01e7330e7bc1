"""NumPyro with θ sampled. Each chain has a process and a core, so neither waits for the other."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version

import numpy as np


def sample(problem: dict, plan: dict) -> dict:
    """Two chains, stopped after `plan["seconds"]`."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
        compiled = manager.Barrier(2)
        chains = [pool.submit(_chain, problem, plan, k, compiled) for k in range(2)]
        return {"chains": [chain.result() for chain in chains], "version": version("numpyro")}


def _chain(problem: dict, plan: dict, k: int, compiled) -> dict:
    # JAX sizes its thread pool on import.
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[-k]})
    import jax

    from .numpyro_model import transition

    tune = plan["tune"] or 1000
    step, state, constrain = transition(problem, plan, k, tune)
    jax.block_until_ready(step(state))
    compiled.wait(600)
    began, steps, positions = time.perf_counter(), [], []
    while len(steps) < tune + plan["draws"] and time.perf_counter() - began < plan["seconds"]:
        state = step(state)
        steps.append(int(state.num_steps))
        positions.append({name: x for name, x in state.z.items() if name != "z"})
    seconds = time.perf_counter() - began
    stacked = {name: np.array([x[name] for x in positions]) for name in positions[0]}
    draws = {name: np.asarray(constrain(name, x))[tune:] for name, x in stacked.items()}
    return {"seconds": seconds, "steps": np.array(steps, float), "tune": tune, "draws": draws}
