"""Read the references that the options name, and learn a basis from them."""

import os
import re
import warnings
from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skdeconv._expression import Expression, as_names, listing, match_genes
from skdeconv.basis import Basis, correct_platform, learn_basis
from skdeconv.cli._bulk import refuse_wrong_scale
from skdeconv.cli._sheets import pick_column, skipped, text_labels
from skdeconv.cli._wording import about
from skdeconv.exceptions import DataWarning, InputError
from skdeconv.io import read_anndata

_REFERENCE_FLAGS = {"log_base": "--reference-log-base", "layer": "--reference-layer"}
_MOST_JOINED_VALUES = 400_000_000  # 3.2 GB
_MIXTURES = re.compile(r"(?i)(whole[ _-]?blood|pbmcs?|bulk|mix|mixed|mixture|unsorted)")


@dataclass(frozen=True)
class LabelledFile:
    """One --reference: sorted samples or cells, their annotations, and their types (NaN where unused)."""

    name: str
    expression: AnnData
    annotations: pd.DataFrame
    labels: pd.Series
    is_array: bool


def read_references(options: Namespace, genes: pd.Index | None = None) -> list[LabelledFile]:
    """Each --reference. Of a file that names its genes in several ways, the names most like ``genes``."""
    if not all("expression" in given for given in options.references):
        raise InputError("Put --reference-samples and the like after the --reference that they describe.")
    paths = [given["expression"].resolve() for given in options.references]
    if len(set(paths)) < len(paths):
        raise InputError("The same --reference is given twice. Give each study once.")
    # Named from the folder that they share, so that a report tells them apart but shows no private path.
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    names = [path.relative_to(folder).as_posix() for path in paths]
    return [_read_reference(*pair, genes, options) for pair in zip(names, options.references, strict=True)]


def _read_reference(
    name: str, given: dict[str, Any], genes: pd.Index | None, options: Namespace
) -> LabelledFile:
    path = given["expression"]
    with about(path, _REFERENCE_FLAGS):
        expression = read_anndata(
            path,
            samples=given.get("samples"),
            log_base=given.get("log_base"),
            layer=given.get("layer"),
            genes=genes,
            labels_in_header=True,
        )
        refuse_wrong_scale(expression, options)
    annotations = expression.obs
    with about(given.get("samples", path)):
        if annotations.columns.empty:
            raise InputError(
                "Nothing tells the cell type of each sample. Give a sheet with --reference-samples."
            )
        labels = text_labels(pick_column(annotations, options.cell_type, "--cell-type", "cell.?types?|class"))
    mixtures = [label for label in labels.dropna().unique() if _MIXTURES.fullmatch(label)]
    if mixtures:
        cause = f"{path}: Left {listing(mixtures)} out of the reference, as it is not one cell type."
        warnings.warn(DataWarning(cause), stacklevel=1)
    return LabelledFile(name, expression, annotations, labels.mask(labels.isin(mixtures)), "array" in given)


def basis_of(references: list[LabelledFile], options: Namespace) -> Basis:
    """The basis of all the references together. Each file is a study, or holds several."""
    if options.paired_bulk and (len(references) > 1 or not options.donor):
        raise InputError("--paired-bulk needs one --reference, and its column of donors as --donor.")
    labels = pd.concat([reference.labels for reference in references], ignore_index=True)
    labels = labels.mask(labels.isin(skipped(options, labels.dropna().unique())))
    studies = [_studies(reference, options.study) for reference in references]
    arrays = [own for own, reference in zip(studies, references, strict=True) if reference.is_array]
    donors = None
    if options.donor:
        donors = np.concatenate([text_labels(_column(each, options.donor, "--donor")) for each in references])
    is_single = len(references) == 1
    basis = learn_basis(
        references[0].expression if is_single else _in_one_table(references, options.check_scale),
        labels.to_numpy(),
        donors=donors,
        studies=np.concatenate(studies),
        arrays={study for own in arrays for study in own[own.notna()]},
        parents={member: name for name, members in options.lineage.items() for member in members} or None,
        compartments=options.compartments,
        check_scale=options.check_scale and is_single,  # several were each judged as they were read
    )
    sources = [f"Learned from {reference.name}." for reference in references]
    if options.paired_bulk:
        with about(options.paired_bulk):
            pairs = read_anndata(options.paired_bulk)
            cells = references[0].expression
            basis = correct_platform(basis, pairs, cells, donors, check_scale=options.check_scale)
        sources.append(f"Corrected by the paired bulk samples of {options.paired_bulk.name}.")
    return replace(basis, sources=tuple(sources))


def _studies(reference: LabelledFile, column: str | None) -> pd.Series:
    if column is None:
        return pd.Series(reference.name, reference.labels.index)
    return reference.name + ": " + text_labels(_column(reference, column, "--study"))


def _column(reference: LabelledFile, name: str, flag: str) -> pd.Series:
    with about(Path(reference.name)):
        return pick_column(reference.annotations, name, flag)


def _in_one_table(references: list[LabelledFile], check_scale: bool) -> pd.DataFrame:
    """All their rows, under the first name that each gene has. A gene that a file lacks is NaN there."""
    matrices = [Expression(reference.expression, check_scale=check_scale) for reference in references]
    genes, places = pd.Index([], dtype=object), []
    for matrix in matrices:
        own = as_names(range(matrix.shape[1])) if matrix.genes is None else matrix.genes
        place = match_genes(own, genes) if len(genes) else np.full(len(own), -1)
        is_new = place < 0
        place[is_new] = len(genes) + np.arange(is_new.sum())
        genes = genes.append(own[is_new])
        places.append(place)
    edges = np.cumsum([0, *(matrix.shape[0] for matrix in matrices)])
    if edges[-1] * len(genes) > _MOST_JOINED_VALUES:
        raise InputError(
            f"Together the references have {edges[-1]:,} rows of {len(genes):,} genes, too many to join in "
            "memory. Put them into one h5ad, which is read in blocks, and name its column of studies with "
            "--study."
        )
    values = np.full((edges[-1], len(genes)), np.nan)
    for matrix, place, start in zip(matrices, places, edges[:-1], strict=True):
        values[start : start + matrix.shape[0], place] = matrix.dense()
    return pd.DataFrame(values, columns=genes, copy=False)
