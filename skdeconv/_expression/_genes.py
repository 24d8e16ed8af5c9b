"""Match genes across spellings, kinds of id and species."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from skdeconv._expression._ids import (
    ALIAS,
    ENOUGH_NAMES,
    SYMBOL,
    UNKNOWN,
    Identity,
    Species,
    are_entrez_ids,
    identify,
    is_entrez_id,
    split_fields,
    too_many_aliases,
)
from skdeconv._expression._names import as_names
from skdeconv._expression._species import likeliest_species

_KNOWN_IN_HUMAN = 0.55  # share of the names; a table of every Ensembl gene by symbol has 0.6
_KNOWN_IN_ANY = 0.25  # the same, below which a list is of no species that has a table
_VERSIONED_ENSEMBL = re.compile(r"^(ENS[A-Z]*\d{11})\.\d+$")


def match_genes(wanted: Any, available: Any, *, synonyms: bool = False, aliases: bool = True) -> np.ndarray:
    """The position of each wanted gene among the available ones, or -1.

    Exact names go first. The rest match whatever their letter case or Ensembl version, provided that this
    leaves one candidate: the fly genes ``Dl`` and ``dl`` are never taken for each other. What is still left
    matches as a human, mouse or rat gene, by symbol, Ensembl id, Entrez id, or an alias that is clearly its
    own. Where a gene is there under several names, the surest is taken, whatever their order. Between two of
    those species, a gene matches its closest ortholog, and not another gene that is spelled like it.

    Parameters
    ----------
    wanted : list of names
    available : list of unique names
    synonyms : bool, default=False
        Whether several wanted names of one gene all get its position, as the pooled members of gene sets
        should. By default only one of them does, so that no column is read as two genes.
    aliases : bool, default=True
        Whether former symbols and aliases match. They never do if either list is of a fourth species.

    Returns
    -------
    ndarray of shape (n_wanted,)

    Examples
    --------
    >>> match_genes(["MS4A1", "JCHAIN", "CD4", "CD19"], ["IGJ", "ENSG00000156738.17", "920"]).tolist()
    [1, 0, 2, -1]
    >>> match_genes(["TP53", "LYZ"], ["Lyz2", "Trp53"]).tolist()
    [1, 0]
    """
    codes, wanted = pd.factorize(as_names(wanted))
    available = as_names(available)
    positions = available.get_indexer(wanted)
    if (positions < 0).any() and _numbered_differently(wanted, available, positions):
        return np.full(len(codes), -1)
    if _could_match_more(positions, len(available), synonyms):
        lists = _gene_list(tuple(wanted.tolist())), _gene_list(tuple(available.tolist()))
        for match in (_match_spellings, partial(_match_ids, aliases)):
            if _could_match_more(positions, len(available), synonyms):
                free = np.full(len(available), True)
                free[positions[positions >= 0]] = synonyms
                positions = np.where(positions < 0, match(*lists, positions < 0, free, synonyms), positions)
    return positions[codes]


def current_symbols(names: Any) -> pd.Index:
    """Each name's current symbol in its own species, or the name unchanged.

    Distinct names stay distinct: of several names of one gene, only the surest is replaced. The names
    of species other than human, mouse and rat all stay as they are.

    Parameters
    ----------
    names : list of names

    Returns
    -------
    Index of shape (n_names,)

    Examples
    --------
    >>> current_symbols(["IGJ", "ENSG00000156738.17", "920", "my gene"]).tolist()
    ['JCHAIN', 'MS4A1', 'CD4', 'my gene']
    """
    codes, distinct = pd.factorize(as_names(names))
    listed = _gene_list(tuple(distinct.tolist()))
    current = listed.names.copy()
    if not listed.is_foreign:
        surest = listed.surest(listed.kinds != UNKNOWN, listed.genes)
        current[surest.to_numpy()] = surest.index
    return pd.Index(current[codes], dtype=object)


def ortholog_keys(names: Any) -> pd.Index:
    """For each name, a key that its gene and that gene's orthologs have under any of their names.

    Parameters
    ----------
    names : list of names, all of one species

    Returns
    -------
    Index of shape (n_names,)

    Examples
    --------
    >>> ortholog_keys(["Trp53", "Cd19"]).tolist(), ortholog_keys(["7157", "930"]).tolist()
    (['TP53', 'CD19'], ['TP53', 'CD19'])
    """
    codes, distinct = pd.factorize(as_names(names))
    listed = _gene_list(tuple(distinct.tolist()))
    return pd.Index((listed.keys if listed.is_foreign else listed.orthologs)[codes], dtype=object)


def species_of(genes: Any) -> Species | None:
    """Whose genes these are, by their symbols or ids.

    Only names tell. A few rat symbols pass for a mouse's, and those of other mammals for human ones.

    Parameters
    ----------
    genes : list of names, or None

    Returns
    -------
    {"human", "mouse", "rat"} or None
        None for any other species, and for names that are no genes.

    Examples
    --------
    >>> species_of(["Cd19", "Ms4a1", "C3"]), species_of(["ENSG00000156738"]), species_of(["x1", "x2"])
    ('mouse', 'human', None)
    """
    if genes is None:
        return None
    listed = _gene_list(tuple(as_names(genes).unique().tolist()))
    known = (listed.kinds < ALIAS).sum() > _KNOWN_IN_ANY * len(listed.names)
    return listed.species if known and not listed.is_foreign else None


def gene_keys(names: Iterable[Any]) -> pd.Index:
    """Names without their letter case or Ensembl version."""
    upper = [name.upper() for name in as_names(names).tolist()]
    return pd.Index([_VERSIONED_ENSEMBL.sub(r"\1", n) if "." in n else n for n in upper], dtype=object)


class _GeneList:
    """Distinct names, and what each says of its gene, worked out when first needed."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = np.array(names, dtype=object)

    @cached_property
    def keys(self) -> pd.Index:
        return gene_keys(self.names)

    @cached_property
    def differ_in_case_only(self) -> np.ndarray:
        return pd.Index([name.upper() for name in self.names], dtype=object).duplicated(keep=False)

    @cached_property
    def species(self) -> Species:
        return likeliest_species(self.names.tolist())

    @cached_property
    def _identity(self) -> Identity:
        return identify(self.names.tolist(), self.species)

    @property
    def kinds(self) -> np.ndarray:
        return self._identity.kinds

    @cached_property
    def genes(self) -> np.ndarray:
        """Each name's symbol. An unknown name stands for itself, less any id that is attached."""
        genes, unknown = self._identity.symbols, self.kinds == UNKNOWN
        genes[unknown] = gene_keys([_without_ids(name) for name in self.names[unknown]])
        return genes

    @cached_property
    def orthologs(self) -> np.ndarray:
        return np.where(self.kinds == UNKNOWN, self.genes, self._identity.orthologs)

    @cached_property
    def is_foreign(self) -> bool:
        """Whether the names are of a species without a table, so that aliases would match by chance."""
        # Zebrafish symbols are in small letters, and far fewer of them are known than of human ones.
        small = 2 * sum(name.islower() for name in self.names) > len(self.names)
        mostly_known = (self.kinds != UNKNOWN).sum() > _KNOWN_IN_HUMAN * len(self.names)
        fish = small and len(self.names) >= ENOUGH_NAMES and not mostly_known
        return fish or too_many_aliases(self.kinds)

    def surest(self, among: np.ndarray, genes: np.ndarray) -> pd.Series:
        """By gene, the position of its surest name.

        The symbol, letter for letter, comes first. Other ties go to the first in the alphabet: among a
        gene's Ensembl ids that is the oldest, which as a rule lies on the primary assembly.
        """
        positions = np.flatnonzero(among)
        contested = pd.Index(genes[positions], dtype=object).duplicated(keep=False)
        rivals = positions[contested]
        names = self.names[rivals]
        order = np.lexsort((names.astype(str), self.kinds[rivals], names != self.genes[rivals]))
        first = ~pd.Index(genes[rivals][order], dtype=object).duplicated()
        winners = np.concatenate([positions[~contested], rivals[order][first]])
        return pd.Series(winners, pd.Index(genes[winners], dtype=object))


# One analysis matches the same few lists many times.
_gene_list = lru_cache(maxsize=8)(_GeneList)


def _could_match_more(positions: np.ndarray, n_available: int, synonyms: bool) -> bool:
    taken = 0 if synonyms else (positions >= 0).sum()
    return bool((positions < 0).any() and taken < n_available)


def _numbered_differently(wanted: pd.Index, available: pd.Index, positions: np.ndarray) -> bool:
    """Whether one list holds Entrez ids and the other some other numbers, which are equal only by chance."""
    if (positions >= 0).sum() == len(available):
        return False
    lists = wanted.tolist(), available.tolist()
    if not all(len(names) >= ENOUGH_NAMES and all(map(is_entrez_id, names)) for names in lists):
        return False
    ours, theirs = (are_entrez_ids(names, likeliest_species(names)) for names in lists)
    return ours != theirs


def _match_spellings(
    wanted: _GeneList, available: _GeneList, unmatched: np.ndarray, free: np.ndarray, synonyms: bool
) -> np.ndarray:
    """Positions by name, but for letter case and Ensembl version, where that leaves no choice."""
    ours, theirs = wanted.keys[unmatched], available.keys
    candidates = pd.Series(np.arange(len(theirs)), theirs)[free & ~theirs.duplicated(keep=False)]
    found = candidates.reindex(ours, fill_value=-1).to_numpy()
    positions = np.full(len(unmatched), -1)
    positions[unmatched] = found if synonyms else np.where(ours.duplicated(keep=False), -1, found)
    if (positions >= 0).any() and wanted.species != available.species:
        # Two species may give one symbol to different genes, so their orthologs decide.
        positions[(wanted.kinds == SYMBOL) & (available.kinds[positions] == SYMBOL)] = -1
    return positions


def _match_ids(
    aliases: bool,
    wanted: _GeneList,
    available: _GeneList,
    unmatched: np.ndarray,
    free: np.ndarray,
    synonyms: bool,
) -> np.ndarray:
    """Positions by the gene that each name stands for."""
    if not aliases or wanted.is_foreign or available.is_foreign:
        unmatched, free = unmatched & (wanted.kinds != ALIAS), free & (available.kinds != ALIAS)
    one_species = wanted.species == available.species
    ours, theirs = (each.genes if one_species else each.orthologs for each in (wanted, available))
    candidates = available.surest(free & ~available.differ_in_case_only, theirs)
    if synonyms:
        asking = np.flatnonzero(unmatched)
    else:
        asking = wanted.surest(unmatched & ~wanted.differ_in_case_only, ours).to_numpy()
    positions = np.full(len(unmatched), -1)
    positions[asking] = candidates.reindex(ours[asking], fill_value=-1)
    return positions


def _without_ids(name: str) -> str:
    fields = split_fields(name)
    if len(fields) == 1 or "_PAR_Y" in name:
        return name
    rest = [field for field in fields if field and not is_entrez_id(field) and not field.startswith("ENS")]
    # TCGA writes "?|100130426" for a gene without a symbol.
    return rest[0] if len(rest) == 1 and rest[0][0].isalnum() else name
