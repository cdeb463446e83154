"""What the commands print besides their results: JSON, and notes and progress on standard error."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from subspace2d.report.escaping import visible
from subspace2d.report.terminal import console


def note(text: object) -> None:
    """Print one line of progress, warning or error."""
    console(stderr=True).print(visible(text), soft_wrap=True)


def one_line(error: Exception) -> str:
    """An error's message, with spaces for its line breaks."""
    return " ".join(str(error).splitlines())


def print_json(document: object) -> None:
    """Print a command's ``--json`` result."""
    print(json.dumps(document, indent=2, allow_nan=False))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a ``progress(done, total)`` callback that draws a bar on a terminal."""
    from rich.progress import MofNCompleteColumn, Progress

    output = console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=output, transient=True, disable=not output.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
