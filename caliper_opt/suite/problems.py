"""What is wrong with a value, before it is known where the value stands."""

from collections.abc import Collection
from difflib import get_close_matches


class Problem(ValueError):
    """`Document.at` turns this into a BadInput that names the file and the line."""


def likely(word: str, known: Collection[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_lower_case, 1, cutoff)
    return by_lower_case[close[0]] if close else None


def suggest(word: str, known: Collection[str], kind: str) -> str:
    """The likely word, or else all of them."""
    meant = likely(word, known)
    return f"Did you mean `{meant}`?" if meant else f"The {kind} are: {', '.join(known) or 'none'}."
