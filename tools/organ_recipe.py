"""The one recipe for the bases of organs, whose ingredients are in ``organs.toml``."""

import tomllib
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from pooling import per_million, stacked, study_means
from public_data import Data

from skdeconv._expression import match_genes
from skdeconv.basis import Basis, learn_basis

TABLE = tomllib.loads(Path(__file__).with_name("organs.toml").read_text(encoding="utf-8"))
BASES, STUDIES = TABLE["bases"], TABLE["studies"]
PARENTS = {child: lineage for lineage, children in TABLE["tree"].items() for child in children}

# Their share of the reads depends on how cells were prepared, and most studies lack them.
_TECHNICAL = r"MT-.*|MTRNR2L\d+|RN45S|MALAT1|GM42418"
_OWN_GENES, _OWN_FOLD = 20, 3  # a type's ambient RNA is traced by so many genes, so much higher in it
_N_MARKERS = 120  # twice the default, so that a panel of 2,000 genes holds some of each type
_SILENT = 2  # per million
_LENGTH_SPREAD = 2  # on the scale of the other directions, this leaves the power of the length to the sample


def build(data: Data, name: str, leave_out: Collection[str] = ()) -> Basis:
    """A basis of the table. It lacks any type that only the studies to ``leave_out`` have."""
    organ = BASES[name]
    labels = [*organ["types"], *organ.get("compartments", [])]
    used = [study for study in organ["studies"] if study not in leave_out]
    means = {study: at_level(cleaned_means(data, study), labels) for study in used}
    labels = [label for label in labels if any(label in each.index for each in means.values())]
    reference = stacked(means, labels, least_studies=min(2, len(used)))
    basis = learn_basis(
        **reference | {"X": with_silent_genes(reference["X"])},
        parents={node: PARENTS[node] for label in labels for node in lineages(label)[:-1]},
        compartments=[label for label in labels if label not in organ["types"]],
        foreign=organ.get("foreign", []),
        n_markers=_N_MARKERS,
    )
    main = tuple(kind for kind in basis.types if is_parenchyma(kind, name))
    return replace(
        basis,
        directions=basis.directions.assign(length=log_lengths(data, basis)),
        parenchyma={main: organ["least"]} if main else {},
        name=name,
        description=organ["description"],
        sources=credits(used),
    )


def is_parenchyma(kind: str, name: str) -> bool:
    return not set(lineages(kind)).isdisjoint(BASES[name].get("parenchyma", []))


def lineages(node: str) -> list[str]:
    """A node of the tree, and those above it."""
    return [node, *lineages(PARENTS[node])] if node in PARENTS else [node]


@cache
def published_means(data: Data, study: str) -> pd.DataFrame:
    """Types x genes, per million."""
    about = STUDIES[study]
    folders = np.atleast_1d(about["folder"])
    parts = [
        study_means(data, folder, about["types"], about.get("column", "cell_type")) for folder in folders
    ]
    means = pd.concat(parts)
    if unmatched := set(about["types"]) - set(means.index):
        raise ValueError(f"No label of {study} matches the patterns of {sorted(unmatched)}.")
    return per_million(means.loc[:, ~means.columns.str.fullmatch(_TECHNICAL, case=False)])


@cache
def cleaned_means(data: Data, study: str) -> pd.DataFrame:
    """A study's profiles less their ambient RNA.

    Broken cells leak their RNA into all others. How much one type holds of another's is told by the highest
    of that other's own genes: by their lower quartile, since a few may truly be shared.
    """
    means = published_means(data, study)
    ambient = pd.DataFrame(0.0, means.index, means.index)
    for source, profile in means.iterrows():
        others = means.drop(index=source)
        own = profile[profile > _OWN_FOLD * others.max()].nlargest(_OWN_GENES)
        ambient[source] = (others[own.index] / own).quantile(0.25, axis=1)
    return per_million((means - ambient.fillna(0) @ means).clip(lower=0))


def at_level(means: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """The mean of the types under each label. Other types are left out."""
    return means.groupby(lambda kind: next((node for node in lineages(kind) if node in labels), None)).mean()


def with_silent_genes(X: pd.DataFrame) -> pd.DataFrame:
    """Studies drop the genes that they never saw. Keep those, since they give other organs away."""
    return X.fillna(dict.fromkeys(X.columns[X.max() < _SILENT], 0.0))


def log_lengths(data: Data, basis: Basis) -> pd.Series:
    """The platform direction along which read counts differ from TPM. Studies of UMIs cannot teach it."""
    logs = np.log(data.table(f"genes/{basis.species}.tsv.gz").groupby("symbol")["length"].max())
    genes = basis.directions.index
    at = match_genes(genes, logs.index)
    found = pd.Series(logs.to_numpy()[at], genes).where(at >= 0)
    return _LENGTH_SPREAD * (found - found.median()).fillna(0)


def credits(studies: list[str]) -> tuple[str, ...]:
    """Whose data a basis is computed from, and a notice for each licence."""
    names = "; ".join(dict.fromkeys(STUDIES[study]["credit"] for study in studies))
    notices = [
        f"Model-labelled from the publishers' labels, and computed from the public data of: {names}. The "
        "profiles are cleaned of ambient RNA and pooled, and so changed. Gene lengths are from Ensembl."
    ]
    for licence, terms in TABLE["licences"].items():
        under = dict.fromkeys(STUDIES[s]["credit"] for s in studies if STUDIES[s].get("licence") == licence)
        if under:
            notices.append(f"The data of {' and of '.join(under)} is {terms}.")
    if len(notices) == 1:
        notices.append("It is under skdeconv's own licence (https://opensource.org/license/bsd-3-clause).")
    return tuple(notices)
