"""Where a run's fractions come from: the basis that the options name, and the deconvolver made of it."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from anndata import AnnData

from skdeconv._expression import Expression, match_genes
from skdeconv.basis import Basis, as_basis, checked_rna_per_cell, is_basis_file, load_basis, read_basis
from skdeconv.cli._console import step
from skdeconv.cli._measured import read_calibration, spellings
from skdeconv.cli._record import recorded_files, was_edited
from skdeconv.cli._references import basis_of, read_references
from skdeconv.cli._sheets import skipped
from skdeconv.cli._wording import about
from skdeconv.deconvolution import QPDeconvolver
from skdeconv.exceptions import BasisFileError, FileFormatError, GeneError, InputError, Remedy
from skdeconv.io import existing, read_samples, read_signature, shows_markers

_OTHER_NAMES = (
    Remedy("If the rows are probes or transcripts, name their genes with {}.", "--probes"),
    Remedy("If the file was read the wrong way round, say where its genes are with {}.", "--genes-in"),
)


def choose_basis(options: Namespace, bulk: AnnData) -> tuple[Basis, str]:
    """The basis, and where it comes from, in words."""
    path = options.signature or options.basis
    if options.references:
        with step("Learning a basis from the reference"):
            references = read_references(options, bulk.var_names)
            files = ", ".join(reference.name for reference in references)
            return basis_of(references, options), f"a basis learned from {files}"
    if not isinstance(path, Path):
        basis = load_basis(path or "blood")
        return basis, f"the bundled basis of {basis.description}"
    saved = _saved_basis(path)
    if saved is not None:
        if options.signature and (options.skip_types or options.signature_log_base):
            raise InputError(f"{saved} is a basis file, whose types and scale are fixed. Pass it as --basis.")
        with about(saved):
            return read_basis(saved), f"the basis {saved.name}"
    if options.basis:
        raise BasisFileError(
            f"{path} is not a basis file, or it is cut short. Pass sorted samples or single cells as "
            "--reference, and a table of genes and cell types as --signature."
        )
    with about(path, {"log_base": "--signature-log-base"}):
        table = read_signature(path, log_base=options.signature_log_base)
        Expression(table.T, check_scale=options.check_scale)  # before any column goes, and in a file's words
        table = table.drop(columns=skipped(options, table.columns))
        return as_basis(table, check_scale=False), f"the signature matrix {path.name}"


def _saved_basis(path: Path) -> Path | None:
    """The basis file that ``path`` is, or whose markers it shows. None for any other file."""
    if not shows_markers(existing(path)):
        return path if is_basis_file(path) else None
    whole, checksums = path.with_name("basis.h5ad"), recorded_files(path.parent)
    for file in (path, whole):
        if file.name not in checksums or not file.exists() or was_edited(file, checksums[file.name]):
            return None
    return whole


def with_rna_per_cell(basis: Basis, path: Path) -> Basis:
    """The basis with the RNA per cell of a table of types and numbers, so that it gives shares of cells."""
    with about(path):
        numbers = read_samples(path, samples=basis.types).select_dtypes("number")
        if numbers.shape[1] != 1:
            raise FileFormatError(
                "The table needs a column of cell types and one column of numbers, each under a header. "
                f"It has {numbers.shape[1]} columns of numbers."
            )
        return replace(
            basis, rna_per_cell=checked_rna_per_cell(numbers.iloc[:, 0], basis.types), share="cell"
        )


def prepare_deconvolver(options: Namespace, bulk: AnnData) -> tuple[QPDeconvolver, str]:
    """A deconvolver that is ready for the bulk samples, and its origin in words."""
    measured = read_calibration(options, bulk.obs_names) if options.calibrate else None
    basis, origin = choose_basis(options, bulk)
    if options.rna_per_cell:
        basis = with_rna_per_cell(basis, options.rna_per_cell)
        origin += f", with the RNA per cell of {options.rna_per_cell.name}"
    deconvolver = QPDeconvolver(
        basis,
        share=options.share,
        unexplained=options.unexplained_share,
        on_unexplained="warn" if options.keep_unexplained else "nan",
        check_scale=options.check_scale,
    )
    try:
        deconvolver.fit(bulk)
    except GeneError as error:
        if match_genes(basis.markers, bulk.var_names).max() >= 0:
            raise
        raise GeneError(error.cause, *error.remedies, *_OTHER_NAMES) from error
    if measured is None:
        return deconvolver, origin
    spelled = spellings(measured.columns.difference(list(options.merge)), basis)
    # A type that is not estimated keeps the user's name, which the error will ask them to skip.
    measured = measured.rename(
        columns={name: own for name, own in spelled.items() if own not in basis.uncounted}
    )
    with step(f"Calibrating to {len(measured):,} measured samples"):
        try:
            calibrated = deconvolver.calibrate(bulk, measured, merge=options.merge)
        except InputError as error:
            skip = Remedy("{} leaves measured columns out.", "--skip-types")
            raise InputError(f"{options.calibrate}: {error.cause}", *error.remedies, skip) from error
    return calibrated, f"{origin}, calibrated to {len(measured):,} samples of {options.calibrate.name}"
