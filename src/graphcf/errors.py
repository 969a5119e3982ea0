"""The error that a user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in input or settings. The command line prints it without a traceback."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or nothing."""
    nearest = get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def missing_extra(name: str) -> UserError:
    return UserError(f'This needs packages that are optional. Run: pip install "graphcf[{name}]"')
