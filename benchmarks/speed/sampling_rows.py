"""Effective draws per second, beside PyMC + nutpie, NumPyro and Stan."""

from dataclasses import dataclass

import numpy as np

from . import agreement, efficiency
from .bench import CACHE, Absent, Bench, Failed, call, scratch
from .peers import stan_nuts
from .problems import Loader, flatten, reported
from .records import Comparison, Side

NUTPIE, NUMPYRO, STAN = PEERS = "PyMC + nutpie", "NumPyro", "Stan"
# A peer with less time than this only shows how fast its gradients are, so its trees stay short.
GRADIENTS_ONLY = 6


@dataclass(frozen=True)
class Sampling:
    """A row. `seconds` is what each of PEERS gets under the short budget.

    `tune` is the number of draws for finding the step size after a head start; with None, the
    peers tune themselves under any budget. `draws` is the most that a peer's chain makes.
    """

    work: str
    load: Loader
    target: float
    seconds: tuple[float, float, float]
    tune: int | None = 30
    against: tuple[str, ...] = PEERS
    draws: int = 1000

    def __call__(self, bench: Bench) -> list[Comparison]:
        problem = self.load(bench)
        assist = bench.budget != "full" and self.tune is not None
        ours = call("ours.sample", {"problem": problem, "repeats": bench.repeats, "assist": assist})
        flat, results, sides = flatten(problem), {}, []
        for peer in PEERS:
            try:
                plan = self._plan(bench, peer, ours["help"])
                results[peer] = _assessed(_sample(bench, peer, flat, plan), flat, plan)
            except (Absent, Failed) as error:
                sides.append(Side.missing(peer, error))
        runs = [result["run"] for result in results.values()]
        sides += [_side(peer, result, runs, ours["summary"]) for peer, result in results.items()]
        note = f"ESS {ours['ess']:,.0f} in {ours['seconds']:.2f} s, {ours['sampler']}"
        own = Side("bayesirt", ours["rate"], note=note, agrees=ours["converged"])
        own.check = "converged" if ours["converged"] else "did not converge"
        return [Comparison(self.work, "ESS/s", self.target, own, sides, list(self.against))]

    def _plan(self, bench: Bench, peer: str, start: dict) -> dict:
        plan = {"seconds": 600, "tune": None, "draws": self.draws, "depth": 10, "starts": None}
        if bench.budget == "full":
            return plan
        plan["seconds"] = self.seconds[PEERS.index(peer)] if bench.budget == "short" else 8
        if start:
            plan |= start | {"tune": 100 if peer == NUTPIE else self.tune}
        if plan["seconds"] < GRADIENTS_ONLY:
            plan |= {"depth": 4, "tune": 1000}
        return plan


def _sample(bench: Bench, peer: str, flat: dict, plan: dict) -> dict:
    if peer == STAN:
        with scratch() as folder:
            program = stan_nuts.build(bench.tool("cmdstan"), CACHE)
            return stan_nuts.sample(flat, plan, program, folder)
    module = "pymc_nutpie" if peer == NUTPIE else "numpyro_nuts"
    return bench.peer(f"{module}.sample", problem=flat, plan=plan)


def _assessed(result: dict, flat: dict, plan: dict) -> dict:
    chains = result["chains"]
    kept = min(len(chain["draws"]["a"]) for chain in chains)
    ess, table = 0.0, None
    if kept:
        each = [reported(flat, chain["draws"]) for chain in chains]
        table = efficiency.summary({k: np.stack([x[k][:kept] for x in each]) for k in each[0]})
        ess = float(table["ess_bulk"].min())
    whole = kept == plan["draws"] and not plan["starts"]
    run = efficiency.Run(chains, kept, ess, whole, capped=plan["seconds"] < GRADIENTS_ONLY)
    return result | {"run": run, "summary": table, "assisted": bool(plan["starts"])}


def _side(peer: str, result: dict, runs: list[efficiency.Run], ours: dict) -> Side:
    run = result["run"]
    value, kind = efficiency.rate(run, runs)
    notes = [f"{run.gradients_per_second:,.0f} gradients/s"]
    side = Side(peer, value, kind, version=result["version"], check="no draws to check")
    if run.kept:
        notes += [f"2 × {run.kept:,} draws of {run.steps.mean():.0f} steps"]
        notes += [f"ESS {run.ess:.0f}"] * run.measured + ["head start"] * result["assisted"]
        found = agreement.posteriors(ours, result["summary"])
        side.agrees, side.check = found.holds, found.text
    side.note = ", ".join(notes)
    return side
