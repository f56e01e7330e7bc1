import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit, logit, ndtr
from scipy.stats import norm

import bayesirt as irt


def test_the_density_on_delta_is_logit_normal(fit):
    delta, drawn = irt.plot.traits(fit, "delta", groups="high").axes[0].lines[0].get_data()
    assert_allclose(drawn, norm.pdf(logit(delta), 0.6) / (delta * (1 - delta)), atol=0.04)


def test_the_groups_together_are_uniform_on_rho(fit):
    lines = irt.plot.traits(fit, "rho").axes[0].lines
    assert_allclose(np.mean([line.get_ydata() for line in lines], axis=0), 1, atol=0.02)


def test_the_map_puts_the_hardest_item_at_the_top(fit, items):
    below = irt.plot.persons(fit, "delta").axes[1]
    assert [label.get_text() for label in below.get_yticklabels()] == list("xvzyw")
    assert_allclose(below.lines[0].get_xdata(), expit(items["b"][list("xvzyw")]), atol=0.005)


def test_the_levels_are_stacked(fit):
    bars = irt.plot.levels(fit, {"pass": 0.0}).axes[0].patches
    below = ndtr([-0.6, 0, 0.6])
    assert_allclose([bar.get_width() for bar in bars], [*below, *(1 - below)], atol=0.005)
    assert_allclose([bar.get_x() for bar in bars], [0, 0, 0, *below], atol=0.005)
