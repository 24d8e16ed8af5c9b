"""Pieces of sentences."""

from collections.abc import Iterable


def joined(parts: Iterable[object]) -> str:
    *first, last = map(str, parts)
    return f"{', '.join(first)} and {last}" if first else last


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * int(n != 1)}"


def meaning_of_up(contrast: str, kind: str) -> str:
    """Which way a contrast points, from a name such as "ill vs well", "age" or "(post vs pre) x (age)"."""
    if kind == "groups":
        return f"“Up” means higher in {_than(contrast)}."
    if kind == "slope":
        return f"“Up” means rising with {contrast}, and changes are per unit of it."
    inner, _, outer = contrast[1:].rpartition(") x (")
    outer = outer.rpartition(")")[0]
    effect = f"the change {inner}" if " vs " in inner else f"the slope along {inner}"
    where = f"in {_than(outer)}" if " vs " in outer else f"at higher {outer}"
    if ") x (" in inner:
        effect = f"the interaction ({inner})"
    return f"“Up” means that {effect} is more positive {where}, so it may also be a smaller fall."


def _than(contrast: str) -> str:
    return contrast.replace(" vs ", " than in ", 1)
