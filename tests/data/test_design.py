import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

import bayesirt as irt
from bayesirt.data.design import degrees_of_freedom, design_covariance, effective_sizes

SCALE = np.array([0.5, 2.0])
REPLICATES = [f"r{r}" for r in range(8)]


@pytest.fixture
def table():
    """Two groups with zones 0 to 3 and halves 0 and 1; zone 3 has a single half."""
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"id": range(160), "land": np.tile(["A", "B"], 80)})
    frame["zone"] = rng.integers(0, 4, 160)
    frame["half"] = rng.integers(0, 2, 160) * (frame.zone < 3)
    frame["w"], frame["n"] = rng.uniform(1, 5, 160), rng.integers(1, 4, 160)
    signs = hadamard(8)[:, 1:][:, frame.zone].T * (2 * frame.half.to_numpy()[:, None] - 1)
    frame[REPLICATES] = frame.w.to_numpy()[:, None] * (1 + signs / 2)
    frame[["x1", "x2", "x3"]] = rng.integers(0, 2, (160, 3))
    return frame


def read(table, **options):
    return irt.read(table, **{"items": "x*", "group": "land", "weight": "w"} | options)


def terms(table, weight="w"):
    return table[["x1", "x2", "x3"]].mul(table[weight] * SCALE[(table.land == "B") * 1], axis=0)


def textbook(table, sample, stratum, unit):
    """Loop over samples and strata, as in the formula."""
    covariance = 0
    for _, part in table.assign(one=1).groupby(sample):
        totals = terms(part).groupby([part[stratum], part[unit]]).sum()
        for _, units in totals.groupby(level=0):
            n = len(units)
            centred = (units - (units if n > 1 else totals).mean()).to_numpy()
            covariance += (n / (n - 1) if n > 1 else 1) * centred.T @ centred
    return covariance


def covariance(data):
    values, rows = np.unique(data.to_matrix(), axis=0, return_inverse=True)
    return design_covariance(data, values, SCALE, rows)


DESIGNS = [
    ({}, ("land", "one", "id")),
    ({"separate_samples": False}, ("one", "one", "id")),
    ({"stratum": "zone"}, ("one", "zone", "id")),
    ({"cluster": "zone"}, ("one", "one", "zone")),
    ({"cluster": "zone", "separate_samples": True}, ("land", "one", "zone")),
    ({"cluster": "half", "stratum": "zone"}, ("one", "zone", "half")),
    ({"cluster": "half", "stratum": "zone", "separate_samples": True}, ("land", "zone", "half")),
]
FAY = {"replicates": "r?", "replicate_method": "fay"}


@pytest.mark.parametrize(("options", "layout"), DESIGNS)
def test_covariance_equals_the_textbook_formula(table, options, layout):
    assert_allclose(covariance(read(table, **options)), textbook(table, *layout))


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize(
    ("method", "factor"),
    [
        ("Fay", 1 / 2),
        ("brr", 1 / 8),
        ("jk1", 7 / 8),
        ("jk2", 1),
        ("bootstrap", 1 / 7),
        ("0.3", 0.3),
    ],
)
def test_replicate_covariance(table, separate, method, factor):
    expected = 0
    for _, part in table.assign(one=1).groupby("land" if separate else "one"):
        changes = np.array([terms(part, r).sum() - terms(part).sum() for r in REPLICATES])
        expected += factor * changes.T @ changes
    data = read(table, replicates="r?", replicate_method=method, separate_samples=separate)
    assert_allclose(covariance(data), expected)


@pytest.mark.parametrize("options", [options for options, _ in DESIGNS] + [FAY])
def test_counts_equal_repeated_rows_and_units_do_not_matter(table, options):
    counted = read(table, count="n", **options)
    repeated = read(table.loc[table.index.repeat(table.n)], **options)
    assert_allclose(covariance(counted), covariance(repeated))
    assert_allclose(effective_sizes(counted), effective_sizes(repeated))
    assert_allclose(np.hstack(degrees_of_freedom(counted)), np.hstack(degrees_of_freedom(repeated)))
    scaled = read(table.assign(w=1000 * table.w), count="n", **options)
    assert_allclose(effective_sizes(scaled), effective_sizes(counted))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [158, 79, 79]),
        ({"cluster": "zone"}, [3, 3, 3]),
        ({"cluster": "half", "stratum": "zone", "separate_samples": True}, [6, 3, 3]),
        (FAY, [4, 4, 4]),
        (FAY | {"separate_samples": True}, [8, 4, 4]),
    ],
)
def test_degrees_of_freedom(table, options, expected):
    assert list(np.hstack(degrees_of_freedom(read(table, **options)))) == expected


def test_groups_are_separate_unless_they_share_an_id(table):
    table["school"] = table.land + table.zone.astype(str)
    options = [{}, {"cluster": "school"}, {"cluster": "half", "stratum": "school"}]
    assert all(read(table, **each).design.separate_samples for each in options)
    options = [{"cluster": "zone"}, {"cluster": "school", "stratum": "zone"}, FAY]
    assert not any(read(table, **each).design.separate_samples for each in options)


def test_ids_that_restart_leave_the_variance_unbiased(table):
    """Zone 2 has one half in group B only; the true variance is known from the clusters."""
    table.loc[(table.land == "B") & (table.zone == 2), "half"] = 0
    data = read(table.assign(w=1), cluster="half", stratum="zone")
    cluster = table.groupby(["land", "zone", "half"]).ngroup().to_numpy()
    # The estimate's expectation is the sum of what it gives for each independent effect.
    effects = np.eye(cluster.max() + 1) / np.bincount(cluster)
    expectation = np.trace(design_covariance(data, effects, np.ones(2), cluster))
    assert expectation == pytest.approx(len(effects), rel=0.03)


def test_effective_size_of_clones_is_the_number_of_originals(answers):
    assert effective_sizes(irt.read(answers, weight=np.full(500, 7))) == pytest.approx(500)
    clones = answers.loc[answers.index.repeat(4)]
    sizes = effective_sizes(irt.read(clones, cluster=clones.index, group=clones.index % 5))
    assert_allclose(sizes, 100, rtol=0.02)


def test_replicates_are_joined_on_the_person(table, tmp_path):
    shuffled = table[["id", "zone", *REPLICATES]].sample(frac=1, random_state=1)
    shuffled.to_csv(tmp_path / "r.csv", index=False)
    for given in (shuffled, shuffled.set_index("id"), tmp_path / "r.csv", table[REPLICATES].values):
        source = table.drop(columns=REPLICATES)
        data = read(source, person="id", replicates=given, replicate_method="fay")
        assert_allclose(data.design.replicates, table[REPLICATES])


def test_replicates_with_ids_that_restart(table):
    table["id"] //= 2
    given = table[["id", "land", *REPLICATES]].iloc[::-1]
    data = read(table, person="id", replicates=given, replicate_method="fay")
    assert_allclose(data.design.replicates, table[REPLICATES])
    with pytest.raises(irt.DataError, match="group column"):
        read(table, person="id", replicates=given.drop(columns="land"), replicate_method="fay")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda t: {"weight": t.w.mask(t.id == 5, -1)}, "negative, -1, for person '5'"),
        (lambda t: {"weight": t.w.mask(t.id == 5)}, "empty for person '5'"),
        (lambda t: {"weight": t.w.mask(t.id == 5, np.inf)}, "infinite.*person '5'"),
        (lambda t: {"weight": t.w * (t.land == "A")}, "weight is zero in group 'B'"),
        (lambda t: {"cluster": t.zone * (t.land == "A")}, "Group 'B' has only one cluster"),
        (lambda t: {"cluster": t.zone.mask(t.id == 5)}, "cluster.*empty for person '5'"),
        (lambda t: {"replicates": "r?"}, "replicate_method= is missing"),
        (lambda t: {"replicate_method": "fay"}, "without replicates="),
        (lambda t: FAY | {"replicate_method": "jk"}, "'jk'.*'jk1'"),
        (lambda t: FAY | {"replicates": "r1"}, "two or more"),
        (lambda t: FAY | {"replicates": t[[*REPLICATES, "id"]].values}, "sum to far more"),
        (lambda t: FAY | {"replicates": t[["id", *REPLICATES]][1:]}, "not match.*person '0'"),
        (lambda t: FAY | {"replicates": t[REPLICATES].values[1:]}, "159 rows for 160"),
        (lambda t: FAY | {"replicates": -t[REPLICATES]}, "negative"),
        (lambda t: FAY | {"replicates": np.tile(t[REPLICATES], 10)[::-1]}, "average about"),
    ],
)
def test_bad_designs(table, fault, message):
    with pytest.raises(irt.DataError, match=message):
        read(table, person="id", **fault(table))
