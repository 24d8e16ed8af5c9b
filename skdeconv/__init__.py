"""Which cells are in each bulk sample, and in which cells a gene changed."""

from importlib import import_module
from importlib.metadata import version
from typing import Any

__version__ = version("skdeconv")

_HOMES = {
    "BasisMatrixSelector": "deconvolution",
    "QPDeconvolver": "deconvolution",
    "WithReference": "deconvolution",
    "CellTypeSpecificDE": "differential",
    "ModuleScorer": "modules",
    "MDIRanker": "modules",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"skdeconv.{_HOMES[name]}"), name)
