"""The `demo`, `init` and `up` commands."""

import shlex
import shutil
import sys
from collections.abc import Iterator
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Json, as_json, finish, show, write
from eco_eval.reports.blocks import Block, Line, Tone

if TYPE_CHECKING:
    from eco_eval.api.demo_story import Demo
    from eco_eval.api.demo_story.chapters import Chapter

OPENING = """\
A bicycle shop's assistant answers customers from its help centre, in English and Spanish. Which version may ship?
Every figure below is computed now, on this machine. The first run downloads five models (about 1.8 GB).
"""
MARKS: dict[str, tuple[str, Tone]] = {"green": ("✓", "good"), "yellow": ("•", "warn"), "red": ("✗", "bad")}
NEXT = {
    "check": "validate the config and the cases",
    "run": "evaluate it and print the scorecard",
    "promote": "make it the production version, if it scores well enough",
}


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


def _chapter(number: int, chapter: "Chapter") -> Iterator[Block]:
    commands, (mark, tone) = ", ".join(f"eco-eval {command}" for command in chapter.commands), MARKS[chapter.signal]
    yield Line(f"{number}. {chapter.title}  ({commands})", "title")
    yield Line(chapter.premise, margin=3)
    yield Line(f"{mark} {chapter.outcome}", tone, strong=True, margin=3)
    yield from (Line(detail, margin=5) for detail in chapter.details)
    yield ""


def _closing(played: "Demo") -> Iterator[Block]:
    # After `make demo` the command is in a virtual environment that nobody has activated.
    program = "eco-eval" if shutil.which("eco-eval") else shlex.quote(str(Path(sys.executable).with_name("eco-eval")))
    unset = "env " + "".join(f"-u {name} " for name in played.ignored) if played.ignored else ""
    command = f"{unset}ECO_EVAL_HOME={shlex.quote(played.home)} {program}"
    if played.ignored:
        yield f"The demo stayed on this machine, ignoring {', '.join(played.ignored)}."
    if played.earlier:
        yield f"The previous demo's files are kept in {played.earlier}."
    yield Line("List every decision:", "title")
    yield f"  {command} history {played.ecosystem}"
    yield Line("Start on a system of your own:", "title")
    yield f"  {program} init my-system"
    yield Line("Open the dashboard, the Dagster UI and the MLflow UI:", "title")
    yield Line(f"  {command} up {shlex.quote(played.folder)}", "info")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.", show_default=False)],
    example: Annotated[
        str, typer.Option(metavar="NAME", help="starter, credit, support, router, agent, extraction or writing.")
    ] = "starter",
    json: Json = False,
) -> None:
    """Create an ecosystem (a system's config and cases) from an example. No file is overwritten."""
    started = api.init(folder, example=example)
    commands = {f"eco-eval {command} {shlex.quote(started.folder)}": why for command, why in NEXT.items()}
    view: list[Block] = [
        Line(f"Started the ecosystem {started.ecosystem} in {started.folder}, from the {example} example.", "title"),
        f"  {', '.join(started.files)}",
        "\nIt runs as it is:",
        *(f"  {command:{max(map(len, commands))}}  # {why}" for command, why in commands.items()),
        "\nTo make it yours, call your system from app.py, and put your cases in cases.jsonl and smoke.jsonl.",
    ]
    finish(started, view, json)


class Only(StrEnum):
    traces = "traces"


def up(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="DIR",
            help="An ecosystem, or a folder of them. By default ECO_EVAL_ECOSYSTEMS, or else the current folder.",
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(min=1, max=65533, help="The dashboard's port. Dagster and MLflow take the next two.")
    ] = 8000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but localhost needs ECO_EVAL_TOKEN.")
    ] = "127.0.0.1",
    only: Annotated[
        Only | None,
        typer.Option(help="Only receive traces and give out promoted configs, in one light process, for production."),
    ] = None,
    json: Json = False,
) -> None:
    """Start the dashboard, the REST API, Dagster and the MLflow UI."""
    from eco_eval.store.project import Project, ecosystems_root

    root = folder.expanduser().resolve() if folder else ecosystems_root()

    def announce(links: dict[str, str]) -> None:
        lines = [f"  {name:<10} {url}" for name, url in links.items()]
        told = [
            f"Serving {root}, with results in {Project.of(root).store_url}",
            "",
            *lines,
            "",
            "Press Ctrl-C to stop.",
        ]
        write(as_json(links) if json else "\n".join(told))

    if only:
        from eco_eval.web.server import serve_traces as serve
    else:
        from eco_eval.web.stack import serve
    serve(root, host, port, announce)
