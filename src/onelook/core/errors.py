"""Errors that a user can mend. Their text names the file, the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class OnelookError(Exception):
    """The command line prints these without a traceback."""


class DataError(OnelookError):
    """Labels or a dataset cannot be used."""


class PictureError(OnelookError):
    """One picture cannot be read."""

    def __init__(self, source: object, reason: str) -> None:
        super().__init__(f"{source}: {reason}")
        self.source = source
        self.reason = reason


class ModelError(OnelookError):
    """A model cannot be found, built or read."""


def unknown(what: str, name: str, known: Iterable[str]) -> OnelookError:
    """The error for a name that is not among the choices."""
    choices = list(known)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    every = f" Choose from: {', '.join(choices)}." if len(choices) <= 30 else ""
    return OnelookError(f"Unknown {what} {name!r}.{hint}{every}")


def check_version(found: object, supported: int, source: object) -> None:
    """Refuse a stored file that a later release wrote."""
    if not isinstance(found, int) or not 1 <= found <= supported:
        raise OnelookError(
            f"{source} has format version {found}, and this onelook reads up to {supported}. "
            "Upgrade onelook to open it."
        )
