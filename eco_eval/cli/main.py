"""The `eco-eval` command. A command's module imports only typer at its top, so that `--help` stays quick."""

import gc
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from eco_eval.cli import daily, evaluate, golden, improve, monitor, release, start
from eco_eval.cli.output import as_json, outlive_readers, show_progress, stdout_reserved, write
from eco_eval.cli.overrides import with_set_option
from eco_eval.errors import CannotMeasure, EcoEvalError
from eco_eval.progress import listening
from eco_eval.reports.blocks import CONTROL_CODES
from eco_eval.secrets import redact

INTERRUPTED = 130
HELP = ["--help", "-h"]
COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Start": [start.demo, start.init, start.up],
    "Every day": [daily.try_, daily.runs, daily.cases, daily.show, improve.sweep],
    "Evaluate": [
        evaluate.check,
        evaluate.smoke,
        evaluate.run,
        evaluate.gate,
        evaluate.baseline,
        evaluate.compare,
        evaluate.report,
    ],
    "Release": [release.promote, release.rollback, release.history, release.config],
    "Watch production": [monitor.drift, monitor.online],
    "Improve": [improve.calibrate, improve.label, improve.learn, improve.routing, improve.optimize],
    "Maintain": [release.prune, release.repair, evaluate.schema],
}
READ_SERVING = {"try", "runs", "cases", "show", "sweep", "check", "smoke", "run", "gate", "baseline", "compare"}
READ_SERVING |= {"report", "promote", "label", "routing", "optimize", "prune"}

app = typer.Typer(
    help="Decide whether a change to an LLM system may ship, and notice when production drifts.",
    epilog="Exit codes: 0 passed; 1 measured, and did not pass; 2 bad config, input or usage; 3 could not measure.",
    no_args_is_help=True,
    context_settings={"help_option_names": HELP},
    add_completion=False,
    pretty_exceptions_enable=False,
)
golden_app = typer.Typer(help="Generate, import and review cases.", no_args_is_help=True)
app.add_typer(golden_app, name="golden", rich_help_panel="Improve")
for _panel, _commands in COMMANDS.items():
    for _command in _commands:
        _name = _command.__name__.rstrip("_")
        app.command(_name, rich_help_panel=_panel)(with_set_option(_command) if _name in READ_SERVING else _command)
for _command in (golden.generate, monitor.proposed, monitor.accept, monitor.dismiss):
    golden_app.command()(_command)
golden_app.command("import")(golden.golden_import)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        write(f"eco-eval {version('eco-eval')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    # Importing Dagster and reading a large golden set make many objects and almost no garbage.
    gc.set_threshold(1_000_000)
    outlive_readers()
    if set(HELP) & set(sys.argv) or len(sys.argv) == 1:
        app()
    with stdout_reserved(), listening(show_progress), _new_home_announced():
        code = _exit_code()
    _leave(code)


@contextmanager
def _new_home_announced() -> Iterator[None]:
    """Tell the user when a new history was started, since it has no champion to compare with."""
    from eco_eval.store.project import started_homes

    yield
    for folder in started_homes():
        (folder / ".gitignore").write_text("*\n")
        print(f"Started a new history in {folder}. To use another, set ECO_EVAL_HOME.", file=sys.stderr)


def _exit_code() -> int:
    try:
        app()
    except SystemExit as leaving:
        if leaving.code == INTERRUPTED:
            print("Stopped. What was finished is kept. Run the same command to continue.", file=sys.stderr)
        return leaving.code if isinstance(leaving.code, int) else CannotMeasure.exit_code
    except EcoEvalError as error:
        return _report(error)
    except BaseException as error:
        # Python's own exit code for a crash is 1, which here means "measured, and the answer is no".
        print(redact(traceback.format_exc()), file=sys.stderr)
        return _report(CannotMeasure(f"Stopped by an unexpected {type(error).__name__}: {error}"))
    return 0


def _report(error: EcoEvalError) -> int:
    message = CONTROL_CODES.sub("", redact(str(error)))
    print(message, file=sys.stderr)
    if "--json" in sys.argv:
        write(as_json({"error": message, "exit_code": error.exit_code}))
    return error.exit_code


def _leave(code: int) -> None:
    """Exit in the ordinary way, unless a target's hung thread would hold the process for ever."""
    deadline = threading.Timer(3, os._exit, [code])
    deadline.daemon = True
    deadline.start()
    gc.freeze()
    sys.exit(code)
