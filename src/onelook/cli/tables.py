"""Tables on standard output."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from onelook.api.console import printable


def print_table(head: Sequence[str], rows: Sequence[Sequence[object]], names: bool = True) -> None:
    """Figures stand to the right. With `names`, the first column stands to the left."""
    columns = [
        Column(title, justify="left" if names and i == 0 else "right", overflow="fold")
        for i, title in enumerate(head)
    ]
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(markup=False, emoji=False, highlight=False).print(table, "")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else printable(str(value))
