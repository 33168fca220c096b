"""How every command prints and exits."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn, TextIO

import typer

from eco_eval.errors import BadInput
from eco_eval.progress import output_descriptors

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer
    from rich.console import RenderableType

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The ecosystem's folder.", show_default=False)]
BaselineName = Annotated[
    str | None, typer.Option(metavar="FILE | git:REF", help="Also fail if the candidate is worse than this baseline.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

_results: list[TextIO] = []
"""The real standard output, while it is reserved."""


class _Pipe(io.FileIO):
    """Drops what is written after the reader has gone."""

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return memoryview(data).nbytes


def outlive_readers() -> None:
    """Let a command that is piped into `head` finish its work, and exit with the code of its real result."""
    sys.stdout, sys.stderr = (_text_stream(number, "backslashreplace", closefd=False) for number in (1, 2))


def _text_stream(descriptor: int, errors: str, closefd: bool = True) -> TextIO:
    pipe = io.BufferedWriter(_Pipe(descriptor, "w", closefd))
    return io.TextIOWrapper(pipe, "utf-8", errors, line_buffering=True)


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send whatever else is printed, by a target, a library or a child process, to standard error until exit."""
    sys.stdout.flush()
    with _text_stream(os.dup(1), "replace") as real:
        os.dup2(2, 1)
        _results.append(real)
        output_descriptors.add(real.fileno())
        yield


def write(text: str) -> None:
    """Put text on standard output as it is."""
    print(text, file=_stdout(), flush=True)


def show(view: "Iterable[RenderableType]") -> None:
    """Put rich text and tables on standard output."""
    from rich.console import Console
    from rich.text import Text

    console = Console(file=_stdout(), highlight=False, markup=False, width=None if _stdout().isatty() else 120)
    for part in view:
        console.print(part, soft_wrap=isinstance(part, Text | str))


def as_json(result: object) -> str:
    import msgspec

    return msgspec.json.format(msgspec.json.encode(result), indent=2).decode()


def finish(result: object, view: "Iterable[RenderableType]", json: bool, exit_code: int = 0) -> NoReturn:
    """Print the result as JSON or as its view, and exit."""
    if json:
        write(as_json(result))
    else:
        show(view)
    raise typer.Exit(exit_code)


def pairs(options: list[str] | None) -> dict[str, str]:
    """A repeated `--option NAME=VALUE`."""
    found = {}
    for option in options or ():
        name, _, value = option.partition("=")
        if not name or not value or name in found:
            raise BadInput(f"Cannot use {option!r}. Write NAME=VALUE, once for each name.")
        found[name] = value
    return found


def _stdout() -> TextIO:
    return _results[-1] if _results else sys.stdout
