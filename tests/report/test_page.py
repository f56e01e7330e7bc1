import os
import shutil
import subprocess
from html.parser import HTMLParser

import matplotlib.image
import numpy as np
import pytest
from command_line import answers, true_items

import bayesirt as irt

HOSTILE = '</td><script>document.title="ran"</script><img src=x> $\\frac{ {{7*7}}$'


class Page(HTMLParser):
    """The tags of a page, its text, and the rows of its tables by the id that they stand under."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.rows, self.row = [], "", {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if name := dict(attributes).get("id"):
            self.part = self.rows.setdefault(name, [])
        if tag == "tr":
            self.part.append(row := [])
            self.row = row
        if tag in ("td", "th"):
            self.row.append("")

    def handle_endtag(self, tag):
        self.row = None if tag == "tr" else self.row

    def handle_data(self, text):
        self.text += text
        if self.row:
            self.row[-1] += text.strip()


def page_of(fit, folder, **options):
    irt.report(fit, folder / "report.html", **options)
    return Page((folder / "report.html").read_text("utf-8"))


@pytest.fixture(scope="module")
def fit():
    frame = answers(900, mean=np.tile([-0.6, 0.6, 0], 300)).rename(columns={"i02": HOSTILE})
    frame["i05"] = frame[HOSTILE]
    data = irt.read(frame, group=["low", HOSTILE, "中"] * 300)
    return irt.fit(irt.Model(data), random_seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def page(fit, folder):
    return page_of(fit, folder, ci_prob=0.95)


def test_it_has_every_part(fit, page):
    for fact in ("900", str(fit.model), "The fit converged", "unweighted"):
        assert fact in page.text
    checked = irt.check(fit)
    assert all(finding in page.text for finding in checked.findings)
    flagged = set(checked.items.index[checked.items["flag"]])
    assert HOSTILE in flagged
    assert flagged <= {row[0] for row in page.rows["checks"]}
    b = fit.items(ci_prob=0.95).loc["i01", ["b", "b_se", "b_lower", "b_upper"]]
    assert "{:.3f}|{:.3f}|[{:.3f}, {:.3f}]".format(*b) in "|".join(page.rows["items"][1])


@pytest.mark.parametrize("metric", ["theta", "delta", "tau", "rho", "xi"])
def test_groups_come_on_each_metric_by_rank(fit, page, metric):
    heading, *rows = page.rows[f"groups-{metric}"]
    means = fit.groups(metric)["mean"]
    assert heading[:4] == ["group", "mean", "SE", "95% interval"]
    assert [row[:2] for row in rows] == [[g, f"{means[g]:z.3f}"] for g in (HOSTILE, "中", "low")]


def test_it_is_one_offline_file_without_scripts_or_ids(page):
    assert not {tag for tag, _ in page.tags} & {"script", "link", "iframe"}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == 5
    assert all(source.startswith("data:image/svg+xml;base64,") for source in sources)
    assert all(x["href"][1:] in page.rows for _, x in page.tags if "href" in x)
    assert "p0001" not in page.text


def test_it_is_not_overwritten_unasked(fit, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("earlier")
    with pytest.raises(FileExistsError):
        irt.report(fit, path)
    with pytest.raises(irt.ModelError, match="metric"):
        irt.report(fit, path, metric="phi", overwrite=True)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_a_loaded_fit_gives_the_same_report(fit, page, tmp_path):
    fit.save(tmp_path / "fit.nc")
    assert page_of(irt.load(tmp_path / "fit.nc"), tmp_path, ci_prob=0.95).text == page.text


def test_a_metric_that_is_not_defined_is_explained(tmp_path):
    items = true_items().rename(columns={"a": "a_x", "b": "d"}).assign(a_y=1.2)
    items.iloc[6:, 0], items.iloc[:5, 2] = 0, 0
    data = irt.simulate(items, n=1000, correlation=0.4, random_seed=1)
    model = irt.Model(data, dimensions={"x": data.items[:6], "y": data.items[5:]})
    page = page_of(irt.fit(model, random_seed=1), tmp_path)
    assert "metric='tau' is not defined with cross-loadings" in page.text
    assert [row[:2] for row in page.rows["groups-rho"][1:]] == [["all", "x"], ["all", "y"]]
    assert "Correlations of the dimensions" in page.text


@pytest.mark.skipif(
    not shutil.which("chromium") and "CI" not in os.environ, reason="Chromium is not installed"
)
def test_chromium_renders_it(page, folder):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync window-size=1200,2400 dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={folder / 'profile'}", f"--screenshot={folder / 'shot.png'}"]
    command.append((folder / "report.html").as_uri())
    shown = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()
    assert "<title>2PL fit: bayesirt report</title>" in shown
    assert Page(shown).rows == page.rows
    # Right of the verdict's bar, only the plots are drawn in this blue.
    pixels = matplotlib.image.imread(folder / "shot.png")[400:, :, :3]
    assert (np.abs(pixels - np.array([0x00, 0x72, 0xB2]) / 255).max(axis=2) < 0.05).sum() > 100
