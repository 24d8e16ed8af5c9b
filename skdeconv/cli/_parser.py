"""The commands and their options."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from skdeconv import __version__

READING = (
    "log_base",
    "log_offset",
    "genes_in",
    "gene_column",
    "columns",
    "sheet",
    "layer",
    "decimal",
    "encoding",
)


def make_parser() -> argparse.ArgumentParser:
    """The parser of all commands. Each is run by the ``main`` of the module that is named after it."""
    parser = argparse.ArgumentParser(
        prog="skdeconv", description="Which cells are in each bulk sample, and in which cells a gene changed."
    )
    parser.add_argument("--version", action="version", version=f"skdeconv {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    _add_run(command("run", "estimate cell fractions and, given groups, find each cell type's changed genes"))
    _add_learn_basis(command("learn-basis", "learn a basis from sorted samples or single cells, and save it"))
    _add_traceback(command("list-bases", "list the bundled bases, and how far each type can be trusted"))
    _add_rank_modules(command("rank-modules", "rank gene modules by how well they mark their type (MDI)"))
    _add_results(command("demo", "analyse a simulated blood cohort, and compare the results with the truth"))
    return parser


def flag_of(name: str) -> str:
    """The flag that sets an attribute of the options."""
    return "--reference" if name == "references" else f"--{name.replace('_', '-')}"


def input_paths(options: argparse.Namespace) -> list[Path]:
    """Every file that the options name."""
    given = [value for name, value in vars(options).items() if name != "out"]
    given += [value for reference in getattr(options, "references", []) for value in reference.values()]
    return [value for value in [*given, *getattr(options, "gene_sets", [])] if isinstance(value, Path)]


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s bulk [options]"
    about = (
        "expression: text, xlsx, GCT, series matrix, h5ad, zarr, rds, RData, Parquet, or a folder of files"
    )
    parser.add_argument("bulk", type=Path, help=about)
    _add_reading(parser)
    _add_fractions(parser)
    _add_comparison(parser)
    _add_results(parser)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the bulk file").add_argument
    add("--log-base", type=_log_base, metavar="BASE", help="2, 10 or e, if the values are logs")
    add("--log-offset", type=float, metavar="N", help="what was added before the log (default: found)")
    add("--genes-in", choices=["rows", "columns"], help="where the genes are, if their names do not tell")
    add("--gene-column", metavar="NAME", help="the column that names the genes")
    add("--columns", nargs="+", metavar="NAME", help="the only columns to read values from")
    add("--sheet", metavar="NAME", help="the sheet of a workbook, or the object of an RData file")
    add("--layer", metavar="NAME", help="the layer of an h5ad or zarr file")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if numbers are ambiguous")
    add("--encoding", metavar="NAME", help="the encoding of a text file, if it is unusual")
    add("--clip-negative", action="store_true", help="read background-subtracted values below 0 as 0")
    add("--probes", type=Path, metavar="FILE", help="a table of probes or other ids, and their genes")


def _add_fractions(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("cell fractions (by default from the bundled basis of human blood)")
    source, add = group.add_mutually_exclusive_group(), group.add_argument
    about = "a name from list-bases, or a file from learn-basis or an earlier run"
    source.add_argument("--basis", type=_name_or_file, metavar="NAME_OR_FILE", help=about)
    source.add_argument("--signature", type=Path, metavar="FILE", help="genes x types, as for CIBERSORT")
    add("--signature-log-base", type=_log_base, metavar="BASE", help="if the signature holds logs")
    add("--fractions", type=Path, metavar="FILE", help="measured fractions, used as they are")
    about = "what the fractions are shares of (default: as the basis says)"
    add("--share", choices=["cell", "rna"], help=about)
    _add_rna_per_cell(add)
    add("--calibrate", type=Path, metavar="FILE", help="measured fractions that teach the RNA per cell")
    add("--unexplained-share", action="store_true", help="add a column for what comes from none of the types")
    add("--keep-unexplained", action="store_true", help="give fractions even where the basis does not fit")
    about = "write each sample's expression in each common type, for the genes that the type mostly gives"
    add("--type-expression", action="store_true", help=about)
    group = parser.add_argument_group("learning a basis from --reference")
    _add_references(source, group)
    _add_learning(group)


def _add_comparison(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("comparing groups").add_argument
    add("--samples", type=Path, metavar="FILE", help="a sample sheet or CLS file")
    add("--group", metavar="COLUMN", help="the column of groups, in the sheet or else in the bulk file")
    about = "whether that column holds groups or a quantity such as severity (default: its values tell)"
    add("--outcome", choices=["auto", "groups", "continuous"], default="auto", help=about)
    add("--design", metavar="FORMULA", help="in place of --group, a formula such as '~ sex + time * arm'")
    add(
        "--term", metavar="TERM", help="the term of the formula to test, such as time:arm (default: the last)"
    )
    about = (
        "the group that changes are measured from; with --design, repeat it as COLUMN=GROUP for each factor"
    )
    add("--control", action="append", metavar="GROUP", help=about)
    add("--case", nargs="+", metavar="GROUP", help="the groups to compare with it (default: all others)")
    about = "compare only the samples with these values, as in --keep day 0 7; repeatable"
    add("--keep", nargs="+", action=_Members, default={}, metavar=("COLUMN", "VALUE"), help=about)
    add("--covariates", nargs="+", default=[], metavar="COLUMN", help="columns such as age, sex and batch")
    add("--subjects", metavar="COLUMN", help="the column of people, if samples are paired or repeated")
    _add_members(add, "--merge", "types to compare as one, as in --merge T 'CD4 T' 'CD8 T'")
    add("--no-basis", action="store_true", help="test genes without a basis's profiles")
    add("--independent", action="store_true", help="do not pair samples by a column such as 'patient'")
    add("--gene-sets", type=Path, nargs="+", default=[], metavar="FILE", help="GMT files, for enrichment")
    add("--method", choices=["bayes", "cssam"], default="bayes", help="the test (default: %(default)s)")
    about = "greater or less looks only for genes that go up, or down"
    add("--alternative", choices=["two-sided", "greater", "less"], default="two-sided", help=about)
    about = "the false discovery rate at which genes are called (default: %(default)s)"
    add("--fdr", type=_bounded(float, 1e-12, 1), default=0.1, metavar="RATE", help=about)
    add("--permutations", type=_bounded(int, 1, 10**6), default=1000, metavar="N", help="csSAM's (1000)")


def _add_learn_basis(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the reference")
    _add_references(group, group, required=True)
    _add_learning(group)
    _add_rna_per_cell(group.add_argument)
    _add_output(parser, "basis.h5ad", "FILE", "replace an earlier basis there")


def _add_rank_modules(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("modules", type=Path, help="a GMT file, long table or folder of one-column files")
    group = parser.add_argument_group("sorted samples")
    _add_references(group, group, required=True)
    add = parser.add_argument_group("ranking").add_argument
    add("--targets", type=Path, metavar="FILE", help="each module's cell type (default: what it marks best)")
    add("--target-column", metavar="COLUMN", help="the column of cell types in that table")
    _add_members(add, "--states", "labels that count as one type, as in --states T 'CD4 T' 'CD8 T'")
    add("--method", choices=["mean", "geometric"], default="mean", help="default: %(default)s")
    add("--min-genes", type=_bounded(int, 1, 10**6), metavar="N", help="genes that a module needs")
    _add_results(parser)


def _add_learning(group: Any) -> None:
    add = group.add_argument
    about = "the reference named before it is from microarrays"
    add("--reference-array", const="array", nargs=0, help=about, **_of_a_reference())
    add("--donor", metavar="COLUMN", help="the column of the reference's donors")
    add("--study", metavar="COLUMN", help="the column of studies, if one file holds several")
    add("--skip-types", nargs="+", default=[], metavar="TYPE", help="types to leave out of your file")
    _add_members(add, "--lineage", "a lineage and its types, as in --lineage B 'Naive B' 'Memory B'")
    about = "types to fit but not to count as cells"
    add("--compartments", nargs="+", default=[], metavar="TYPE", help=about)
    about = "bulk samples of some of the reference's donors, to correct the basis for their platform"
    add("--paired-bulk", type=Path, metavar="FILE", help=about)


def _add_rna_per_cell(add: Any) -> None:
    add("--rna-per-cell", type=Path, metavar="FILE", help="a table of types and the RNA in one cell of each")


def _add_members(add: Any, flag: str, about: str) -> None:
    add(flag, nargs="+", action=_Members, default={}, metavar=("TYPE", "MEMBER"), help=f"{about}; repeatable")


def _add_references(source: Any, group: Any, required: bool = False) -> None:
    shared = _of_a_reference()
    files: dict[str, Any] = {"type": Path, "metavar": "FILE", **shared}
    about = "sorted samples or single cells, also as 10x files; repeat for several studies"
    source.add_argument("--reference", const="expression", required=required, help=about, **files)
    add = group.add_argument
    add("--reference-samples", const="samples", help="the sheet of the reference named before it", **files)
    about = "the log base of the reference named before it"
    add("--reference-log-base", const="log_base", type=_log_base, metavar="BASE", help=about, **shared)
    about = "the layer, or raw, of the h5ad or zarr reference named before it"
    add("--reference-layer", const="layer", metavar="NAME", help=about, **shared)
    add("--cell-type", metavar="COLUMN", help="the column of cell types in the references' sheets")


def _of_a_reference() -> dict[str, Any]:
    """The settings of an option that describes one reference. Its ``const`` is its key in that one's dict."""
    return {"action": _PerReference, "dest": "references", "default": []}


def _add_results(parser: argparse.ArgumentParser) -> None:
    add = _add_output(parser, "results", "FOLDER", "replace earlier results in that folder").add_argument
    add("--seed", type=_bounded(int, 0, 2**32 - 1), default=0, metavar="N", help="default: %(default)s")


def _add_output(parser: argparse.ArgumentParser, default: str, kind: str, overwriting: str) -> Any:
    group = parser.add_argument_group("output and running")
    add = group.add_argument
    add("--out", type=Path, default=Path(default), metavar=kind, help="default: %(default)s")
    add("--overwrite", action="store_true", help=overwriting)
    add("--no-check-scale", dest="check_scale", action="store_false", help="accept values that look logged")
    _add_traceback(group)
    return group


def _add_traceback(group: Any) -> None:
    group.add_argument("--traceback", action="store_true", help="show where an error came from")


class _PerReference(argparse.Action):
    """Gathers a reference and the options that follow it into one dict of a list."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: Any = None) -> None:
        references = [dict(reference) for reference in namespace.references]
        if not references or self.const in references[-1]:
            references.append({})
        references[-1][self.const] = value
        namespace.references = references


class _Members(argparse.Action):
    """Gathers each type and the members that follow it into a dict."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: Any = None) -> None:
        name, *members = value
        if not members:
            example = "a column and its values, as in --keep day 0 7"
            if self.dest != "keep":
                example = f"a type and then its members, as in {flag} T 'CD4 T' 'CD8 T'"
            parser.error(f"{flag} needs {example}")
        types = getattr(namespace, self.dest)
        twice = set(members) & {member for others in types.values() for member in others}
        if twice and self.dest not in ("states", "keep"):
            parser.error(f"{flag} puts {min(twice)!r} into two types, and its cells would count twice")
        setattr(namespace, self.dest, types | {name: [*types.get(name, []), *members]})


def _bounded(kind: type, least: float, most: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        value = kind(text)
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"{text} is not between {least:g} and {most:g}")
        return value

    return number


def _name_or_file(text: str) -> str | Path:
    return text if text.isidentifier() and not Path(text).is_file() else Path(text)


def _log_base(text: str) -> float:
    if text not in ("2", "10", "e"):
        raise argparse.ArgumentTypeError(f"{text!r} is not 2, 10 or e")
    return math.e if text == "e" else int(text)
