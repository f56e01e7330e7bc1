import json
from pathlib import Path

import numpy as np
import pandas as pd
import plain
import pytest

import bayesirt as irt

FROM_R = json.loads((Path(__file__).parent / "mml_from_r.json").read_text())


@pytest.mark.parametrize("name", ["lsat6_2pl", "lsat7_2pl", "lsat7_1pl"])
def test_agrees_with_mirt(name):
    (data, family), expected = name.split("_"), FROM_R[name]
    estimate = irt.mml(irt.Model(getattr(irt.datasets, data)(), family))
    assert estimate.loglik == pytest.approx(expected["loglik"], abs=0.01)
    assert estimate.groups()["sd"].iloc[0] == pytest.approx(expected["trait_sd"], abs=0.002)
    for column in expected.keys() & {"a", "b", "a_se", "b_se"}:
        np.testing.assert_allclose(
            estimate.items()[column], expected[column], rtol=0.01, atol=0.002
        )


def test_standard_errors_on_the_delta_metric():
    expected = FROM_R["lsat7_2pl"]
    beta = 1 / (1 + np.exp(-np.array(expected["b"])))
    items = irt.mml(irt.Model(irt.datasets.lsat7(), "lds")).items()
    np.testing.assert_allclose(items["beta_se"], beta * (1 - beta) * expected["b_se"], rtol=0.01)


def test_pisa_agrees_with_tam():
    expected = FROM_R["pisa2006_26groups_unweighted_tam"]
    estimate = irt.mml(irt.Model(irt.datasets.pisa2006(design=False)))
    groups = estimate.groups().loc[expected["group"]]
    np.testing.assert_allclose(
        groups[["mean", "sd"]].T, [expected["mean"], expected["sd"]], atol=0.01
    )
    assert estimate.loglik == pytest.approx(-889133.5, abs=0.1)


def test_each_way_of_fixing_the_scale_has_the_same_maximum():
    data = irt.read(plain.grouped_data([0.5, 0, -0.5], 300, n_items=8), group="group")
    default = irt.mml(irt.Model(data))
    by_item, by_group = (
        irt.mml(irt.Model(data, **x))
        for x in ({"reference_item": "i04"}, {"reference_group": "g1"})
    )
    assert by_item.loglik == pytest.approx(default.loglik, abs=0.01) == by_group.loglik
    a, b = default.items().loc["i04", ["a", "b"]]
    groups = default.groups()
    np.testing.assert_allclose(by_item.groups()["mean"], a * (groups["mean"] - b), atol=2e-3)
    np.testing.assert_allclose(
        by_group.groups()["sd"], groups["sd"] / groups["sd"]["g1"], atol=2e-3
    )


def test_constant_items_have_no_estimate_and_disturb_no_other():
    frame = plain.base_data()
    with pytest.warns(irt.DataWarning):
        model = irt.Model(frame.assign(i01=1, i12=0))
    items, others = irt.mml(model).items(), irt.mml(irt.Model(frame.iloc[:, 1:11])).items()
    assert items.loc[["i01", "i12"], ["a", "b"]].isna().all(axis=None)
    columns = ["a", "b", "a_se", "b_se"]
    pd.testing.assert_frame_equal(items[columns][1:11], others[columns], atol=2e-3)


def test_alike_groups_get_alike_errors_under_tabulated_margins():
    loads = np.repeat(np.eye(3), 6, axis=0)
    items = pd.DataFrame(1.3 * loads, columns=["a_x", "a_y", "a_z"]).assign(
        d=np.linspace(-1, 1, 18)
    )
    frame = irt.simulate(
        items.add_prefix("i", axis=0), 500, correlation=0.6, random_seed=1
    ).to_frame()
    thrice = pd.concat([frame.assign(g=g) for g in "abc"], ignore_index=True)
    estimate = irt.mml(irt.Model(irt.read(thrice, group="g"), trait="beta", dimensions=loads))
    errors = estimate.groups()[["mean_se", "sd_se"]]
    assert estimate.converged
    np.testing.assert_allclose(errors.loc["b"], errors.loc["c"], rtol=0.02)
    np.testing.assert_allclose(errors.loc["a"], errors.loc["c"], rtol=0.05)
