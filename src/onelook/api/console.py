"""Messages and progress on standard error, leaving standard output to results."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console

T = TypeVar("T")

# No markup: a file may be named `[red]`.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
log = logging.getLogger("onelook")


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else None
        console.print(printable(record.getMessage()), style=style)


def printable(text: str) -> str:
    """Without control characters, which a name could use to command the terminal."""
    return "".join(c if c.isprintable() or c.isspace() else "?" for c in text)


def show_messages() -> None:
    """Print onelook's messages, unless the program has set up logging for them itself."""
    if not log.handlers and log.level == logging.NOTSET:
        log.setLevel(logging.INFO)
    if not log.hasHandlers():
        log.addHandler(_Handler())


def is_quiet() -> bool:
    return not log.isEnabledFor(logging.INFO)


def track(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """The items, with a progress bar if a person is watching."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (doing, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    hidden = is_quiet() or not console.is_terminal
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=hidden
    ) as bar:
        yield from bar.track(items, total)
