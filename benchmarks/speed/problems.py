"""The data and models on which the samplers meet."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import expit

import bayesirt as irt

from .bench import Bench

PISA = "pisa2006_reading.csv.xz"


@dataclass(frozen=True)
class Problem:
    """Answers [person, item], NaN where not given, and the model for them.

    With `dimensional`, the first letter of an item's name is its dimension. With `intercepts`,
    the peers sample a·b in place of b, under the same prior.
    """

    answers: pd.DataFrame
    group: np.ndarray | None = None
    family: str = "2pl"
    dimensional: bool = False
    exchangeable: bool = False
    intercepts: bool = True

    @property
    def dimension(self) -> np.ndarray:
        """Each item's dimension, numbered in order of appearance."""
        letters = [name[0] * self.dimensional for name in self.answers]
        return pd.factorize(np.array(letters))[0]


def simulated(n: int, items: int, dimensions: int = 1) -> tuple[np.ndarray, ...]:
    """Answers, slopes and difficulties of a 2PL. Traits correlate at 0.6."""
    rng = np.random.default_rng(1)
    a, b = rng.lognormal(0.2, 0.3, items), rng.normal(size=items)
    theta = rng.multivariate_normal(np.zeros(dimensions), 0.6 + 0.4 * np.eye(dimensions), n)
    own = theta[:, np.arange(items) * dimensions // items]
    return (rng.random((n, items)) < expit(a * (own - b))).astype(np.int8), a, b


def thinned(bench: Bench, frame: pd.DataFrame) -> pd.DataFrame:
    """All rows, but only some in a smoke test."""
    return frame.sample(bench.persons(len(frame)), random_state=1).sort_index()


def lsat7(bench: Bench) -> Problem:
    patterns = pd.read_csv(irt.datasets.path("lsat7.csv"))
    rows = patterns.index.repeat(patterns.pop("count"))
    return Problem(patterns.loc[rows].reset_index(drop=True))


def ecpe(bench: Bench, family: str = "2pl") -> Problem:
    frame = thinned(bench, pd.read_csv(bench.file("ecpe.csv"), index_col="id"))
    return Problem(frame, family=family)


def sat12(bench: Bench) -> Problem:
    key = pd.read_csv(bench.file("sat12_key.csv"), index_col="item")["key"]
    return Problem(pd.read_csv(bench.file("sat12_raw.csv")).eq(key).astype(int), family="3pl")


def swebench(bench: Bench) -> Problem:
    frame = pd.read_csv(bench.file("swebench_verified.csv"), index_col="agent")
    frame = frame.iloc[:, :40] if bench.budget == "smoke" else frame
    return Problem(frame, exchangeable=True, intercepts=False)


def pisa2006(bench: Bench) -> Problem:
    frame = thinned(bench, pd.read_csv(irt.datasets.path(PISA)))
    return Problem(frame.filter(regex="^R"), frame["country"].to_numpy(str))


def pisa2009(bench: Bench) -> Problem:
    frame = pd.read_csv(bench.file("pisa2009_12countries.csv.gz"))
    items = frame.filter(regex=r"^[rsm]\d").columns
    frame = thinned(bench, frame.dropna(subset=items, how="all"))
    return Problem(frame[items], frame["cnt"].to_numpy(str), dimensional=True)


def five_dimensions(bench: Bench) -> Problem:
    names = [f"{letter}{k}" for letter in "ABCDE" for k in range(6)]
    answers = simulated(bench.persons(1000), len(names), 5)[0]
    return Problem(pd.DataFrame(answers, columns=names), dimensional=True)


Loader = Callable[[Bench], Problem]


def flatten(problem: Problem) -> dict:
    """The problem as plain arrays: the answers given, item by item, and the parameters' shapes.

    `cell` is an answer's place in θ[dimension, person], flattened. An item's intercept is
    location · a^to_intercept, and its prior is that of b or d, stretched by a^to_prior.
    """
    x, dimension = problem.answers.to_numpy(float).T, problem.dimension
    item, person = np.nonzero(~np.isnan(x))
    (n_items, n), n_dims = x.shape, int(dimension.max()) + 1
    group = np.zeros(n, int) if problem.group is None else pd.factorize(problem.group, True)[0]
    n_groups, guessing = int(group.max()) + 1, problem.family == "3pl"
    shapes = {"a": (n_items,), "location": (n_items,)} | ({"c": (n_items,)} if guessing else {})
    if n_groups > 1:
        shapes |= dict.fromkeys(["mean_contrast", "sd_contrast"], (n_groups - 1, n_dims))
    if n_dims > 1:
        shapes["L"] = (n_dims, n_dims)
    return {
        **{"N": n, "I": n_items, "D": n_dims, "G": n_groups, "M": len(item)},
        "guessing": int(guessing),
        "exchangeable": int(problem.exchangeable),
        "complete": int(len(item) == x.size),
        "to_intercept": int(n_dims == 1 and not problem.intercepts),
        "to_prior": int(n_dims == 1 and problem.intercepts),
        "y": x[item, person].astype(np.int8),
        "item": item,
        "cell": person + n * dimension[item],
        "first": np.searchsorted(item, np.arange(n_items + 1)),
        "group": group,
        "basis": helmert(n_groups).T,
        "shapes": shapes,
    }


def standardised(mean: np.ndarray, sd: np.ndarray, axis: int = 0) -> dict[str, np.ndarray]:
    """Groups' means and SDs on the scale where their equal-weight mixture is standard."""
    mean = mean - mean.mean(axis, keepdims=True)
    total = np.sqrt((mean**2 + sd**2).mean(axis, keepdims=True))
    return {"mean": mean / total, "sd": sd / total}


def reported(flat: dict, draws: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A peer's draws [draw, ...] as the parameters that `ours.reported` gives."""
    values = {"a": draws["a"], "location": draws["location"] / draws["a"] ** flat["to_prior"]}
    if flat["guessing"]:
        values["c"] = draws["c"]
    if flat["G"] > 1:
        mean, log_sd = (flat["basis"] @ draws[f"{name}_contrast"] for name in ("mean", "sd"))
        values |= standardised(mean, np.exp(log_sd), axis=1)
    if flat["D"] > 1:
        row, column = np.tril_indices(flat["D"], -1)
        values["correlation"] = (draws["L"] @ draws["L"].mT)[:, row, column]
    return values
