"""Which species' table a list of gene names should be looked up in."""

import re

from skdeconv._expression._ids import Species, are_entrez_ids, is_entrez_id, split_fields

# Ids and families of symbols that only one species has, in capitals, so that they tell in any letter case.
_OWN_NAMES: dict[Species, re.Pattern[str]] = {
    "human": re.compile(r"ENSG\d|\nHLA-|\nC\d+ORF\d|\nLINC\d"),
    "mouse": re.compile(r"ENSMUSG\d|\nH2-|\nGM\d{4}|\dRIK\b"),
    "rat": re.compile(r"ENSRNOG\d|\nRT1-|\nRGD\d|\nAABR\d|\nC\d+H\d+ORF\d"),
}
_ENOUGH_OWN_NAMES = 3
# One capital and then small letters, alone or as a field of a compound name. Human C1orf43 is not one.
_RODENT_SYMBOL = re.compile(r"(?:.*[|(_])?[A-Z]\d*(?!orf)[a-z][a-z0-9.-]*(?:$|[ |(]|_ENS)")


def likeliest_species(names: list[str]) -> Species:
    """By names that only one species has, else by letter case, else by Entrez ids. Failing all, human."""
    text = "\n".join(["", *names]).upper()
    votes = {species: len(pattern.findall(text)) for species, pattern in _OWN_NAMES.items()}
    leader = max(votes, key=votes.__getitem__)
    if votes[leader] >= _ENOUGH_OWN_NAMES or 2 * votes[leader] >= len(names):
        return leader
    if 2 * sum(not name.isupper() and bool(_RODENT_SYMBOL.match(name)) for name in names) > len(names):
        return "rat" if votes["rat"] > votes["mouse"] else "mouse"
    numbers = [field for name in names for field in split_fields(name) if is_entrez_id(field)]
    if 2 * len(numbers) > len(names):
        return next((species for species in _OWN_NAMES if are_entrez_ids(numbers, species)), "human")
    return "human"
