"""Figures, and the marks that all plots are drawn with. Nothing here touches global settings."""

import io
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.text import Text
from numpy.typing import NDArray

# Okabe and Ito's palette. A second cue, the dash or the marker, always goes with the colour.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, ORANGE, GREY, PALE = COLOURS[0], COLOURS[1], "#666666", "#D9D9D9"
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^vPX*"
MOST_NAMED = 100


class Plot(Figure):
    """A figure outside pyplot, so that it is shown once and freed like any other object."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()

    def show(self, warn: bool = True) -> None:
        """Hand the figure to pyplot, and show it."""
        from matplotlib import pyplot

        pyplot.figure(self)
        pyplot.show()


def panels(
    rows: int, columns: int, width: float, height: float, **options: Any
) -> tuple[Figure, NDArray]:
    """A figure and its axes[row, column], each about this many inches in size."""
    figure = Plot((max(columns * width + 0.8, 6), rows * height + 0.8), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=8.5, length=2.5)
        ax.set_axisbelow(True)
    return figure, axes


def wrapped_panels(n: int, most: int, width: float, height: float) -> tuple[Figure, NDArray]:
    """A figure and a vector of `n` axes, at most `most` to a row."""
    rows = -(-n // most)
    figure, axes = panels(rows, -(-n // rows), width, height)
    for spare in axes.ravel()[n:]:
        spare.remove()
    return figure, axes.ravel()[:n]


def finish(figure: Figure, title: str, note: str, converged: bool = True) -> Figure:
    """Add the title and how to read the plot, and keep every name from being read as a formula."""
    lines = [title, *textwrap.wrap(note, int(figure.get_figwidth() * 13))]
    lines += [] if converged else ["THE FIT DID NOT CONVERGE: do not report this."]
    figure.set_figheight(figure.get_figheight() + 0.17 * (len(lines) - 1))
    figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=10)
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
    return figure


def short(name: object, most: int = 36) -> str:
    """A name on one line. A long one loses its middle, since names often differ at their ends."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def heading(ax: Axes, text: str) -> None:
    """A panel's title. Giving its height spares Matplotlib a slow search for it."""
    ax.set_title(text, fontsize=9, loc="center", y=1, pad=4)


def legend(figure: Figure, entries: Mapping[Any, Artist]) -> None:
    """A legend under the panels."""
    labels = [short(name) for name in entries]
    fitting = figure.get_figwidth() // (0.65 + 0.07 * max(map(len, labels)))
    options = {"ncols": max(int(fitting), 1), "frameon": False, "fontsize": 8.5}
    figure.legend(list(entries.values()), labels, loc="outside lower center", **options)


def line_style(k: int) -> dict[str, Any]:
    """The look of the kth of several curves."""
    return {"color": COLOURS[k % len(COLOURS)], "linestyle": _DASHES[k % len(_DASHES)]}


def point_style(k: int) -> dict[str, Any]:
    """The look of the kth of several sets of points."""
    return {"color": COLOURS[k % len(COLOURS)], "marker": _MARKERS[k % len(_MARKERS)]}


def interval(table: pd.DataFrame, name: str) -> NDArray:
    """[3, row]: a table's estimate of a quantity, and its lower and upper ends."""
    return table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy(float).T


def band(ax: Axes, x: Any, values: NDArray, color: str = BLUE, **style: Any) -> Artist:
    """A curve in its band, from values[3, point]."""
    centre, lower, upper = np.where(np.isfinite(values), values, np.nan)
    ax.fill_between(x, lower, upper, color=color, alpha=0.22, linewidth=0)
    return ax.plot(x, centre, color=color, linewidth=1.4, **style)[0]


def forest(ax: Axes, values: NDArray, shift: float = 0, color: str = BLUE, **style: Any) -> Artist:
    """A point on its interval in each row, from values[3, row]."""
    y, thin = np.arange(values.shape[1]) + shift, values.shape[1] > MOST_NAMED
    ax.hlines(y, values[1], values[2], color=color, linewidth=0.5 if thin else 1.5)
    style = {"marker": "o", "markersize": 1.5 if thin else 4} | style
    return ax.plot(values[0], y, color=color, linestyle="", **style)[0]


def height_of(n_rows: int, per_row: float = 0.18) -> float:
    """The inches that a panel of named rows needs."""
    return 0.6 + per_row * (max(n_rows, 5) if n_rows <= MOST_NAMED else 40)


def name_ticks(axis: Axis, names: Iterable[object], most: int = MOST_NAMED, **text: Any) -> None:
    """Name the positions 0, 1, ...; of more than `most`, only some that are evenly spaced."""
    labels = list(names)
    shown = len(labels) if len(labels) <= most else min(most, 40)
    at = np.linspace(0, len(labels) - 1, shown).round().astype(int)
    axis.set_ticks(at, [short(labels[k]) for k in at], **{"parse_math": False} | text)


def name_rows(ax: Axes, names: Any, most: int = MOST_NAMED) -> None:
    """Name the rows, the first at the top."""
    name_ticks(ax.yaxis, names, most)
    margin = max(0.7, len(names) / 100)
    ax.set_ylim(len(names) - 1 + margin, -margin)
    ax.grid(color="#EEEEEE", linewidth=0.6)
    ax.tick_params(axis="y", length=0)


def heat_map(
    ax: Axes, matrix: pd.DataFrame, low: float, high: float, most: int = MOST_NAMED
) -> AxesImage:
    """Named rows and columns, from red at `low` through white to blue at `high`; NaN is grey."""
    colours = colormaps["RdBu"].with_extremes(bad=PALE)
    values = matrix.to_numpy(float)
    image = ax.imshow(values, colours, vmin=low, vmax=high, aspect="auto", interpolation="nearest")
    name_ticks(ax.yaxis, matrix.index, most)
    name_ticks(ax.xaxis, matrix.columns, most, rotation=90)
    ax.tick_params(length=0, labelsize=8.5 if max(matrix.shape) < 20 else 7)
    ax.spines[:].set_visible(False)
    return image
