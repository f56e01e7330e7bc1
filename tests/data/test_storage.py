import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import bayesirt as irt
from bayesirt.data.storage import from_dataset, to_dataset


def assert_survives(data, path):
    to_dataset(data).to_netcdf(path, engine="h5netcdf")
    back = from_dataset(xr.load_dataset(path, engine="h5netcdf"))
    pd.testing.assert_frame_equal(back.to_frame(), data.to_frame())
    pd.testing.assert_index_equal(back.groups, data.groups)
    assert_array_equal(back.group_index, data.group_index)
    assert_array_equal(back.count, data.count)
    assert (back.reading, repr(back)) == (data.reading, repr(data))
    np.testing.assert_equal(back.design and vars(back.design), data.design and vars(data.design))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.text().map("x{}".format), min_size=2, max_size=2, unique=True))
def test_any_characters(tmp_path_factory, names):
    data = irt.read(pd.DataFrame([[0, 1], [1, None]], names, names), group=names)
    assert_survives(data, tmp_path_factory.getbasetemp() / "names.nc")


@pytest.mark.parametrize(
    "ids",
    [
        [2**62 + 1, -1],
        [1.5, 2.0],
        [1, "a"],
        np.array([1, 2], "uint8"),
        pd.array([1, 2], "Int64"),
        pd.Categorical(["b", "a"]),
        pd.to_datetime(["2020-01-01", "2021-01-01"]),
    ],
)
def test_ids_keep_their_type(ids, tmp_path):
    table = pd.DataFrame({"id": ids, "x": [np.nan, np.nan]})
    assert_survives(irt.read(table, person="id", group="id"), tmp_path / "ids.nc")


def test_design_codes_and_key(tmp_path):
    rng = np.random.default_rng(5)
    weight = rng.uniform(1, 2, 40)
    data = irt.read(
        rng.integers(0, 4, (40, 300)),
        codes={3: None, 2: 1},
        key={"item1": 0},
        count=rng.uniform(1, 2, 40),
        weight=weight,
        cluster=np.arange(40) % 8,
        stratum=np.arange(40) % 2,
        replicates=weight[:, None] * rng.uniform(0.5, 1.5, (40, 6)),
        replicate_method="jk1",
    )
    assert_survives(data, tmp_path / "design.nc")


def test_damage_is_named(answers):
    stored = to_dataset(irt.read(answers))
    for damaged in (
        stored.drop_vars("count"),
        stored.isel(answer=slice(1, None)),
        stored.assign(answers=stored.answers + 50),
    ):
        with pytest.raises(irt.DataError, match="damaged"):
            from_dataset(damaged)
