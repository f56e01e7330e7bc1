import numpy as np
import pandas as pd
import plain
import pytest

import bayesirt as irt
from benchmarks.survey_coverage import replicate

# The SE of each country's mean under Table A1's items: sandwich by person, by school, and by Fay's
# replicates, computed apart from this package by linearisation.
EXPECTED = pd.DataFrame(
    {
        "AUS": [0.1707, 0.0141, 0.0268, 0.0226],
        "AUT": [-0.0374, 0.0242, 0.0607, 0.0377],
        "BEL": [0.0598, 0.0193, 0.0553, 0.0309],
        "CAN": [0.2768, 0.0155, 0.0221, 0.0211],
        "CHE": [0.023, 0.0181, 0.0403, 0.0316],
        "CZE": [-0.1685, 0.0266, 0.0683, 0.0445],
        "DEU": [-0.0386, 0.025, 0.0652, 0.0497],
        "DNK": [0.0013, 0.0216, 0.0278, 0.0315],
        "ESP": [-0.351, 0.0158, 0.0266, 0.0213],
        "EST": [-0.0067, 0.0207, 0.0385, 0.0295],
        "FIN": [0.5171, 0.0198, 0.0252, 0.0237],
        "FRA": [-0.0091, 0.022, 0.0584, 0.0382],
        "GBR": [-0.0157, 0.0186, 0.0336, 0.0223],
        "GRC": [-0.4315, 0.0221, 0.046, 0.0361],
        "HUN": [-0.1482, 0.0224, 0.056, 0.0332],
        "IRL": [0.1846, 0.0219, 0.0357, 0.035],
        "ISL": [-0.0688, 0.0231, 0.0318, 0.0197],
        "ITA": [-0.285, 0.0153, 0.0382, 0.0216],
        "JPN": [0.0287, 0.0209, 0.0543, 0.0362],
        "KOR": [0.5612, 0.0213, 0.0478, 0.0376],
        "LUX": [-0.1798, 0.0228, 0.1086, 0.0213],
        "NLD": [0.0929, 0.0239, 0.0727, 0.0318],
        "NOR": [-0.107, 0.0231, 0.0291, 0.0279],
        "POL": [0.0685, 0.0214, 0.0317, 0.028],
        "PRT": [-0.2417, 0.0222, 0.0501, 0.0341],
        "SWE": [0.1073, 0.0253, 0.0321, 0.0299],
    },
    ["mean", "weights", "schools", "replicates"],
).T


@pytest.fixture(scope="module")
def anchors():
    return irt.mml(irt.Model(irt.datasets.pisa2006(), pooling="complete")).items()


@pytest.mark.parametrize("design", ["weights", "schools", "replicates"])
def test_pisa_standard_errors(anchors, design):
    if design == "replicates":
        data = irt.datasets.pisa2006()
    else:
        roles = {
            "group": "country",
            "weight": "weight",
            "cluster": "school" if design == "schools" else None,
        }
        data = irt.read(irt.datasets.path("pisa2006_reading.csv.xz"), items="R*", **roles)
    model = irt.Model(data, anchors=anchors, pooling="none")
    for result in irt.fit(model, random_seed=1), irt.mml(model):
        groups = result.groups().loc[EXPECTED.index]
        np.testing.assert_allclose(groups["mean"], EXPECTED["mean"], atol=0.006)
        np.testing.assert_allclose(groups["mean_se"], EXPECTED[design], rtol=0.12)


def test_the_units_of_the_weights_do_not_matter():
    weight = np.random.default_rng(1).lognormal(0, 0.5, 600)
    frame = plain.grouped_data([0.3, 0, -0.3], 200, n_items=8)
    first, second = (
        irt.fit(
            irt.Model(irt.read(frame.assign(w=unit * weight), group="group", weight="w")),
            random_seed=1,
        )
        for unit in (1, 1024)
    )
    pd.testing.assert_frame_equal(first.groups(), second.groups())


def test_groups_that_cut_across_clusters():
    rng = np.random.default_rng(1)
    school, girl = np.arange(4000) // 40, np.arange(4000) % 2
    theta = rng.normal(0, 0.7, 100)[school] + 0.2 * girl + rng.normal(0, 0.7, 4000)
    b = np.linspace(-1.5, 1.5, 20)
    frame = plain.answers(theta, 1.5, b, rng).assign(school=school, girl=girl)
    anchors = pd.DataFrame({"a": 1.5, "b": b}, frame.columns[:20])
    data = irt.read(frame, group="girl", cluster="school")
    fit = irt.fit(irt.Model(data, anchors=anchors, pooling="none"), random_seed=1)
    # The schools' effects are in each mean, but cancel in the difference.
    within = (0.49 + 0.13) / 2000
    np.testing.assert_allclose(fit.groups()["mean_se"], np.sqrt(0.49 / 100 + within), rtol=0.2)
    assert fit.contrasts()["difference_se"].iloc[0] == pytest.approx(np.sqrt(2 * within), rel=0.25)


def test_a_group_with_few_clusters_gets_t_tails():
    frame = plain.grouped_data([0.3, -0.3], 1200, n_items=8)
    frame["school"] = np.where(frame["group"] == "g0", frame.index // 240, frame.index // 6)
    anchors = pd.DataFrame({"a": 1.2, "b": np.linspace(-1.5, 1.5, 8)}, frame.columns[:8])
    model = irt.Model(
        irt.read(frame, group="group", cluster="school"), anchors=anchors, pooling="none"
    )
    fit = irt.fit(model, random_seed=1, draws=4000)
    wide, narrow = (fit.groups(ci_prob=p).eval("mean_upper - mean_lower") for p in (0.95, 0.5))
    # The ratio of these quantiles is 3.75 for a t with 4 degrees of freedom, and 2.91 for a normal.
    np.testing.assert_allclose(wide / narrow, [3.75, 2.91], rtol=0.08)


def test_intervals_cover_only_when_the_design_is_respected():
    runs = pd.concat([pd.DataFrame(replicate(seed)).T for seed in range(8)]).astype(float)
    coverage = runs.groupby(level=0).mean().drop(columns="converged")
    assert coverage.drop("design ignored").min(axis=None) > 0.78
    assert coverage.loc["design ignored", ["mean", "b"]].max() < 0.78
