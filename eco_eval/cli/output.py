"""How every command prints its result, shows its progress and exits."""

import io
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn, TextIO

import typer

from eco_eval.errors import BadInput
from eco_eval.progress import Task, debugger_has_terminal, output_descriptors
from eco_eval.reports.blocks import CONTROL_CODES, TONES, Block, Line, filled_columns

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer
    from rich.console import RenderableType

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The ecosystem's folder.", show_default=False)]
BaselineName = Annotated[
    str | None, typer.Option(metavar="FILE | git:REF", help="Also fail if the candidate is worse than this baseline.")
]
RunName = Annotated[
    str | None,
    typer.Option(metavar="KEY", help="Which run: its id, a candidate, a model version, champion or current."),
]
Where = Annotated[
    str | None, typer.Option(metavar="EXPR", help="Only the cases that fit, such as 'accuracy < 1 and language = de'.")
]
Provider = Annotated[str | None, typer.Option(help="anthropic, google, vertex, azure or bedrock.")]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="The LLM's OpenAI-compatible endpoint.")]
KeyVariable = Annotated[str | None, typer.Option(metavar="VAR", help="The variable that holds its key.")]
MaxCalls = Annotated[int | None, typer.Option(min=1, help="Stop after this many calls. Rerun to continue.")]
MaxCost = Annotated[float | None, typer.Option(min=0, help="Stop after spending this much. Rerun to continue.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

STYLES = {"": "", "title": "bold", "info": "cyan", "soft": "dim", "good": "green", "warn": "yellow", "bad": "red"}
_results: list[TextIO] = []
"""The real standard output, while it is reserved."""
SECONDS_BEFORE_BAR = 0.3
SECONDS_BETWEEN_LINES = 5
_one_at_a_time = threading.Lock()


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


def show(blocks: Iterable[Block]) -> None:
    """Put lines and tables on standard output."""
    from rich.console import Console

    console = Console(file=_stdout(), highlight=False, markup=False, width=None if _stdout().isatty() else 120)
    for block in blocks:
        if block != []:
            is_wrapped = isinstance(block, list) or (isinstance(block, Line) and block.margin)
            console.print(_drawn(block), soft_wrap=not is_wrapped)


def _drawn(block: Block) -> "RenderableType":
    """Users' and models' text cannot style the terminal: markup is not read, and escape codes are removed."""
    from rich import box
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    if isinstance(block, list):
        columns = filled_columns(block)
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim")
        for name in columns:
            table.add_column(_drawn(name), overflow="fold")
        for row in block:
            table.add_row(*(_drawn(Line(row[name], TONES.get(row[name], ""))) for name in columns))
        return table
    line = Line(block) if isinstance(block, str) else block
    label, said = (CONTROL_CODES.sub("", each) for each in (line.label and f"  {line.label}: ", line.text))
    text = Text.assemble((label, "dim"), (said, STYLES[line.tone] + (" bold" if line.strong else "")))
    return Padding.indent(text, line.margin) if line.margin else text


def as_json(result: object) -> str:
    import msgspec

    return msgspec.json.format(msgspec.json.encode(result), indent=2).decode()


def finish(result: object, blocks: Iterable[Block], json: bool, exit_code: int = 0) -> NoReturn:
    """Print the result as JSON or as text, and exit."""
    if json:
        write(as_json(result))
    else:
        show(blocks)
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


@contextmanager
def show_progress(task: Task) -> Iterator[None]:
    """Quick tasks show nothing."""
    over = threading.Event()
    watcher = threading.Thread(target=_bar if sys.stderr.isatty() else _lines, args=(task, over), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _lines(task: Task, over: threading.Event) -> None:
    while not (over.wait(SECONDS_BETWEEN_LINES) or debugger_has_terminal.is_set()):
        state = task.note or (f"{task.done:,} of {task.total:,}" if task.total else "")
        print(f"{task.label}: {state}" if state else f"{task.label} ...", file=sys.stderr, flush=True)


def _bar(task: Task, over: threading.Event) -> None:
    if over.wait(SECONDS_BEFORE_BAR) or not _one_at_a_time.acquire(blocking=False):
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    label, counts = TextColumn("{task.description}", markup=False), (MofNCompleteColumn(), TimeRemainingColumn())
    plain, noted = (label, BarColumn(), *(counts if task.total else ())), (BarColumn(16), label)
    try:
        with Progress(*plain, console=Console(stderr=True), transient=True) as progress:
            bar = progress.add_task(task.label, total=task.total, completed=task.done)
            while not (over.wait(0.1) or debugger_has_terminal.is_set()):
                progress.columns = noted if task.note else plain
                progress.update(bar, completed=task.done, total=task.total, description=task.note or task.label)
    finally:
        _one_at_a_time.release()
