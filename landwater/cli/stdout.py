"""Standard output that fails as a file does: at once, by name, and never in silence."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO, cast

from landwater.base.files import with_filename


class _Checked:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with with_filename("standard output"):
                yield
        except OSError:
            # Python would try the rest again at exit, and print a second error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            raise

    def write(self, text: str) -> int:
        with self._writing():
            # Unbuffered, a write that is cut short raises nothing; only the next one does.
            return self._stream.write(text[:-1]) + self._stream.write(text[-1:])

    def flush(self) -> None:
        with self._writing():
            self._stream.flush()


@contextmanager
def checked_stdout() -> Iterator[None]:
    with redirect_stdout(cast(TextIO, _Checked(sys.stdout))):
        try:
            yield
        finally:
            sys.stdout.flush()
