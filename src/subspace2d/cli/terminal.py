"""Output for every command: results on standard output, all else on standard error."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from subspace2d.report.escaping import visible


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which here means "no match".


def _console(*, stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: object = "") -> None:
    """Print one line of results."""
    _console().print(visible(text), soft_wrap=True)


def note(text: object) -> None:
    """Print one line of progress, warning or error."""
    _console(stderr=True).print(visible(text), soft_wrap=True)


def one_line(error: Exception) -> str:
    """An error's message, with spaces for its line breaks."""
    return " ".join(str(error).splitlines())


def print_json(document: Any) -> None:
    """Print a command's ``--json`` result."""
    print(json.dumps(document, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """Print a table whose first ``left`` columns are text and the rest numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        table.add_column(
            visible(name), justify="left" if position < left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(visible, row))
    console = _console()
    if not console.is_terminal:
        console.width = 1000  # A pipe or a file gets whole rows.
    console.print(table)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a ``progress(done, total)`` callback that draws a bar on a terminal."""
    from rich.progress import MofNCompleteColumn, Progress

    console = _console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
