import csv

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesirt as irt
from bayesirt.data.files import atomic_path, read_table, unprotected, write_csv

CLEAN = "id,land,w,x,y\n007,NA,1234.5,1,\n008,Österreich,0.25,0,1\n"
TABLE = pd.DataFrame(
    {
        "id": ["007", "008"],
        "land": ["NA", "Österreich"],
        "w": [1234.5, 0.25],
        "x": [1, 0],
        "y": [np.nan, 1],
    }
)


def assert_clean(path, **options):
    data = irt.read(path, person="id", group="land", weight="w", **options)
    assert (list(data.persons), list(data.groups)) == (["007", "008"], ["NA", "Österreich"])
    assert (data.weight.tolist(), data.to_matrix().tolist()) == ([1234.5, 0.25], [[1, -1], [0, 1]])
    assert list(data.items.str.lower()) == ["x", "y"]


SAVED_AS = {
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "European thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "padding": CLEAN.replace(",", " , "),
    "title": "Reading test, spring\n\n" + CLEAN,
    "padded title": "Reading test,,,,\n,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "capitals": CLEAN.replace("id,land,w,x,y", "ID,Land,W,X,Y"),
    "R": '"","id","land","w","x","y"\n"1","007","NA",1234.5,TRUE,NA\n2,008,Österreich,.25,FALSE,1',
    "R table": "id land w x y\n1 007 NA 1234.5 1 NA\n2 008 Österreich 0.25 0 1\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_as_people_save_it(form, saved):
    assert_clean(saved(SAVED_AS[form]))


WRITERS = {
    **{
        f"csv.{packing}": lambda path: TABLE.to_csv(path, index=False)
        for packing in ("gz", "bz2", "xz", "zip")
    },
    "xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=2, startcol=1),
    "parquet": lambda path: TABLE.set_index("id").to_parquet(path),
    "sav": lambda path: pyreadstat.write_sav(TABLE.fillna(9), str(path), missing_ranges={"y": [9]}),
    "dta": lambda path: pyreadstat.write_dta(TABLE, str(path)),
    "xpt": lambda path: pyreadstat.write_xport(TABLE, str(path)),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_file_types_whole_and_cut_short(suffix, tmp_path):
    path = tmp_path / f"table.{suffix}"
    WRITERS[suffix](path)
    assert_clean(path)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(irt.DataError, match=r"table\..* cannot be read"):
        irt.read(path)


def test_sheets(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="about", index=False)
        TABLE.to_excel(book, sheet_name="spring", index=False)
        TABLE[["x", "y"]].to_excel(book, sheet_name="autumn", index=False)
    assert_clean(path)
    assert irt.read(path, sheet="autumn").n_items == 2
    with pytest.raises(irt.DataError, match="no sheet 'winter'"):
        irt.read(path, sheet="winter")


def test_a_broken_formula_is_not_a_missing_answer(tmp_path):
    path = tmp_path / "book.xlsx"
    TABLE.astype(object).fillna("#N/A").to_excel(path, index=False, startrow=2, startcol=1)
    assert_clean(path)
    TABLE.astype(object).fillna("#REF!").to_excel(path, index=False, startrow=2, startcol=1)
    with pytest.raises(irt.DataError, match="y: '#REF!'"):
        irt.read(path, items=["x", "y"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_not_guessed(encoding, saved):
    path = saved(CLEAN.encode(encoding))
    with pytest.raises(irt.DataError, match="encoding="):
        irt.read(path)
    assert_clean(path, encoding=encoding)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,land,w,x,y\n", "no rows"),
        (CLEAN + "009,NA,1\n", "3 cells where the header has 5: '009,NA,1'"),
        (CLEAN + "Total,NA,1,1,1\n", "looks like a sum"),
        (CLEAN.replace("x,y", "x,x"), "more than one column named 'x'"),
        (CLEAN.replace("1234.5", '"1,234"').replace("0.25", "7"), "decimals or thousands"),
        (CLEAN.replace("1234.5", "heavy"), "'heavy' for person '007'"),
        (CLEAN.replace("Österreich", "Na"), "'NA', 'Na' differ only"),
        (CLEAN.replace("008", ""), "person .* is empty for row 2"),
    ],
)
def test_faults_are_named(content, message, saved):
    with pytest.raises(irt.DataError, match=message):
        irt.read(saved(content), person="id", group="land", weight="w")


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(irt.DataError, match="no file"):
        irt.read(tmp_path / "absent.csv")
    with pytest.raises(irt.DataError, match="cannot be read"):
        irt.read(tmp_path)


def test_a_file_without_a_header_loses_no_row(saved):
    assert irt.read(saved("1,0,1\n0,,1\n")).to_matrix().tolist() == [[1, 0, 1], [0, -1, 1]]


def test_without_ids_an_empty_row_does_not_renumber_the_rest(saved):
    assert list(irt.read(saved("x,y\n1,0\n,\n0,0\n")).persons) == [0, 2]


def test_read_table_gives_numbers_and_text(saved):
    table = read_table(saved(CLEAN), text=["id"])
    pd.testing.assert_frame_equal(table, TABLE, check_dtype=False, check_column_type=False)


def test_written_text_is_no_formula_and_numbers_are_whole(tmp_path):
    ids = ["=1+1", "@x", "-a", " +b", "\tc", 'q"u,o\nte', "-5", "007"]
    values = [-0.1, 1 / 3, np.nan, -np.inf, 1e-300, 2.0, 3.0, 4.0]
    write_csv(pd.DataFrame({"=x": values}, pd.Index(ids, name="person")), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["person", "'=x"]
    assert [row[0] for row in rows] == ["'" + name for name in ids[:5]] + ids[5:]
    np.testing.assert_array_equal([float(row[1] or "nan") for row in rows], values)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.text("'=-+@ \t\r\n,\"a1é", min_size=1), min_size=1, max_size=5))
def test_protection_can_be_undone(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_csv(pd.DataFrame({"name": names, "n": 1}), path)
    with path.open(newline="", encoding="utf-8") as file:
        written = [row[0] for row in csv.reader(file)][1:]
    assert list(unprotected(pd.Index(written))) == names


def test_an_interrupted_write_leaves_the_old_file_alone(saved):
    path = saved("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])
    with atomic_path(path) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), list(path.parent.iterdir())) == ("new", [path])


def test_codes_overrule_what_a_file_declares_missing(tmp_path):
    spss, stata = tmp_path / "t.sav", tmp_path / "t.dta"
    pyreadstat.write_sav(pd.DataFrame({"x": [1, 8, 9]}), str(spss), missing_ranges={"x": [8, 9]})
    letters = pd.DataFrame({"x": [1, "n", "o"]})
    pyreadstat.write_dta(letters, str(stata), missing_user_values={"x": ["n", "o"]})
    for path in (spss, stata):
        assert irt.read(path).to_matrix().ravel().tolist() == [1, -1, -1]
        assert irt.read(path, codes={9: 0, "o": 0}).to_matrix().ravel().tolist() == [1, -1, 0]


def test_one_name_in_two_unicode_forms_is_one_group(saved):
    data = irt.read(saved("land,x\nP\u00e9rou,1\nPe\u0301rou ,0\n"), group="land")
    assert list(data.groups) == ["Pérou"]
