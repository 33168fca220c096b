"""Writes the gate's decision and its evidence as a report to share."""

from pathlib import Path

from eco_eval.api.evaluate import gate_on
from eco_eval.api.naming import evaluation_named
from eco_eval.api.own_files import refuse_own_file
from eco_eval.errors import BadInput
from eco_eval.files.location import write_location
from eco_eval.plan.compile import compile_plan
from eco_eval.reports.formats import FORMATS
from eco_eval.reports.run_view import open_run
from eco_eval.results.archive import Archive
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem
from eco_eval.spec.validation import suggest


def report(
    folder: EcosystemLike,
    *,
    format: str | None = None,
    out: str | Path | None = None,
    baseline: str | Path | None = None,
    run: str | None = None,
    where: str | None = None,
) -> str:
    """Give the report on the current candidate, and write it to `out` if that is given. It calls no model.

    `format` is html, markdown, junit or csv. By default it follows the suffix of `out`, or else is html.
    `run` names another run, which is reported with its own verdict. `where` chooses the cases that are listed.
    """
    format = format or (_format_of(str(out)) if out else "html")
    if format not in FORMATS:
        raise BadInput(f"There is no format {format!r}. {suggest(format, FORMATS)}")
    store = (plan := compile_plan(load_ecosystem(folder), verify=bool(baseline))).store
    if out:
        refuse_own_file(plan, out, "report")
    evaluation = evaluation_named(plan, Archive(store, plan.name), run).evaluation if run else None
    text = FORMATS[format].render(open_run(plan, gate_on(plan, store, baseline), evaluation), where)
    if out:
        write_location(str(out), text.encode())
    return text


def _format_of(out: str) -> str:
    for name, format in FORMATS.items():
        if out.lower().endswith(format.suffixes):
            return name
    raise BadInput(f"Cannot tell the format from {out}. End it in .html, .md, .xml or .csv, or give --format.")
