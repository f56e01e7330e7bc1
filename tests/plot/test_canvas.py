"""What holds for every plot."""

import gc
import io
import weakref
from itertools import pairwise

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import bayesirt as irt
from bayesirt.plot.canvas import short

OF_TABLES = ["items", "information", "metrics", "traits", "persons", "groups", "ranks", "contrasts"]


def svg(figure):
    text = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(text, format="svg")
    return text.getvalue()


@pytest.mark.parametrize("name", OF_TABLES)
@pytest.mark.parametrize("metric", ["delta", "tau", "rho", "xi", np.arcsinh])
def test_a_plot_takes_any_metric_and_leaves_no_trace(fit, name, metric):
    before = mpl.rcParams.copy()
    figure = getattr(irt.plot, name)(fit, metric=metric)
    assert isinstance(figure, Figure)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert mpl.rcParams.copy() == before
    assert pyplot.get_fignums() == []


@pytest.mark.parametrize("name", OF_TABLES)
def test_each_dimension_is_drawn(crossed, name):
    figure = getattr(irt.plot, name)(crossed)
    labels = {(ax.get_title() + ax.get_xlabel())[:1] for ax in figure.axes}
    labels |= {ax.get_xlabel()[:1] for ax in figure.axes}
    assert {"x", "y"} <= labels


@pytest.mark.parametrize("name", [*OF_TABLES, "check"])
def test_500_items_and_80_groups_stay_readable(large, name):
    figure = getattr(irt.plot, name)(large)
    FigureCanvasAgg(figure).draw()
    assert max(figure.get_size_inches()) < 20
    for ax in figure.axes:
        boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
        assert not any(one.overlaps(other) for one, other in pairwise(boxes))


@pytest.mark.parametrize("name", ["items", "traits", "persons", "groups", "ranks", "check"])
def test_names_stay_text(make_fit, items, name):
    odd = make_fit(items.rename({"v": r"$\nope$"}), {r"$\nope$": 0.0, "_b": 0.5})
    assert r"$\nope$" in svg(getattr(irt.plot, name)(odd))


@pytest.mark.parametrize("name", ["items", "information", "metrics", "traits", "persons", "groups"])
def test_a_maximum_likelihood_estimate_is_drawn(name):
    estimate = irt.mml(irt.Model(irt.datasets.lsat7(), "lds"))
    assert "δ" in svg(getattr(irt.plot, name)(estimate))


@pytest.mark.parametrize("name", [x for x in irt.plot.__all__ if x != "levels"])
def test_what_is_no_fit_is_refused(name):
    with pytest.raises(irt.ModelError, match="Responses"):
        getattr(irt.plot, name)(irt.datasets.lsat7())


def test_a_failed_fit_says_so(make_fit, items, fit):
    failed = make_fit(items, {"all": 0.0}, converged=False)
    assert "DID NOT CONVERGE" in irt.plot.groups(failed).get_suptitle()
    assert "DID NOT CONVERGE" not in irt.plot.groups(fit).get_suptitle()


def test_a_figure_is_freed(fit):
    figure = weakref.ref(irt.plot.groups(fit))
    gc.collect()
    assert figure() is None


def test_show_hands_the_figure_to_pyplot(fit, monkeypatch):
    figure, shown = irt.plot.groups(fit), []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.gcf()))
    figure.show()
    pyplot.close(figure)
    assert shown == [figure]


@settings(derandomize=True)
@given(st.text(max_size=80))
def test_any_name_fits_on_a_line(name):
    assert short(name).isprintable()
    assert len(short(name)) <= 36
