"""The commands, and the one place where errors become messages and exit statuses."""

import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

import subspace2d as s2d
from subspace2d.cli.interrupt import INTERRUPTED, exit_on_interrupt
from subspace2d.cli.terminal import note, one_line
from subspace2d.core.memory import NoRoomError
from subspace2d.report.terminal import console

FAILED = 2
BROKEN_PIPE = 141

_COMMANDS = {
    "compare": ("compare", "Compare methods and classifiers at every number of components."),
    "run": ("run", "Run the experiments of a paper from one file."),
    "reconstruct": ("reconstruct", "Measure how well each method rebuilds the images."),
    "transform": ("transform", "Write a method's features to a .npy or .csv file."),
    "reproduce": ("reproduce", "Run a paper's experiments, beside its printed figures."),
    "inspect": ("inspect", "Show what is read from a data set, and what is skipped."),
    "methods": ("methods", "List the methods."),
    "train": ("gallery", "Train a recogniser."),
    "enroll": ("gallery", "Add images to a recogniser, without retraining."),
    "remove": ("gallery", "Remove a person from a recogniser."),
    "calibrate": ("gallery", "Set a recogniser's thresholds from your own strangers."),
    "export": ("gallery", "Write a recogniser or a linear projection as ONNX."),
    "info": ("model_info", "Describe a model file."),
    "identify": ("matching", "Say who each image shows."),
    "verify": ("matching", "Say whether an image shows the same person as another, or a name."),
    "evaluate": ("matching", "Measure a recogniser on labelled images."),
}

app = App(
    name="subspace2d",
    help="Two-dimensional subspace learning: 2DPCA, DB2DPCA, 2DLDA and their family.",
    help_format="markdown",
    version=s2d.__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_int_as_exit_code_else_zero",
)
for _position, (_name, (_module, _summary)) in enumerate(_COMMANDS.items()):
    app.command(f"subspace2d.cli.{_module}:{_name}", help=_summary, sort_key=_position)


app.meta.end_of_options_delimiter = ""  # It is for the command.


@app.meta.default
def _launch(
    *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    plugin: list[Path] | None = None,
) -> int | None:
    """Two-dimensional subspace learning: 2DPCA, DB2DPCA, 2DLDA and their family.

    Parameters
    ----------
    plugin
        A Python file that registers your own methods or classifiers. Repeat it for several.
    """
    if plugin:
        s2d.load_plugins(plugin)
    return app(tokens, print_error=False, exit_on_error=False, end_of_options_delimiter="--")


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    note(f"warning: {message}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with exit_on_interrupt(), warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            return int(app.meta(argv, console=console(), print_error=False, exit_on_error=False))
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return BROKEN_PIPE
        except MemoryError as error:
            note(f"error: {one_line(error) or 'Out of memory.'}{_memory_remedy(error)}")
        except (CycloptsError, ValueError, OSError, ImportError) as error:
            note(f"error: {one_line(error) or type(error).__name__}")
        except (Exception, SystemExit) as error:  # Python would exit with 1, which is "no match".
            if isinstance(error, SystemExit) and error.code in (0, None, INTERRUPTED):
                raise
            for line in traceback.format_exc().splitlines():
                note(line)
        return FAILED


def _memory_remedy(error: MemoryError) -> str:
    """What to do about an allocation that no check foresaw. Our own refusals have a remedy."""
    return "" if isinstance(error, NoRoomError) else " Shrink the images with --size, or use fewer."
