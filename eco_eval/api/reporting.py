"""Reports to share."""

from pathlib import Path

from eco_eval.api.evaluate import gate_on
from eco_eval.errors import BadInput
from eco_eval.files.location import write_location
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.reports.dossier import open_dossier
from eco_eval.reports.formats import FORMATS
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem
from eco_eval.spec.validation import suggest
from eco_eval.store import open_store


def report(
    folder: EcosystemLike,
    *,
    format: str | None = None,
    out: str | Path | None = None,
    baseline: str | Path | None = None,
) -> str:
    """The gate's answer on the current candidate with its evidence, also written to `out`. Calls no model.

    `format` is html, markdown, junit or csv. By default it goes by the suffix of `out`, or else is html.
    """
    format = format or (_format_of(str(out)) if out else "html")
    if format not in FORMATS:
        raise BadInput(f"There is no format {format!r}. {suggest(format, FORMATS)}")
    plan, store = compile_plan(load_ecosystem(folder), verify=bool(baseline)), open_store()
    if out and _is_a_source(plan, Path(out)):
        raise BadInput(f"{out} is one of {plan.name}'s own files. Write the report somewhere else.")
    text = FORMATS[format].render(open_dossier(plan, store, gate_on(plan, store, baseline)))
    if out:
        write_location(str(out), text.encode())
    return text


def _format_of(out: str) -> str:
    for name, format in FORMATS.items():
        if out.lower().endswith(format.suffixes):
            return name
    raise BadInput(f"Cannot tell the format from {out}. End it in .html, .md, .xml or .csv, or give --format.")


def _is_a_source(plan: Plan, path: Path) -> bool:
    """`--out cases.csv` must not replace the golden set."""
    sources = [plan.ecosystem.source.name, *(cases.source for cases in (plan.golden, plan.smoke) if cases)]
    return path.resolve() in {Path(source).resolve() for source in sources}
