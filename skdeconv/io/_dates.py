"""Restore the gene symbols that a spreadsheet made into dates."""

import re
import warnings
from datetime import date, timedelta
from pathlib import Path

from skdeconv._expression import listing
from skdeconv.exceptions import DataWarning

_GENES_OF_DATES = {
    **{(3, day): f"MARCH{day}" for day in range(1, 12)},
    **{(9, day): f"SEPT{day}" for day in range(1, 15)},
    (9, 15): "SEP15",
    (12, 1): "DEC1",
}
# MARC1 and MARC2 become the same dates as MARCH1 and MARCH2.
_TWINS = {"MARCH1": {"MARC1", "MTARC1"}, "MARCH2": {"MARC2", "MTARC2"}}
_MONTHS = {
    spelling: month
    for month, spellings in {
        3: "mar march mars marzo mrz mär märz mrt maart maalis мар bře",
        9: "sep sept september septembre set wrz syys сен zář",
        12: "dec december déc dez dic des gru joulu дек",
        0: "jan feb apr may jun jul aug oct nov",
    }.items()
    for spelling in spellings.split()
}
_SPELLED = [
    re.compile(r"(?P<day>\d\d?)[-./ ]+(?P<month>[^\W\d]{3,9})\.?(?:[-./ ]+\d{2,4})?"),
    # Not the worm gene sep-1, the alias OCT-4, or SET.1, which is R's name for a second SET.
    re.compile(
        r"(?![a-z]{3}-[1-9]|[A-Z]+-[1-9])"
        r"(?P<month>[^\W\d]{3,9})\.?[-/ ](?:20)?(?P<day>\d\d?)(?:[-,/ ]+\d{2,4})?"
    ),
]
_NUMERIC = re.compile(r"(\d{1,4})[-./月](\d\d?)(?:[-./](\d{2,4})|日)(?:[ T]\d\d?:00.*)?")
_SERIAL = re.compile(r"(?:3[6-9]|4\d)\d{3}")  # a day from 1998 to 2036, as Excel counts them
_DAY_ZERO = date(1899, 12, 30)

_Reading = tuple[int, int]


def undo_dates(names: list[str], path: Path) -> list[str]:
    """Names with dates turned back into symbols, or into "" where the symbol cannot be told."""
    among_symbols = sum(name.isdigit() for name in names) < 0.2 * len(names)
    dates = {name: _readings(name, among_symbols) for name in names}
    dates = {name: readings for name, readings in dates.items() if readings}
    if not dates:
        return names
    # One program wrote all the dates, so the order of day, month and year that explains most is its order.
    options = [{name: _GENES_OF_DATES.get(dates[name][k], "") for name in dates} for k in range(3)]
    explained = [len(set(option.values()) - {""}) for option in options]
    best = [option for option, n in zip(options, explained, strict=True) if n == max(explained)]
    present = {name.upper() for name in names}
    as_in_mouse = 2 * sum(name.istitle() for name in names if name not in dates) > len(names) - len(dates)
    genes = {}
    for name in dates:
        gene = best[0][name] if len({option[name] for option in best}) == 1 else ""
        if gene in present or (gene in _TWINS and not _TWINS[gene] & present):
            gene = ""
        genes[name] = gene.capitalize() if as_in_mouse else gene
    restored = [name for name in genes if genes[name]]
    lost = [name for name in genes if not genes[name]]
    cause = f"{path}: A spreadsheet turned some gene symbols into dates."
    if restored:
        cause += f" {listing(restored)} were read as {listing(map(genes.get, restored))}."
    if lost:
        cause += f" {listing(lost)} may be more than one gene and were left out."
    cause += " To keep every symbol, import the gene column of the original file as Text."
    warnings.warn(DataWarning(cause), stacklevel=2)
    return [genes.get(name, name) for name in names]


def _readings(name: str, among_symbols: bool) -> list[_Reading]:
    """A date's (month, number) if it is month first, day first, or the number became the year."""
    if name.isalnum() and not name[0].isdigit():
        return []
    for pattern in _SPELLED:
        match = pattern.fullmatch(name)
        if match and match["month"].lower() in _MONTHS:
            return [(_MONTHS[match["month"].lower()], int(match["day"]))] * 3
    if among_symbols and _SERIAL.fullmatch(name):
        day = _DAY_ZERO + timedelta(int(name))
        readings = _readings(day.isoformat(), False)
        return readings if any(reading in _GENES_OF_DATES for reading in readings) else []
    match = _NUMERIC.fullmatch(name)
    if not match:
        return []
    first, second, third = (int(part or 0) for part in match.groups())
    if first > 1900:
        return [(second, third), (second, third), (second, first - 2000) if third == 1 else (0, 0)]
    return [
        (first, second),
        (second, first),
        (max(first, second), third % 100) if 1 in (first, second) else (0, 0),
    ]
