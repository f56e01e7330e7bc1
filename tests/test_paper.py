"""Tables 1, 2 and A1 of Robitzsch (2021), by the code of benchmarks/paper.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from numpy.testing import assert_allclose

paper = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/paper.py")))

# The printed Table 2 does not follow from the data (docs/paper.md). These values come from a
# separate direct maximisation of the paper's method, on its 121 nodes over [-6, 6].
TWO_STEPS = """\
country,mean_theta,mean_delta,mean_tau,mean_rho,sd_theta,sd_delta,sd_tau,sd_rho
KOR,0.5412,0.616,0.6711,0.6621,0.9299,0.1915,0.1826,0.2627
FIN,0.4931,0.6103,0.6686,0.6589,0.8179,0.1758,0.1692,0.2472
CAN,0.2604,0.5587,0.6178,0.5849,0.9122,0.1948,0.1929,0.2734
IRL,0.1725,0.539,0.5986,0.5562,0.944,0.1979,0.1971,0.276
AUS,0.1514,0.5364,0.5956,0.5549,0.9369,0.1992,0.2011,0.279
SWE,0.0932,0.5228,0.5807,0.5346,0.9772,0.2073,0.2098,0.2894
NLD,0.0791,0.5199,0.5772,0.5307,0.987,0.2096,0.2127,0.2928
POL,0.0611,0.5145,0.5721,0.5217,0.9656,0.2079,0.2101,0.2924
BEL,0.0296,0.5135,0.5699,0.5261,1.0353,0.2154,0.2228,0.2977
JPN,0.0149,0.5064,0.5637,0.512,1.0157,0.2118,0.2162,0.2932
CHE,0.0078,0.5056,0.5651,0.5121,0.9306,0.1999,0.2057,0.2819
DNK,-0.0029,0.5006,0.5618,0.5021,0.8716,0.191,0.1946,0.2725
EST,-0.0128,0.4988,0.562,0.5003,0.8199,0.1816,0.186,0.2612
GBR,-0.0332,0.4972,0.5562,0.5001,0.9793,0.2039,0.21,0.2833
FRA,-0.0418,0.4994,0.559,0.5079,0.9654,0.2012,0.2116,0.2801
ISL,-0.0824,0.4859,0.5469,0.484,0.8992,0.1925,0.2003,0.2717
AUT,-0.0527,0.4931,0.5502,0.4948,1.0029,0.2114,0.2186,0.2942
DEU,-0.0665,0.4946,0.5487,0.5016,1.0904,0.2255,0.2359,0.31
HUN,-0.1622,0.4692,0.5296,0.4616,0.8885,0.1921,0.2032,0.2722
NOR,-0.1275,0.4793,0.5371,0.4779,0.9886,0.2074,0.2182,0.2887
ESP,-0.3643,0.424,0.4859,0.3964,0.8025,0.1714,0.1881,0.2419
LUX,-0.1997,0.464,0.5216,0.4567,0.9878,0.2061,0.2186,0.286
PRT,-0.2533,0.45,0.5086,0.4345,0.9396,0.1978,0.21,0.2762
CZE,-0.1768,0.4675,0.5208,0.4602,1.0845,0.2254,0.2352,0.3103
ITA,-0.3018,0.4415,0.4993,0.4242,0.9733,0.2005,0.2145,0.2774
GRC,-0.4385,0.4106,0.4669,0.3791,0.9504,0.1947,0.2101,0.2683
"""


@pytest.fixture(scope="module")
def pisa_items():
    return paper.table_a1()


@pytest.mark.parametrize("trait", ["logit-normal", "beta"])
def test_table_1_has_the_true_items_under_the_right_trait(trait):
    true = paper.printed(paper.TABLE_1)[["alpha", "beta"]]
    assert_allclose(paper.table_1(trait, trait), true, rtol=0, atol=0.002)


def test_table_1_has_the_printed_bias_when_a_beta_trait_is_fitted_as_normal():
    biased = paper.printed(paper.TABLE_1)[["alpha_beta", "beta_beta"]]
    assert_allclose(paper.table_1("beta", "normal"), biased, rtol=0, atol=0.006)


def test_table_a1(pisa_items):
    expected = paper.printed(paper.TABLE_A1)
    assert_allclose(pisa_items.loc[expected.index, expected.columns], expected, rtol=0, atol=0.003)


def test_the_method_of_table_2(pisa_items):
    ours, expected = paper.table_2(pisa_items), paper.printed(TWO_STEPS)
    assert_allclose(ours.loc[expected.index, expected.columns], expected, rtol=0, atol=0.005)
