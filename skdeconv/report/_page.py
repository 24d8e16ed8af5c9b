"""Fill the templates. Everything that comes from a user is escaped."""

import math
import platform
from base64 import b64encode
from collections.abc import Callable
from datetime import date
from importlib.metadata import version
from io import BytesIO
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from skdeconv import plotting
from skdeconv.modules import MDIRanker
from skdeconv.report._analysis import Analysis
from skdeconv.report._findings import best_modules, key_findings
from skdeconv.report._pathways import SET_FDR
from skdeconv.report._shares import COMPOSITION_FDR, weakness
from skdeconv.report._words import counted, joined, meaning_of_up

_LIBRARIES = ("skdeconv", "scikit-learn", "numpy", "scipy", "pandas", "anndata", "numba")
_PIXELS_PER_INCH = 96
_SHARPNESS = 2


def analysis_report(analysis: Analysis, warnings: list[str]) -> str:
    """The page of a two-stage analysis."""
    return _render("analysis.html", key_findings(analysis), warnings, a=analysis)


def ranking_report(ranker: MDIRanker, overlap: pd.DataFrame, warnings: list[str], **about: str) -> str:
    """The page of a ranking. ``about`` has the ``name`` of the modules' file and the scoring ``method``."""
    return _render("ranking.html", best_modules(ranker), warnings, ranker=ranker, overlap=overlap, **about)


def versions() -> dict[str, str]:
    """The versions that decide the numbers."""
    return {name: version(name) for name in _LIBRARIES} | {"Python": platform.python_version()}


def _render(template: str, findings: list[str], warnings: list[str], **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader("skdeconv.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"number": _number, "percent": _percent, "p": _probability, "fold": _fold}
    environment.filters |= {"joined": joined, "counted": counted}
    environment.globals |= {
        "plotting": plotting,
        "draw": _draw,
        "weakness": weakness,
        "meaning_of_up": meaning_of_up,
        "composition_fdr": COMPOSITION_FDR,
        "set_fdr": SET_FDR,
        "versions": versions(),
        "today": date.today(),
    }
    return environment.get_template(template).render(context, findings=findings, warnings=warnings)


def _draw(plot: Callable[..., Any], *data: Any, **options: Any) -> dict[str, Any]:
    """A plot as the attributes of an image, which no text in it can break out of."""
    figure, file = Figure(dpi=_SHARPNESS * _PIXELS_PER_INCH), BytesIO()
    plot(*data, ax=figure, **options)
    canvas = FigureCanvasAgg(figure)  # it lays out and draws once, where savefig would do both twice
    canvas.print_png(file, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    source = f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"
    return {"src": source, "width": round(figure.get_figwidth() * _PIXELS_PER_INCH * 1.1)}


def _number(value: Any, spec: str = ",.2f") -> str:
    return "\N{EN DASH}" if pd.isna(value) else format(value, spec).replace("-", "\N{MINUS SIGN}")


def _percent(value: Any) -> str:
    return _number(value, ".1%")


def _probability(value: float) -> str:
    return "<0.001" if value < 0.001 else _number(value, ".3f")


def _fold(value: float) -> str:
    return "over 100-fold" if value > 100 else _number(value) if math.isnan(value) else f"{value:.1f}-fold"
