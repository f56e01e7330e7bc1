import gzip
import tracemalloc

import numpy as np
import pytest

import bayesirt as irt
from bayesirt.data import delimited, limits


@pytest.mark.parametrize(
    ("shape", "what"),
    [((10**9, 5), "persons"), ((5, 10**7), "items"), ((10**6, 10**4), "cells")],
)
def test_huge_arrays_are_refused_before_allocating(shape, what):
    read = irt.read
    tracemalloc.start()
    try:
        with pytest.raises(irt.DataError, match=f"{what}.*the limit is"):
            read(np.broadcast_to(1.0, shape))
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_too_many_groups():
    with pytest.raises(irt.DataError, match="2,001 groups"):
        irt.read(np.ones((2001, 1)), group=range(2001))


def test_files_are_refused_before_parsing(saved, monkeypatch):
    monkeypatch.delattr(delimited, "_parse")
    with pytest.raises(irt.DataError, match=r"rows.*the limit is 20,000,000"):
        irt.read(saved(gzip.compress(b"x\n" + b"1\n" * 21_000_000, 1), "tall.csv.gz"))
    with pytest.raises(irt.DataError, match="30,000 columns"):
        irt.read(saved(",".join(f"i{i}" for i in range(30_000))))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(irt.DataError, match="more than 1,000 bytes"):
        irt.read(saved(gzip.compress(b"x\n" + b"1\n" * 1000), "packed.csv.gz"))


def test_a_file_too_large_to_hold_unchecked_is_read_whole(saved, monkeypatch):
    monkeypatch.setattr(delimited, "_HELD_BYTES", 4)
    assert irt.read(saved("x,y\n1,0\n0,0\n")).to_matrix().tolist() == [[1, 0], [0, 0]]
