"""The `landwater` command: its subcommands, and how failures become one line and an exit code.

Commands import their workflows when called, so that `--help` and scoring never load llama.cpp.
"""

import atexit
import gc
import logging
import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from landwater import __version__
from landwater.cli import ask, assets, results
from landwater.errors import LandwaterError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    ask.run,
    ask.prompt,
    results.score,
    results.quadrants,
    results.compare,
    results.methods,
    results.plot,
    results.report,
    results.export,
    results.verify,
    ask.sweep,
    ask.probe,
):
    app.command()(command)
app.add_typer(assets.models, name="models")
app.add_typer(assets.mask, name="mask")


@app.callback(invoke_without_command=True)
def landwater(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Draw the world as an open-weight language model knows it, and score the map."""
    if version or context.invoked_subcommand is None:
        print(__version__ if version else context.get_help())
        raise typer.Exit


class _AboveProgress(logging.Handler):
    """Writes to stderr, on a line of its own even while a progress bar is drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        with suppress(OSError):
            tqdm.write(self.format(record), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # Collecting the libraries' objects at exit takes a seventh of a score.
        atexit.register(gc.freeze)
    log, handler = logging.getLogger("landwater"), _AboveProgress()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        try:
            code = app(arguments, prog_name="landwater", standalone_mode=False) or 0
        finally:
            _flush_stdout()
    except LandwaterError as error:
        message = str(error)
        if error.retry_with:
            command = shlex.join(["landwater", *(sys.argv[1:] if arguments is None else arguments)])
            message = f"{message}: {command} {error.retry_with}"
        return _fail(message, error.exit_code)
    except typer.TyperException as error:
        return _fail(f"{error.format_message().rstrip('.')}; see --help", 2)
    except MemoryError:
        return _fail("out of memory; use fewer points or runs, or a machine with more", 1)
    except BrokenPipeError:  # The reader, such as head, has had enough.
        return 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}; fix that and repeat the command", 1)
    finally:
        log.removeHandler(handler)
    if code == 130:
        print(
            "Interrupted. Answers so far are kept, and the same command resumes.", file=sys.stderr
        )
    return int(code)


def _flush_stdout() -> None:
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again at exit, and print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _fail(message: str, code: int) -> int:
    print("Error:", *message.splitlines(), file=sys.stderr)
    return code
