"""Results on standard output. Whatever a user's text holds stays text."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

import rich.table
from rich import box
from rich.console import Console

from subspace2d.report.escaping import plain
from subspace2d.report.tables import Table


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which for our commands means "no match".


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup."""
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: object = "") -> None:
    """Print one line of results."""
    console().print(plain(text), soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """Print a table whose first ``left`` columns are text and the rest numbers."""
    table = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for position, name in enumerate(header):
        table.add_column(
            plain(name), justify="left" if position < left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(plain, row))
    output = console()
    if not output.is_terminal:
        output.width = 1000  # A pipe or a file gets whole rows.
    output.print(table)


def show(items: Iterable[str | Table]) -> None:
    """Print lines, and tables between their titles and their notes."""
    for item in items:
        if isinstance(item, str):
            say(item)
            continue
        say()
        say(item.title)
        print_table(item.header, item.texts(), left=[*item.flush_left(), False].index(False))
        for line in textwrap.wrap(item.note, min(shutil.get_terminal_size().columns, 100)):
            say(line)
