import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import bayesirt as irt


@pytest.fixture(scope="session")
def planted():
    """The benchmark's scenarios."""
    path = Path(__file__).parents[2] / "benchmarks" / "planted_faults.py"
    return SimpleNamespace(**runpy.run_path(str(path)))


@pytest.fixture(scope="session")
def quick_fit():
    def fit(data, family="2pl", draws=1000, **keywords):
        model = irt.Model(data, family, **keywords)
        return irt.fit(model, draws=draws, random_seed=1, progressbar=False)

    return fit


@pytest.fixture(scope="session")
def lsat(quick_fit):
    return quick_fit(irt.datasets.lsat7())


@pytest.fixture(scope="session")
def counted(lsat):
    """The draws of `lsat`, with its data as 32 patterns and their counts."""
    patterns = lsat.data.to_frame().value_counts().rename("n").reset_index()
    return type(lsat)(lsat.specification, irt.read(patterns, count="n"), lsat.idata)
