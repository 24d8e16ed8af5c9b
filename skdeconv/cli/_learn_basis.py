"""``skdeconv learn-basis``: from sorted samples or single cells to a basis file."""

import os
import shlex
from argparse import Namespace
from collections.abc import Iterable

from skdeconv.basis import Basis, is_basis_file
from skdeconv.cli._console import collected_warnings, step
from skdeconv.cli._folder import check_writable
from skdeconv.cli._references import basis_of, read_references
from skdeconv.cli._source import with_rna_per_cell
from skdeconv.exceptions import InputError


def main(options: Namespace) -> None:
    _check_target(options)
    with collected_warnings(options):
        with step("Reading"):
            references = read_references(options)
        with step("Learning the basis"):
            basis = basis_of(references, options)
        if options.rna_per_cell:
            basis = with_rna_per_cell(basis, options.rna_per_cell)
        options.out.parent.mkdir(parents=True, exist_ok=True)
        basis.write(options.out)
        _print_summary(basis)
        print(f"Use it with: skdeconv run BULK --basis {shlex.quote(str(options.out))}")


def _check_target(options: Namespace) -> None:
    out = options.out
    check_writable(out.parent)
    if not os.path.lexists(out):
        return
    if not is_basis_file(out):
        raise InputError(f"{out} exists and is not a basis file. Choose another --out.")
    if not options.overwrite:
        raise InputError(f"{out} is an earlier basis. Choose another --out, or pass --overwrite.")


def _print_summary(basis: Basis) -> None:
    markers = f"{len(basis.markers):,} markers"
    print(f"\n- {len(basis.types)} types, told apart by {markers}: {_commas(basis.types)}.")
    for lineage in dict.fromkeys(basis.parents.values()):
        print(f"- The lineage {lineage} holds {_commas(basis.members(lineage))}.")
    if len(basis.compartments):
        print(f"- Fitted, but not counted as cells: {_commas(basis.compartments)}.")
    if basis.share == "cell":
        print("- It gives shares of the cells.\n")
    elif basis.rna_per_cell is None:
        print("- It gives shares of the RNA.\n")
    else:
        print("- It gives shares of the RNA or, with --share cell, of the cells, by their UMI counts.\n")


def _commas(names: Iterable[object]) -> str:
    return ", ".join(map(str, names))
