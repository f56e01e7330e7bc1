import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesirt as irt
from bayesirt.data.files import write_csv
from bayesirt.data.item_tables import read_item_table


def table(**columns):
    return pd.DataFrame(columns, pd.Index(["x", "y"], name="item"))


def test_defaults_and_reading_twice():
    items = read_item_table(table(beta=[0.5, 0.75]).reset_index())
    assert_allclose(items, [[1, 0, 0], [1, np.log(3), 0]])
    again = read_item_table(items)
    assert items.equals(again)
    assert items.attrs == again.attrs == {"guessing": False, "lds": True}


def test_our_own_file_comes_back(tmp_path):
    names = pd.Index(["=x", "007", "'=y", "NA", "empty"], name="item")
    written = pd.DataFrame({"a": 1 / 3, "a_se": 0.1, "b": -0.7, "c": 0.2, "flag": ""}, names)
    written.loc["empty", ["a", "b", "c"]] = np.nan
    write_csv(written, tmp_path / "items.csv")
    items = read_item_table(tmp_path / "items.csv")
    assert items.equals(written[["a", "b", "c"]][:-1])
    assert items.attrs == {"guessing": True, "lds": False}


def test_dimensions():
    items = read_item_table(
        table(alpha_Read=[1, None], alpha_Read_se=0.1, alpha_maths=[0, 2], beta=0.75, beta_se=0.1)
    )
    assert list(items) == ["a_Read", "a_maths", "d", "c"]
    assert_allclose(items, [[1, 0, np.log(3), 0], [0, 2, np.log(3), 0]])


@pytest.mark.parametrize(
    "content", ["Bank\n\nITEM;A;B\nx;1,5;-0,25\n", ",a,b\nx,1.5,-.25", "name,a,b\nx,1.5,−0.25\n"]
)
def test_files_as_people_save_them(content, saved):
    assert read_item_table(saved(content)).to_dict("index") == {"x": {"a": 1.5, "b": -0.25, "c": 0}}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (table(a=[1, -1], b=0), "a is -1 for item 'y'"),
        (table(a=1, b=[0, None]), "b is empty for item 'y'"),
        (table(beta=[0.5, 1.2]), "between 0 and 1"),
        (table(b=0, c=[0, 1]), "c is 1 for item 'y'"),
        (table(a=1, d=0), "lacks 'b'"),
        (table(a=1, beta=0.5), "rename it 'alpha'"),
        (table(a=1, b=0, g=0.2), "rename it 'c'"),
        (table(a_x=[1, 0], a_y=0, d=0), "'y' load on no dimension"),
        (table(b=["1", "hard"]), "'hard' for item 'y'"),
        (table(b=0).iloc[[0, 0]], "more than one row for 'x'"),
        (table(b=np.nan), "no item"),
        ([1, 2], "Expected a DataFrame"),
    ],
)
def test_bad_tables(source, message):
    with pytest.raises(irt.DataError, match=message):
        read_item_table(source)
