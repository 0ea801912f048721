"""Plots of a stored version, as SVG or PNG."""

import io
import warnings
from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib import font_manager
from matplotlib.figure import Figure

from clickodds.errors import NotFound, listing
from clickodds.model.version import Version
from clickodds.plots import data, results
from clickodds.schemas.models import PlotFormat, PlotKind, PlotTheme

_DRAW: dict[PlotKind, tuple[Callable[[Figure, Version], None], str]] = {
    "data": (data.draw, "a model whose only features are one or two numbers"),
    "path": (results.path, "C to have been chosen from several values"),
    "history": (results.history, "solver=gd or solver=adam"),
    "roc": (results.roc, "rows of two classes to measure on"),
    "calibration": (results.calibration, "nothing"),
    "coefficients": (results.coefficients, "a feature in use"),
}
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777", "#8C6D31")
_DARK = {
    **dict.fromkeys(("figure.facecolor", "axes.facecolor"), "#191d25"),
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), "#d5dae4"
    ),
    "legend.edgecolor": "#444c5c",
    "axes.prop_cycle": cycler(color=[_COLOURS[5], "#F5853F", *_COLOURS[2:5], _COLOURS[0], *_COLOURS[6:]]),
}


@cache
def _cjk_font() -> str:
    """Few servers have a Chinese font, so we bring one. Importing its package would restyle Matplotlib."""
    path = str(distribution("mpl-font").locate_file("mpl_font/fonts/wqy/wqy-microhei.ttc"))
    font_manager.fontManager.addfont(path)
    return font_manager.FontProperties(fname=path).get_name()


def render(version: Version, kind: PlotKind, format: PlotFormat, theme: PlotTheme = "light") -> bytes:
    draw, needs = _DRAW[kind]
    if kind not in version.record.plots:
        raise NotFound(f"The {kind} plot needs {needs}. This version has {listing(version.record.plots)}.")
    style: dict[Any, object] = {
        "font.family": ["DejaVu Sans", _cjk_font()],
        "text.parse_math": False,  # a column may be called "$ spent"
        "axes.prop_cycle": cycler(color=_COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.titlelocation": "left",
        "grid.alpha": 0.25,
        "svg.hashsalt": "clickodds",
        **(_DARK if theme == "dark" else {}),
    }
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, image = Figure((7.5, 5), layout="constrained"), io.BytesIO()
        draw(figure, version)
        figure.savefig(image, format=format, dpi=130, metadata={"Date": None} if format == "svg" else None)
    return image.getvalue()
