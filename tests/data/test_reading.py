import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

import bayesirt as irt
from bayesirt.data.reading import as_responses, read_like
from bayesirt.data.record import Reading

MATRICES = arrays(
    float,
    array_shapes(min_dims=2, max_dims=2, max_side=9),
    elements=st.sampled_from([0, 1, np.nan]),
)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(MATRICES, st.randoms(use_true_random=False))
def test_wide_and_shuffled_long_give_the_matrix(matrix, random):
    wide = irt.read(matrix)
    assert_array_equal(wide.to_frame(), matrix)
    assert_array_equal(irt.read(matrix, codes={9: None}).to_frame(), matrix)
    rows = wide.to_frame().stack().rename("response").reset_index()
    long = irt.read_long(rows.iloc[random.sample(range(len(rows)), len(rows))])
    assert_array_equal(long.align(wide.items).to_frame().sort_index(), matrix)


@pytest.mark.parametrize("dtype", [bool, "int8", "float32", "Int64", "boolean", str, "category"])
def test_any_dtype(answers, dtype):
    assert_array_equal(irt.read(answers.astype(dtype)).to_matrix(), answers)


@pytest.mark.parametrize("codes", [None, {9: None}])
def test_more_rows_than_one_block(codes):
    matrix = np.random.default_rng(0).choice([0, 1, np.nan], (70_000, 9))
    matrix[:40_000] = 1
    assert_array_equal(irt.read(matrix, codes=codes).to_frame(), matrix)


def test_masked_cells_are_not_given():
    assert irt.read(np.ma.masked_equal([[0, 9], [1, 1]], 9)).to_matrix().tolist() == [
        [0, -1],
        [1, 1],
    ]


def test_data_array_keeps_its_coordinates():
    coords = {"item": ["x", "y"], "person": ["p", "q", "r"], "sex": ("person", list("fmf"))}
    array = xr.DataArray([[0, 1, 1], [1, 1, 0]], coords, ("item", "person"))
    data = irt.read(array, group="sex")
    assert (list(data.items), list(data.persons), list(data.groups)) == (
        ["x", "y"],
        ["p", "q", "r"],
        ["f", "m"],
    )
    assert irt.read(array).to_matrix().tolist() == [[0, 1], [1, 1], [1, 0]]


def test_the_source_is_neither_changed_nor_shared(answers):
    weights = np.ones(500)
    data = irt.read(answers, weight=weights)
    weights[0], answers.iloc[0] = 5, 1 - answers.iloc[0]
    assert data.weight[0] == 1
    assert_array_equal(data.to_matrix()[0], 1 - answers.iloc[0])
    assert as_responses(data) is data


def test_one_two_coding_is_not_guessed(answers):
    with pytest.raises(irt.DataError, match=r"(?s)i01: '2'.*i12: '2'.*codes=\{1: 0, 2: 1\}"):
        irt.read(answers + 1)
    assert_array_equal(irt.read(answers + 1, codes={1: 0, 2: 1}).to_matrix(), answers)
    with pytest.raises(irt.DataError, match=rf"values:\n  i05: '2' \({answers.i05.sum()}×\)\nSay"):
        irt.read(answers.assign(i05=answers.i05 + 1))


def test_codes_apply_to_every_spelling():
    table = pd.DataFrame({"x": [9.0, 6, 1], "y": [" 9", "99.0", "Yes"]})
    with pytest.raises(irt.DataError, match=r"'9' \(2×\)"):
        irt.read(table)
    data = irt.read(table, codes={"9": None, 99: None, 6: 0, "yes": 1})
    assert data.to_matrix().tolist() == [[-1, -1], [0, -1], [1, 1]]
    assert Reading.from_json(data.reading.to_json()) == data.reading


def test_empty_cells_can_be_coded_wrong():
    assert irt.read([[1, None]], codes={None: 0}).to_matrix().tolist() == [[1, 0]]


@pytest.mark.parametrize("value", [0.7, -1, np.inf, 256, 1 + 1e-9, "x"])
def test_other_values_are_never_cast(value):
    with pytest.raises(irt.DataError, match="item2"):
        irt.read([[0, value], [1, 1]])


RAW = pd.DataFrame({"q1": ["A", "b", None], "q2": [2, 1, 8], "q3": [1, 0, 1]})


@pytest.mark.parametrize(
    "key",
    [
        {"q1": "B", "q2": 2},
        pd.Series({"Q1": "b", "q2": "2"}),
        pd.DataFrame({"key": ["B", 2]}, ["q1", "q2"]),
        "item,key,note\nq1,B,\nq2,2,x\n",
        "Item;right one\nq1;B\nq2;2\n",
        "q1,q2\nB,2\n",
    ],
)
def test_key(key, saved):
    data = irt.read(RAW, key=saved(key) if isinstance(key, str) else key, codes={8: None})
    assert data.to_matrix().tolist() == [[0, 1, 1], [1, 0, 0], [-1, -1, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": {"i7": 1}}, "key= names 'i7'.*Did you mean 'i07'"),
        ({"key": {"i07": None}}, "for item 'i07'"),
        ({"key": [1, 2]}, "must name each item"),
        ({"key": {"i01": 3}}, "scored already"),
        ({"key": {"i01": "B"}}, "The key has the values 'b'"),
        ({"codes": [9]}, "codes= must"),
        ({"codes": {9: 0, "9": None}}, "two meanings"),
        ({"items": "z*"}, r"items= names 'z\*'"),
        ({"items": []}, "No column"),
        ({"person": "id"}, "person= names 'id'"),
        ({"group": [1, 2]}, "500 rows"),
        ({"count": np.zeros(500)}, "Every count is zero"),
    ],
)
def test_bad_options(answers, options, message):
    with pytest.raises(irt.DataError, match=message):
        irt.read(answers, **options)


@pytest.mark.parametrize(
    "source", [[0, 1], np.zeros((2, 2, 2)), [[0, 1], [1]], pd.DataFrame(), None, np.zeros((0, 3))]
)
def test_what_is_not_a_table(source):
    with pytest.raises(irt.DataError):
        irt.read(source)


def test_ids_groups_and_order_survive(saved):
    path = saved("id,land,x\n00017,C,1\nb,NA,\n00017,NA,0\nNA,C,1\n")
    data = irt.read(path, person="id", group="land")
    assert list(data.persons) == ["00017", "b", "00017", "NA"]
    assert (list(data.groups), list(data.group_index)) == (["C", "NA"], [0, 1, 1, 0])
    with pytest.raises(irt.DataError, match=r"person '00017'.*group="):
        irt.read(path, person="id", items="x")


def test_the_index_identifies_persons_unless_it_is_leftover_row_labels(answers):
    assert list(irt.read(answers.iloc[[4, 2]]).persons) == [4, 2]
    assert list(irt.read(answers.iloc[[4, 4]]).persons) == [0, 1]
    with pytest.raises(irt.DataError, match="duplicated"):
        irt.read(answers.iloc[[4, 4]].rename_axis("id"))


LONG = pd.DataFrame(
    {
        "person": [1, 1, 1, 2],
        "land": ["A", "A", "B", "B"],
        "item": ["x", "y", "x", "y"],
        "response": ["a", "b", "b", None],
        "w": [2.0, 2.0, 3.0, 4.0],
    }
)


def test_long_with_groups_weights_and_key():
    data = irt.read_long(LONG, group="land", weight="w", key={"x": "a", "y": "a"})
    assert data.to_matrix().tolist() == [[1, 0], [0, -1], [-1, -1]]
    assert (list(data.persons), list(data.weight)) == ([1, 1, 2], [2, 3, 4])
    only = irt.read_long(LONG, group="land", items="y", codes={"b": 1})
    assert only.to_matrix().tolist() == [[1], [-1], [-1]]


def test_long_faults():
    with pytest.raises(irt.DataError, match=r"twice.*person '1', item 'x'"):
        irt.read_long(LONG, codes={"a": 0, "b": 0})
    with pytest.raises(irt.DataError, match="weight differs between the rows of person '1'"):
        irt.read_long(LONG, weight="w")
    with pytest.raises(irt.DataError, match=r"x: 'a' \(1×\)"):
        irt.read_long(LONG, group="land")


def test_new_persons_are_read_like_the_calibration():
    table = RAW.assign(id=[1, 2, 3], w=1.5, age=9)
    old = irt.read(table, person="id", weight="w", items="q*", key={"q1": "B", "q2": 2})
    new = read_like(pd.DataFrame({"age": [8], "q2": [2], "w": [None], "id": ["z"]}), old.reading)
    assert (new.to_frame().to_dict(), new.design) == ({"q2": {"z": 1.0}}, None)
    long = pd.DataFrame({"id": ["z"], "item": ["q1"], "response": ["b"]})
    assert read_like(long, old.reading, item="item").to_matrix().tolist() == [[1]]
    with pytest.raises(irt.DataError, match="scored already"):
        read_like(pd.DataFrame({"q2": [1, 0]}), old.reading)


def test_reading_imports_nothing_heavy():
    code = (
        "import sys, bayesirt as irt, bayesirt.data.storage; repr(irt.datasets.lsat7());"
        "print({'pymc', 'pytensor', 'numba', 'xarray', 'arviz'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_forgotten_role_is_named_as_written():
    with pytest.raises(irt.DataError, match=r"(?s)land: 'AUS' \(2×\).*group="):
        irt.read(pd.DataFrame({"land": ["AUS", "AUS"], "x": 1}))
    with pytest.raises(irt.DataError, match=r"'id' has 20,000 different values.*person="):
        irt.read(pd.DataFrame({"id": range(20_000), "x": 1}))


def test_one_person_as_a_dict_and_data_that_are_read_already():
    data = irt.read({"x": 1, "y": None})
    assert data.to_matrix().tolist() == [[1, -1]]
    with pytest.raises(irt.DataError, match="read already"):
        irt.read(data, items="x")
