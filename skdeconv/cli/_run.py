"""``skdeconv run``: from a user's files to an analysis."""

from argparse import Namespace
from typing import Any

import pandas as pd
from anndata import AnnData

from skdeconv._expression import Expression
from skdeconv.cli import _output
from skdeconv.cli._analysis import analyse
from skdeconv.cli._comparison import read_design
from skdeconv.cli._console import collected_warnings, step
from skdeconv.cli._folder import check_folder
from skdeconv.cli._inputs import read_bulk, read_measured, skipped
from skdeconv.cli._references import basis_of, read_references
from skdeconv.cli._wording import about
from skdeconv.deconvolution import QPDeconvolver
from skdeconv.exceptions import InputError
from skdeconv.io import read_signature

_NEED_GROUPS = ("control", "case", "covariates", "subjects", "merge", "gene_sets")
_NEED_A_REFERENCE = ("cell_type", "donor")


def main(options: Namespace) -> None:
    _refuse_idle_options(options)
    check_folder(options, _files_to_write(options))
    with collected_warnings(options) as messages:
        with step("Reading"):
            bulk = read_bulk(options)
            design = read_design(options, bulk) if options.samples or options.group else None
        source, origin = _source(options, bulk)
        analysis = analyse(bulk, source, origin, design, options.seed)
        analysis.title = options.bulk.name
        _output.save(analysis, bulk, messages, options)


def _files_to_write(options: Namespace) -> list[str]:
    names = [*_output.FRACTION_FILES]
    if not options.fractions:
        names += _output.BASIS_FILES
    if options.samples or options.group:
        names += _output.COMPARISON_FILES
    if options.gene_sets:
        names += _output.ENRICHMENT_FILES
    return names


def _refuse_idle_options(options: Namespace) -> None:
    own_types = options.references or options.signature or options.fractions
    for names, given, remedy in [
        (_NEED_GROUPS, options.samples or options.group, "groups to compare. Give --samples or --group"),
        (_NEED_A_REFERENCE, options.references, "a reference. Give --reference"),
        (["skip_types"], own_types, "types of your own. Give --reference, --signature or --fractions"),
        (["signature_log_base"], options.signature, "a signature. Give --signature"),
    ]:
        idle = [name for name in names if getattr(options, name)]
        if idle and not given:
            raise InputError(f"--{idle[0].replace('_', '-')} needs {remedy}.")


def _source(options: Namespace, bulk: AnnData) -> tuple[Any, str]:
    """Measured fractions or a fitted deconvolver, and where it comes from, in words."""
    if options.fractions:
        return read_measured(options, bulk.obs_names), options.fractions.name
    deconvolver = QPDeconvolver(basis="blood", check_scale=options.check_scale)
    origin = "the bundled basis of human blood"
    if options.signature:
        origin = f"the signature matrix {options.signature.name}"
        deconvolver.set_params(basis=_read_signature(options))
    elif options.references:
        with step("Learning a basis from the reference"):
            references = read_references(options)
            deconvolver.set_params(basis=basis_of(references, bulk, options))
        files = ", ".join(reference.name for reference in references)
        origin = f"a basis selected from {files} by specificity and a multinomial elastic net [Shannon]"
    return deconvolver.fit(bulk), origin


def _read_signature(options: Namespace) -> pd.DataFrame:
    with about(options.signature, {"log_base": "--signature-log-base"}):
        table = read_signature(options.signature, log_base=options.signature_log_base)
        Expression(table.T, check_scale=options.check_scale)
    return table.drop(columns=skipped(options, table.columns))
