import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def answers():
    """500 persons and 12 items of a 2PL with a = 1.2."""
    rng = np.random.default_rng(1)
    logit = 1.2 * (rng.normal(size=(500, 1)) - np.linspace(-1.5, 1.5, 12))
    scores = (rng.logistic(size=logit.shape) < logit).astype(int)
    return pd.DataFrame(scores, columns=[f"i{i:02d}" for i in range(1, 13)])


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
