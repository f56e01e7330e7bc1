"""How often the checks find a planted fault, and how often they cry wolf.

    python benchmarks/planted_faults.py [--runs 30] [--persons 2000] [scenario ...]

The answers are simulated here, without the package, and fitted with its default priors.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesirt as irt

ITEMS = [f"i{k:02}" for k in range(1, 21)]
CARELESS = 0.05

# For each fault, whether the right check blames the right thing.
FOUND = {
    "flat item, 1PL": lambda check: check.items.loc["i08", "flag"],
    "flat item, 2PL": lambda check: check.items.loc["i08", "flag"],
    "guessing": lambda check: (check.items["finding"] == "guessing").any(),
    "dependent pair": lambda check: check.pairs.loc[("i05", "i12"), "flag"],
    "shifted item": lambda check: check.groups.loc[("B", "i08"), "flag"],
    "random responders": lambda check: check.overall.loc["odd patterns", "flag"].all(),
    "skewed trait": lambda check: check.scores["flag"].any(),
}
TRUE = ["true 1PL", "true 2PL", "true 3PL", "true groups", "true booklets", "true survey"]
RASCH = ["rasch: true 1PL", "rasch: true 1PL booklets", "rasch: flat item, 1PL"]


def answers(scenario, rng, n=2000):
    """A frame of answers to 20 items, with the columns that `irt.read` needs."""
    slope = np.full(20, 1.2) if "1PL" in scenario else rng.uniform(0.9, 2.0, 20)
    difficulty, frame = np.linspace(-1.8, 1.8, 20), pd.DataFrame(index=range(n))
    theta, shift = rng.standard_normal(n), np.zeros((n, 20))
    if scenario == "skewed trait":
        theta = (rng.gamma(4, size=n) - 4) / 2
    if "survey" in scenario:
        theta, shift, frame = survey_sample(rng, n)
    if any(word in scenario for word in ("shifted", "groups", "booklets", "survey")):
        group = np.arange(n) * 4 // n
        theta, frame["country"] = theta + 0.4 * (group - 1.5), np.array(list("ABCD"))[group]
    if "shifted item" in scenario:
        shift[group == 1, 7] -= 0.6 * slope[7] + 0.2
    if "flat" in scenario:
        slope[7] = 0.1
    guess = 0.2 if scenario in ("guessing", "true 3PL") else 0.0
    chance = guess + (1 - guess) * expit(slope * (theta[:, None] - difficulty) + shift)
    if scenario == "random responders":
        chance[: int(CARELESS * n)] = 0.5
    right = (rng.random((n, 20)) < chance).astype(float)
    if scenario == "dependent pair":
        right[:, 11] = np.where(rng.random(n) < 0.3, right[:, 4], right[:, 11])
    if "booklets" in scenario:
        right[np.arange(n)[:, None] % 3 == np.arange(20) // 7] = np.nan
    return frame.join(pd.DataFrame(right, columns=ITEMS))


def survey_sample(rng, n, size=25):
    """Schools that differ in level and in what they teach; the able are sampled more often."""
    school = np.arange(n) // size
    # Sampling in proportion to exp(θ/2) moves a normal θ up by half its variance.
    theta = 0.5 + 0.3**0.5 * rng.standard_normal(n)[school] + 0.7**0.5 * rng.standard_normal(n)
    frame = pd.DataFrame({"school": school, "weight": np.exp(-theta / 2)})
    return theta, 0.25 * rng.standard_normal((n, 20))[school], frame


def fitted(scenario, seed, n=2000):
    """One seeded data set, fitted as the scenario says."""
    frame = answers(scenario, np.random.default_rng(seed), n)
    roles = {"group": "country", "cluster": "school", "weight": "weight"}
    data = irt.read(frame, **{role: name for role, name in roles.items() if name in frame})
    family = "1pl" if "1PL" in scenario else "3pl" if "3PL" in scenario else "2pl"
    with warnings.catch_warnings(action="ignore", category=irt.ConvergenceWarning):
        model = irt.Model(data, family, pooling="none")
        return irt.fit(model, draws=250, chains=2, random_seed=seed, progressbar=False)


def check_outcome(scenario, seed, n=2000):
    """Whether `check` finds the fault, or anything in a true model; and which tables have flags."""
    check = irt.check(fitted(scenario, seed, n), random_seed=seed)
    main = {"found": FOUND[scenario](check)} if scenario in FOUND else {"alarm": not check.ok}
    return main | {name: flags > 0 for name, flags in check.flagged.items()}


def rasch_outcome(scenario, seed, n=2000):
    """Whether `rasch_test` rejects anything, and whether it names the planted item alone."""
    data = answers(scenario, np.random.default_rng(seed), n)[ITEMS]
    flags = irt.empirical_bayes.rasch_test(data, random_seed=seed)["flag"]
    return {"any": flags.any(), "i08": flags["i08"], "another": flags.drop("i08").any()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=[*FOUND, *TRUE, *RASCH])
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--persons", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=1000)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.runs)
    for scenario in given.scenarios:
        outcome = rasch_outcome if scenario.startswith("rasch") else check_outcome
        runs = pd.DataFrame([outcome(scenario, seed, given.persons) for seed in seeds])
        print(f"{scenario}: of {given.runs}", runs.sum().to_dict(), flush=True)


if __name__ == "__main__":
    main()
