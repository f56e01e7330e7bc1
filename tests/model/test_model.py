import numpy as np
import pandas as pd
import plain
import pytest

import bayesirt as irt
from bayesirt.model.specification import Specification

FRAME = plain.base_data()
ANCHORS = pd.DataFrame({"a": 1.2, "b": [-1.5, 1.5]}, ["i01", "i12"])
NORMAL = irt.Prior("Normal", mu=0, sigma=1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"family": "4pl"}, "'4pl'.*'2pl'"),
        ({"trait": "gamma"}, "'gamma'.*'beta'"),
        ({"pooling": "some"}, "'some'.*'partial'"),
        ({"reference_item": "i7"}, "'i7'"),
        ({"reference_item": ["i01", "i02"]}, "one item for each"),
        ({"reference_group": "Spain"}, "'Spain'"),
        ({"anchors": ANCHORS.rename({"i01": "i1"})}, "'i1'"),
        ({"anchors": ANCHORS.assign(c=0.2)}, "lower asymptote"),
        ({"anchors": ANCHORS, "reference_item": "i02"}, "each fix the scale"),
        ({"priors": {"slope": NORMAL}}, "'slope'.*'a', 'b', 'alpha', 'beta'"),
        ({"priors": {"c": 0.2}}, "'c'"),
        ({"priors": {"trait_mean": NORMAL}}, "does not estimate"),
        ({"priors": {"b": NORMAL, "beta": NORMAL}}, "one parameter"),
        ({"priors": {"a": NORMAL}}, "between 0 and inf"),
        ({"priors": {"a": -1}}, "between 0"),
        ({"priors": {"beta": irt.Prior("Uniform", lower=0, upper=2)}}, "between 0 and 1"),
        ({"priors": {"b": irt.Prior("Gaussian")}}, "'Gaussian'"),
        ({"priors": {"b": irt.Prior("Normal", scale=2)}}, "scale"),
        ({"priors": {"b": irt.Prior("Normal", mu=[0, 1])}}, "2 values for 12 items"),
        ({"priors": {"b": "Normal(0, 1)"}}, "irt.Prior"),
        ({"dimensions": {"x": "i0*"}}, "'i10', 'i11', 'i12' on no dimension"),
        ({"dimensions": {"x": "i*", "y": "j*"}}, r"j\*"),
        ({"dimensions": {"x": "i*", "y": "i*"}}, "not identified"),
        ({"dimensions": {"x": "i*", "y": "i1*"}}, "not identified"),
        ({"dimensions": {"x": ["i0*", "i10", "i11"], "y": "i12"}}, "not identified.*'y'"),
        ({"dimensions": np.ones((11, 2))}, "11 rows for 12 items"),
    ],
)
def test_bad_models_are_refused_by_name(keywords, message):
    with pytest.raises(irt.ModelError, match=message):
        irt.Model(FRAME, **keywords)


def test_unlinked_groups_are_refused_unless_anchored():
    frame = plain.grouped_data([0.8, 0, -0.5], 200, n_items=24)
    for k in range(3):
        frame.loc[frame["group"] != f"g{k}", frame.columns[8 * k : 8 * k + 8]] = np.nan
    data = irt.read(frame, group="group")
    with pytest.raises(irt.ModelError, match="'g0'; 'g1'; 'g2'"):
        irt.Model(data)
    anchors = pd.DataFrame({"b": 0.0}, ["i01", "i09", "i17"])
    with pytest.raises(irt.ModelError, match="'g0', 'g1'; 'g2'"):
        irt.Model(data, anchors=anchors[:2])
    assert "3 anchor items" in irt.Model(data, anchors=anchors).scale


def test_suspect_items_are_named_before_sampling():
    frame = FRAME.assign(i03=1 - FRAME["i03"], i08=1 - FRAME["i08"], i07=np.nan, i01=1)
    with pytest.warns(
        irt.DataWarning, match="'i03', 'i08' go against.*'i07' have no.*'i01' are right"
    ):
        irt.Model(frame)


def test_printing_shows_the_equation_every_prior_and_the_scale():
    model = irt.Model(FRAME.rename(columns={"i04": "<i>"}), "lds3", reference_item="<i>")
    for part in "γ + (1 − γ)", "LogNormal(mu=Normal(", "c ~ Beta", "trait_sd ~", "α = 1, β = 0.5":
        assert part in repr(model)
    assert "&lt;i&gt;" in model._repr_html_() and "<i>" not in model._repr_html_()


@pytest.mark.parametrize(
    "keywords",
    [
        {"family": "lds", "trait": irt.traits.Beta(4, 2), "priors": {"alpha": 1.5}},
        {"anchors": ANCHORS, "trait": irt.traits.LogLinear(limit=8)},
        {"family": "3pl", "priors": {"b": irt.Prior("Normal", mu=NORMAL, sigma=[1.0] * 12)}},
        {"dimensions": {"x": "i0[1-7]", "y": ["i0[6-9]", "i1*"]}, "reference_item": ["i01", "i12"]},
    ],
)
def test_the_stored_specification_makes_the_same_model(keywords):
    model = irt.Model(FRAME, **keywords)
    stored = Specification.from_json(model.specification.to_json())
    again = irt.Model(model.data, **stored.keywords())
    assert repr(again) == repr(model) == repr(model.replace())
    assert again.specification.to_json() == model.specification.to_json()


def test_one_dimension_through_dimensions_is_the_plain_model():
    plain_fit, named = (
        irt.fit(irt.Model(FRAME, dimensions=x), random_seed=1) for x in (None, {"x": "i*"})
    )
    pd.testing.assert_frame_equal(plain_fit.items(), named.items())


def test_another_librarys_prior_is_taken_by_its_method():
    class Foreign:
        def to_pymc(self, name, **keywords):
            import pymc as pm

            return pm.Gamma(name, 100, 50, **keywords)

    draws = irt.Model(FRAME, priors={"a": Foreign()}).prior_draws(50, np.random.default_rng(1))
    assert float(draws["a"].mean()) == pytest.approx(2, abs=0.05)
