"""Read the references that the options name, and learn a basis from them."""

import os
import re
import warnings
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv._expression import Expression, as_names, listing
from skdeconv.cli._inputs import as_labels, pick_column, read_annotations, refuse_wrong_scale, skipped
from skdeconv.cli._wording import about
from skdeconv.deconvolution import BasisMatrixSelector
from skdeconv.exceptions import DataWarning, InputError
from skdeconv.io import read_anndata

_REFERENCE_FLAGS = {"log_base": "--reference-log-base", "layer": "--reference-layer"}
_MIXTURES = re.compile(r"(?i)(whole[ _-]?blood|pbmcs?|bulk|mix|mixed|mixture|unsorted)")


@dataclass(frozen=True)
class LabelledFile:
    """One --reference: sorted samples or cells, their annotations, and their types (NaN where unused)."""

    name: str
    expression: AnnData
    annotations: pd.DataFrame
    labels: pd.Series


def read_references(options: Namespace) -> list[LabelledFile]:
    if not all("expression" in given for given in options.references):
        raise InputError("Put --reference-samples and the like after the --reference that they describe.")
    paths = [given["expression"].resolve() for given in options.references]
    if len(set(paths)) < len(paths):
        raise InputError("The same --reference is given twice. Give each study once.")
    # Named from the folder that they share, so that a report tells them apart but shows no private path.
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    names = [path.relative_to(folder).as_posix() for path in paths]
    return [_read_reference(*pair, options) for pair in zip(names, options.references, strict=True)]


def _read_reference(name: str, given: dict[str, Any], options: Namespace) -> LabelledFile:
    path = given["expression"]
    with about(path, _REFERENCE_FLAGS):
        expression = read_anndata(path, log_base=given.get("log_base"), layer=given.get("layer"))
        refuse_wrong_scale(expression, options)
    annotations = read_annotations(given.get("samples"), expression)
    with about(given.get("samples", path)):
        if annotations.columns.empty:
            raise InputError(
                "Nothing tells the cell type of each sample. Give a sheet with --reference-samples."
            )
        labels = as_labels(pick_column(annotations, options.cell_type, "--cell-type", "cell.?types?|class"))
    mixtures = [label for label in labels.dropna().unique() if _MIXTURES.fullmatch(label)]
    if mixtures:
        cause = f"{path}: Left {listing(mixtures)} out of the reference, as it is not one cell type."
        warnings.warn(DataWarning(cause), stacklevel=1)
    return LabelledFile(name, expression, annotations, labels.mask(labels.isin(mixtures)))


def basis_of(references: list[LabelledFile], bulk: AnnData, options: Namespace) -> pd.DataFrame:
    labels = pd.concat([reference.labels for reference in references], ignore_index=True)
    labels = labels.mask(labels.isin(skipped(options, labels.dropna().unique())))
    extras: dict[str, Any] = {"genes": as_names(bulk.var_names)}
    if options.donor:
        extras["donors"] = np.concatenate(
            [pick_column(r.annotations, options.donor, "--donor") for r in references]
        )
    X = references[0].expression
    if len(references) > 1:
        studies = [Expression(r.expression, check_scale=False) for r in references]
        X = pd.concat([pd.DataFrame(s.dense(), columns=s.genes) for s in studies], ignore_index=True)
        extras["studies"] = np.repeat([r.name for r in references], [s.shape[0] for s in studies])
    selector = BasisMatrixSelector(n_jobs=-1, check_scale=options.check_scale)
    return selector.fit(X, labels.to_numpy(), **extras).basis_
