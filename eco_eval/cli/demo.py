"""The `demo` command."""

import shlex
import shutil
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Json, finish, show

if TYPE_CHECKING:
    from rich.console import RenderableType

    from eco_eval.api.demo_story import Demo
    from eco_eval.api.demo_story.chapter import Chapter

OPENING = """\
A bicycle shop's assistant answers customers from its help centre, in English and Spanish. Which version may ship?
Every figure below is computed now, on this machine. The first run downloads five models (about 1.8 GB).
"""
MARKS = {"green": "✓", "yellow": "•", "red": "✗"}


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the examples.")] = Path("eco-eval-demo"),
    json: Json = False,
) -> None:
    """Follow an example assistant from its first evaluation to production. It needs no API key."""
    numbers = count(1)
    if not json:
        show([OPENING])
    played = api.demo(folder, on_chapter=None if json else lambda chapter: show(_chapter(next(numbers), chapter)))
    finish(played, _closing(played), json)


def _chapter(number: int, chapter: "Chapter") -> Iterator["RenderableType"]:
    from rich.padding import Padding

    from eco_eval.reports.terminal import plain

    commands = ", ".join(f"eco-eval {command}" for command in chapter.commands)
    yield plain(f"{number}. {chapter.title}", "bold") + plain(f"  ({commands})", "not bold dim")
    yield Padding.indent(plain(chapter.premise), 3)
    yield Padding.indent(plain(f"{MARKS[chapter.signal]} {chapter.outcome}", f"bold {chapter.signal}"), 3)
    yield from (Padding.indent(plain(detail), 5) for detail in chapter.details)
    yield ""


def _closing(played: "Demo") -> Iterator["RenderableType"]:
    from eco_eval.reports.terminal import plain

    # After `make demo` the command is in a virtual environment that nobody has activated.
    program = "eco-eval" if shutil.which("eco-eval") else shlex.quote(str(Path(sys.executable).with_name("eco-eval")))
    unset = "env " + "".join(f"-u {name} " for name in played.ignored) if played.ignored else ""
    command = f"{unset}ECO_EVAL_HOME={shlex.quote(played.home)} {program}"
    if played.ignored:
        yield plain(f"The demo stayed on this machine, ignoring {', '.join(played.ignored)}.")
    if played.earlier:
        yield plain(f"The previous demo's files are kept in {played.earlier}.")
    yield plain("List every decision:", "bold")
    yield plain(f"  {command} history {played.ecosystem}")
    yield plain("Start on a system of your own:", "bold")
    yield plain(f"  {program} init my-system")
    yield plain("Open the dashboard, the Dagster UI and the MLflow UI:", "bold")
    yield plain(f"  {command} up {shlex.quote(played.folder)}", "cyan")
