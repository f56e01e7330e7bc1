import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesirt as irt


@pytest.fixture
def data(answers):
    return irt.read(answers, group=np.tile(list("CABA"), 125), weight=np.arange(1, 501))


def test_arrays_are_locked_also_after_pickling(data):
    for each in (data, pickle.loads(pickle.dumps(data))):
        for array in (each.answers.data, each.count, each.weight, each.design.weight):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 2
    with pytest.raises(AttributeError):
        data.items = None


def test_select_keeps_everything_in_step(data, answers):
    part = data.select(items=["i12", "i0[12]"], groups=["B", "A"], persons=["6", "1", "0"])
    assert (list(part.persons), list(part.weight)) == ([1, 6], [2, 7])
    assert (list(part.groups), list(part.group_index)) == (["A", "B"], [0, 1])
    assert_array_equal(part.to_matrix(), answers.loc[[1, 6], ["i12", "i01", "i02"]])
    assert part.answers.has_sorted_indices
    assert data.select(persons=answers.i01 == 1).n_persons == answers.i01.sum()


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.select(items="i13"),
        lambda data: data.select(groups="D"),
        lambda data: data.select(persons=[500]),
        lambda data: data.select(persons=[]),
        lambda data: data.select(persons=[True]),
        lambda data: data.drop(items="*"),
        lambda data: data.with_scores([1]),
    ],
)
def test_bad_selections(data, change):
    with pytest.raises(irt.DataError):
        change(data)


def test_align_matches_by_name(data, answers):
    names = ["new", *answers.columns[::-1]]
    pd.testing.assert_frame_equal(
        data.align(names).to_frame(),
        answers.reindex(columns=names).astype(float),
        check_names=False,
    )
    with pytest.raises(irt.DataError, match=r"'i01'.*items="):
        data.align(names[:-1])


def test_statistics_equal_the_classical_ones_on_complete_data(answers):
    table = irt.read(answers).item_statistics()
    rest = [answers[item].corr(answers.sum(axis=1) - answers[item]) for item in answers]
    assert_allclose(table.item_rest_correlation, rest)
    assert_allclose(table.p_correct, answers.mean())
    assert (set(table.n), set(table.flag)) == ({500}, {""})


def test_statistics_with_weights_and_gaps_equal_a_plain_version(answers):
    rng = np.random.default_rng(2)
    frame, weight = answers.mask(rng.random(answers.shape) < 0.7), rng.uniform(1, 9, 500)
    p = frame.mul(weight, axis=0).sum() / frame.notna().mul(weight, axis=0).sum()
    table = irt.read(frame, weight=weight).item_statistics()
    assert_allclose(table.p_correct, p)
    for item in frame:
        rest = (frame - p).drop(columns=item).mean(axis=1)
        both = rest.notna() & frame[item].notna()
        cov = np.cov(frame[item][both], rest[both], aweights=weight[both])
        assert_allclose(
            table.item_rest_correlation[item], cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1])
        )


def test_counts_equal_repeated_rows(answers):
    patterns = irt.read(answers.value_counts().reset_index(), count="count")
    pd.testing.assert_frame_equal(patterns.item_statistics(), irt.read(answers).item_statistics())
    assert f"500 in {patterns.n_persons} rows" in repr(patterns)


def test_flags_are_printed(answers):
    frame = answers.assign(i03=1 - answers.i03, i08=1 - answers.i08, i07=np.nan, i01=1, i12=0)
    data = irt.read(frame.assign(rare=pd.Series([0, 1, 1])))
    flags = data.item_statistics().flag
    assert flags[flags != ""].to_dict() == {
        "i01": "all correct",
        "i03": "reversed",
        "i07": "not answered",
        "i08": "reversed",
        "i12": "all wrong",
        "rare": "hardly answered",
    }
    assert "reversed: 'i03', 'i08'" in repr(data)


@pytest.mark.parametrize("shape", [(15, 10), (100, 300), (5000, 12)])
def test_noise_is_rarely_called_reversed(shape):
    rng = np.random.default_rng(3)
    tables = (irt.read(rng.random(shape) < 0.7).item_statistics() for _ in range(40))
    assert sum((table.flag == "reversed").any() for table in tables) <= 2


def test_names_stay_text_in_a_notebook():
    page = irt.read(pd.DataFrame({"<script>": [1, 1]}), group=["<b>", "&"])._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
