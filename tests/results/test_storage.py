import errno
import os
import pickle

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from results import made_up
from results.made_up import fit_of

import bayesirt as irt

TABLES = [
    "items",
    "groups",
    "ranks",
    "contrasts",
    "quantiles",
    "persons",
    "information",
    "reliability",
]


@pytest.fixture
def saved(tmp_path):
    fit_of().save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_loaded_fit_gives_the_same_tables(tmp_path):
    data = made_up.read(made_up.answers(), weight="w")
    priors = {"a": irt.Prior("LogNormal", mu=0, sigma=0.3)}
    fit = fit_of(data, "lds3", "beta", anchors=made_up.item_table(c=0.2)[:2], priors=priors)
    fit.save(tmp_path / "first.nc")
    irt.load(tmp_path / "first.nc").save(tmp_path / "second.nc")
    for loaded in (irt.load(tmp_path / "second.nc"), pickle.loads(pickle.dumps(fit))):
        for name in [*TABLES, "diagnostics"]:
            ours, theirs = getattr(fit, name)(), getattr(loaded, name)()
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
            assert ours.attrs == theirs.attrs
        assert loaded.idata.identical(fit.idata) and repr(loaded) == repr(fit)
        assert loaded.specification.to_json() == fit.specification.to_json()


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.text(min_size=1))
def test_names_survive_whatever_their_characters(tmp_path_factory, text):
    odd = f"x{text}/\0=é😀\n'x"
    frame = made_up.answers(6).rename(columns={"i01": odd}).replace({"g": {"A": odd}})
    frame.loc[0, "id"] = odd
    fit = fit_of(irt.read(frame.drop(columns="w"), person="id", group="g"))
    fit.save(path := tmp_path_factory.mktemp("names") / "fit.nc")
    loaded = irt.load(path)
    assert loaded.idata.identical(fit.idata) and odd in loaded.draws()["item"]
    pd.testing.assert_frame_equal(loaded.persons(), fit.persons())


def test_arviz_opens_the_file(saved):
    import arviz

    with arviz.from_netcdf(saved) as tree:
        assert tree["posterior"]["a"].dims == ("chain", "draw", "item")


def test_nothing_is_overwritten_unasked_and_the_file_is_closed(saved):
    before, loaded = saved.read_bytes(), irt.load(saved)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fit_of(family="3pl").save(saved)
    assert saved.read_bytes() == before
    saved.write_bytes(b"")
    loaded.save(saved, overwrite=True)
    assert irt.load(saved).items().equals(loaded.items())


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch, fault):
    def fail(_):
        raise fault

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        fit_of(family="3pl").save(saved, overwrite=True)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_a_missing_folder_or_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.fit\.nc"):
        fit_of().save(tmp_path / "nowhere" / "fit.nc")
    with pytest.raises(FileNotFoundError, match=r"fit\.nc"):
        irt.load(tmp_path / "fit.nc")


def test_a_cut_or_altered_file_is_called_damaged(saved):
    whole, slope = saved.read_bytes(), made_up.flat(fit_of(), "a")[0, 0]
    other_number = whole.replace(slope.tobytes(), np.float64(9).tobytes())
    for content in (whole[: len(whole) // 2], other_number, whole.replace(b'"2pl"', b'"1pl"')):
        saved.write_bytes(content)
        with pytest.raises(irt.DataError, match="damaged"):
            irt.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    with h5netcdf.File(saved, "a") as file:
        file.attrs["bayesirt_format"] = 2
    with pytest.raises(irt.DataError, match=r"version 2.*Upgrade"):
        irt.load(saved)


def test_other_files_are_refused(tmp_path):
    xr.Dataset({"x": ("n", [1.0])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    (tmp_path / "text.nc").write_text("a,b\n1,0\n")
    (tmp_path / "empty.nc").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(irt.DataError, match="not a fit saved by bayesirt"):
            irt.load(path)
