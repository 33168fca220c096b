"""Writes the HTML report, and sets up the templates that it shares with the dashboard."""

import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, cast

import jinja2
import msgspec
from markupsafe import Markup, escape

from eco_eval.errors import EcoEvalError
from eco_eval.experiments.records import Sweep
from eco_eval.files.lookup import as_text
from eco_eval.messages import IN_THE_TERMINAL, Message, Steps
from eco_eval.reports import classes, experiments, figures, releases, scorecard
from eco_eval.reports.blocks import TONES, clipped, filled_columns
from eco_eval.reports.case_filter import reported_cases
from eco_eval.reports.case_view import GROUPS, standing_of
from eco_eval.reports.plots import data_url
from eco_eval.reports.run_view import RunView
from eco_eval.wording import counted

STYLE_SHEET = Path(__file__).with_name("templates") / "style.css"
CASES_IN_FULL = 50


@cache
def templates(*packages: str) -> jinja2.Environment:
    """The shared templates, and those in `packages`. Every value is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (*packages, "eco_eval.reports")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "steps": IN_THE_TERMINAL,
        "classes": classes,
        "figures": figures,
        "experiments": experiments,
        "scorecards": scorecard,
        "history_rows": releases.history_rows,
        "filled_columns": filled_columns,
        "standing_of": standing_of,
        "data_url": data_url,
        "TONES": TONES,
        "GROUPS": GROUPS,
    }
    environment.filters |= {
        "shown": _shown,
        "as_json": _as_json,
        "summary": _summary,
        "unbraced": _unbraced,
        "advice_once": scorecard.advice_once,
        "worded": _worded,
        "quoted": _quoted,
        "clipped": clipped,
        "fmt": format,
        "counted": counted,
        "moment": lambda at: f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        "sentence": lambda text: re.sub(r"^[a-z](?![a-z]*([_@\d]|\.\w))", lambda first: first[0].upper(), text),
    }
    return environment


def html_report(run: RunView, where: str | None = None) -> str:
    cases = reported_cases(run, where)
    views = list(run.cases(cases[:CASES_IN_FULL], with_baseline=True)) if cases else []
    return _document("report.html", run=run, where=where, total=len(cases), views=views, written=datetime.now(UTC))


def sweep_report(sweep: Sweep) -> str:
    return _document("sweep_report.html", sweep=sweep)


def _document(template: str, **context: Any) -> str:
    """One HTML file, which has no script and fetches nothing."""
    return templates().get_template(template).render(context, style=STYLE_SHEET.read_text("utf-8"))


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else _as_json(value, wrap=True)


def _summary(value: Any) -> str:
    """Fields on one line, without JSON's punctuation."""
    if isinstance(value, dict) and len(value) == 1:
        ((name, only),) = value.items()
        return _summary(only) if isinstance(only, str | dict) else f"{name}: {_summary(only)}"
    if isinstance(value, dict):
        return " · ".join(f"{name}: {_summary(item)}" for name, item in value.items())
    return ", ".join(map(_summary, value)) if isinstance(value, list) else as_text(value)


def _unbraced(question: str) -> str:
    """A case with several inputs is put to the judge as JSON. People get a line for each."""
    try:
        fields = msgspec.json.decode(question, type=dict[str, Any])
    except msgspec.DecodeError:
        return question
    return "\n".join(f"{name}: {as_text(value)}" for name, value in fields.items())


@jinja2.pass_environment
def _worded(environment: jinja2.Environment, message: str | Message | EcoEvalError) -> str:
    """With the next step as this reader can take it."""
    return message if isinstance(message, str) else message.worded(cast(Steps, environment.globals["steps"]))


def _as_json(value: Any, wrap: bool = False) -> str:
    """With `wrap`, on several lines unless it is short."""
    line = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    return msgspec.json.format(line, indent=2) if wrap and len(line) > 72 else line


@jinja2.pass_environment
def _quoted(environment: jinja2.Environment, message: str | Message | EcoEvalError) -> Markup:
    """The message as HTML, with what stands in backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(_worded(environment, message)))))
