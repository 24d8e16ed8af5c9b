"""``skdeconv run``: from a user's files to an analysis."""

from argparse import Namespace

from anndata import AnnData

from skdeconv.cli import _record
from skdeconv.cli._analysis import compare, estimate, express
from skdeconv.cli._bulk import read_bulk
from skdeconv.cli._comparison import read_design
from skdeconv.cli._console import collected_warnings, step
from skdeconv.cli._folder import check_folder
from skdeconv.cli._measured import bundled_basis_for, merge_for, read_measured
from skdeconv.cli._output import save
from skdeconv.cli._parser import flag_of
from skdeconv.cli._source import choose_basis, prepare_deconvolver
from skdeconv.exceptions import InputError
from skdeconv.report import Analysis, Design

_COMPARING = ("samples", "group", "design")
# Options that do nothing alone, and the options of which they need one.
_NEEDS = {
    ("control", "case", "keep", "covariates", "subjects", "gene_sets", "no_basis"): _COMPARING,
    ("term",): ("design",),
    ("merge",): (*_COMPARING, "calibrate", "type_expression"),
    ("cell_type", "donor", "study", "lineage", "compartments", "paired_bulk"): ("references",),
    ("skip_types",): ("references", "signature", "fractions", "calibrate"),
    ("signature_log_base",): ("signature",),
}
_ESTIMATING = (
    "signature",
    "references",
    "share",
    "rna_per_cell",
    "calibrate",
    "unexplained_share",
    "keep_unexplained",
)


def main(options: Namespace) -> None:
    _refuse_idle_options(options)
    check_folder(options, _files_to_write(options))
    with collected_warnings(options) as messages:
        with step("Reading"):
            bulk = read_bulk(options)
            design = read_design(options, bulk) if _compares(options) else None
        if options.fractions:
            analysis = _from_measurements(options, bulk, design)
        else:
            analysis = estimate(bulk, *prepare_deconvolver(options, bulk), options.seed)
        analysis.title = options.bulk.name
        if design is not None:
            compare(analysis, design, bulk, use_basis=not options.no_basis)
        if options.type_expression:
            express(analysis, bulk, analysis.merge or options.merge, options.check_scale)
        save(analysis, bulk, messages, options)


def _compares(options: Namespace) -> bool:
    return any(getattr(options, name) for name in _COMPARING)


def _from_measurements(options: Namespace, bulk: AnnData, design: Design | None) -> Analysis:
    """The measured fractions, and the basis that stage two can use with them, if there is one."""
    measured = read_measured(options, bulk.obs_names)
    analysis = Analysis(measured, options.fractions.name, bulk.n_vars, options.seed)
    for_genes = design is not None and not options.no_basis and options.method != "cssam"
    if not for_genes and not options.type_expression:
        if options.basis:
            raise InputError("Beside --fractions, --basis only serves the default gene test. Leave it out.")
        return analysis
    if options.basis:
        analysis.basis, _ = choose_basis(options, bulk)
    else:
        analysis.basis = bundled_basis_for(measured, bulk, options)
    if analysis.basis is not None:
        analysis.merge = merge_for(measured, analysis.basis, options.merge)
        if design is not None and for_genes:
            design.de.set_params(merge=analysis.merge)
    return analysis


def _files_to_write(options: Namespace) -> list[str]:
    names = [*_record.FRACTION_FILES]
    if not options.fractions:
        names += _record.BASIS_FILES
    if _compares(options):
        names += _record.COMPARISON_FILES
        if options.method == "bayes":
            names += _record.VERDICT_FILES
    if options.gene_sets:
        names += _record.ENRICHMENT_FILES
    return names


def _refuse_idle_options(options: Namespace) -> None:
    """An option that would be ignored means that the run would not do what the user expects."""

    def given(names: tuple[str, ...]) -> list[str]:
        return [flag_of(name) for name in names if getattr(options, name)]

    for names, needed in _NEEDS.items():
        if given(names) and not given(needed):
            raise InputError(f"{given(names)[0]} needs {' or '.join(map(flag_of, needed))}.")
    if options.fractions and given(_ESTIMATING):
        raise InputError(
            f"{given(_ESTIMATING)[0]} is for estimating fractions, but those of --fractions are used as they "
            "are. Leave one of the two out."
        )
    if options.design and given(("group",)):
        raise InputError("--design names the columns to compare. Leave out --group.")
    of_cells = given(("rna_per_cell", "calibrate"))
    if of_cells and options.share == "rna":
        raise InputError(f"{of_cells[0]} gives shares of the cells. Leave it out, or leave out --share rna.")
