"""How often 90% intervals cover the truth in clustered, informatively weighted samples.

Run: python -m benchmarks.survey_coverage [--replications 300]

Six groups, each of 30 schools of 12 students, answer 10 items. Schools hold 25% of the trait's
variance. Abler schools and abler students are more likely to be sampled, and the weights undo that.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesirt as irt

GROUPS, SCHOOLS, STUDENTS, ITEMS = 6, 30, 12, 10
BETWEEN, SCHOOL_TILT, STUDENT_TILT = 0.25, 0.25, 0.25


def tilted(rng: np.random.Generator, tilt: float, shape: tuple) -> tuple[np.ndarray, np.ndarray]:
    """Standard normals sampled with probability proportional to exp(tilt·z), and their weights."""
    z = rng.normal(tilt, 1, shape)
    return z, np.exp(-tilt * z)


def sample(rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """One survey, and the true values on the scale of the groups' equal-weight mixture."""
    mean, sd = rng.normal(0, 0.3, GROUPS), rng.lognormal(0, 0.1, GROUPS)
    mean -= mean.mean()
    mean, sd = np.array([mean, sd]) / np.sqrt(np.mean(mean**2 + sd**2))
    a, b = rng.lognormal(0.2, 0.3, ITEMS), rng.normal(0, 1, ITEMS)
    school, school_weight = tilted(rng, SCHOOL_TILT, (GROUPS, SCHOOLS, 1))
    student, student_weight = tilted(rng, STUDENT_TILT, (GROUPS, SCHOOLS, STUDENTS))
    z = np.sqrt(BETWEEN) * school + np.sqrt(1 - BETWEEN) * student
    theta = (mean[:, None, None] + sd[:, None, None] * z).reshape(-1, 1)
    frame = pd.DataFrame(rng.random((len(theta), ITEMS)) < expit(a * (theta - b))).add_prefix("i")
    frame["school"] = np.arange(len(theta)) // STUDENTS
    frame["group"] = frame["school"] // SCHOOLS
    frame["weight"] = (school_weight * student_weight).ravel()
    return frame, {"mean": mean, "sd": sd, "a": a, "b": b}


def covered(fit: irt.Fit, truth: dict[str, np.ndarray]) -> dict[str, float]:
    """The share of each quantity's 90% intervals that hold its true value."""
    columns = dict(fit.groups(ci_prob=0.9).items()) | dict(fit.items(ci_prob=0.9).items())
    return {
        name: ((columns[f"{name}_lower"] < true) & (true < columns[f"{name}_upper"])).mean()
        for name, true in truth.items()
    } | {"converged": fit.converged}


def replicate(seed: int) -> dict[str, dict[str, float]]:
    """Fit one survey with its design, with and without pooling, and ignoring the design."""
    frame, truth = sample(np.random.default_rng(seed))
    designed = irt.read(frame, group="group", weight="weight", cluster="school")
    models = {
        "design, partial pooling": irt.Model(designed),
        "design, no pooling": irt.Model(designed, pooling="none"),
        "design ignored": irt.Model(irt.read(frame, group="group", items="i*")),
    }
    options = {"random_seed": seed, "chains": 2, "cores": 1, "progressbar": False}
    return {label: covered(irt.fit(model, **options), truth) for label, model in models.items()}


def main() -> None:
    """Print the coverage in percent."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=300)
    warnings.simplefilter("ignore", irt.DataWarning)
    runs = [pd.DataFrame(replicate(seed)).T for seed in range(parser.parse_args().replications)]
    print((100 * pd.concat(runs).astype(float).groupby(level=0, sort=False).mean()).round(1))


if __name__ == "__main__":
    main()
