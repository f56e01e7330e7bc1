"""What a peer would find by tuning, taken from our fit, so that a short run is not all tuning."""

import numpy as np
from scipy.special import logit

import bayesirt as irt

VALUES = 40
_FREE = dict.fromkeys(["a", "b_sigma", "mean_spread", "sd_spread"], np.log) | {"c": logit}


def head_start(fit: irt.Fit, flat: dict, ours: dict[str, np.ndarray]) -> dict:
    """Two posterior draws, and the variances of the unconstrained parameters in Stan's order."""
    draws = _parameters(fit, flat, {name: np.concatenate(x) for name, x in ours.items()})
    free = {name: _FREE.get(name, np.asarray)(x) for name, x in draws.items()}
    if "L" in draws:
        partial = _partial_correlations(draws["L"])
        draws["share"], free["L"] = (partial + 1) / 2, np.arctanh(partial)
    variances = {name: x.var(axis=0) for name, x in free.items()}
    # Few values stand behind each person's variance.
    variances["z"] = 0.8 * variances["z"] + 0.2 * np.median(variances["z"], axis=0)
    starts = [{"L": np.eye(1)} | {name: x[k] for name, x in draws.items()} for k in (0, -1)]
    size = sum(x.size for x in variances.values())
    return {"starts": starts, "variances": variances, "step": size**-0.25}


def _parameters(fit: irt.Fit, flat: dict, ours: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    def stored(name: str) -> np.ndarray:
        return fit.idata["posterior"][name].to_numpy().reshape(len(ours["a"]), -1)

    draws = {"a": ours["a"], "location": ours["location"] * ours["a"] ** flat["to_prior"]}
    if flat["guessing"]:
        draws["c"] = ours["c"]
    if flat["exchangeable"]:
        draws |= {name: stored(name) for name in ("a_mu", "b_mu", "b_sigma")}
    z = _plausible_values(fit, flat)
    if flat["G"] > 1:
        draws |= {f"{name}_spread": stored(f"trait_{name}_spread") for name in ("mean", "sd")}
        # The peers standardise afterwards, from SDs whose geometric mean is 1.
        unit = np.exp(np.log(ours["sd"]).mean(axis=1, keepdims=True))
        draws["mean_contrast"] = flat["basis"].T @ (ours["mean"] / unit)
        draws["sd_contrast"] = flat["basis"].T @ np.log(ours["sd"])
        if flat["D"] > 1:
            mean, sd = (ours[name].mean(axis=0)[flat["group"]] for name in ("mean", "sd"))
            z = (z - mean) / sd
    if flat["D"] > 1:
        draws["L"] = np.linalg.cholesky(stored("correlation").reshape(-1, flat["D"], flat["D"]))
        z = z @ np.linalg.inv(draws["L"].mean(axis=0)).T
    return draws | {"z": z}


def _plausible_values(fit: irt.Fit, flat: dict) -> np.ndarray:
    """As [value, person, dimension]."""
    table = fit.plausible_values(draws=VALUES, random_seed=1).filter(regex="^pv")
    return table.to_numpy().T.reshape(VALUES, flat["N"], flat["D"])


def _partial_correlations(factor: np.ndarray) -> np.ndarray:
    row, column = np.tril_indices(factor.shape[-1], -1)
    left = 1 - (factor**2).cumsum(axis=-1) + factor**2
    return factor[:, row, column] / np.sqrt(left[:, row, column])
