"""The verdict and scorecard as Markdown, short enough for a pull request's comment."""

import html
import re
from collections.abc import Iterator

from eco_eval.reports.blocks import CONTROL_CODES, Rows, clipped, filled_columns
from eco_eval.reports.case_filter import reported_cases
from eco_eval.reports.case_view import GROUPS
from eco_eval.reports.cases import case_rows
from eco_eval.reports.classes import tables_of
from eco_eval.reports.run_view import RunView
from eco_eval.reports.scorecard import comparison_rows, facts, metric_rows, regressed_parts, shape_of
from eco_eval.wording import markdown_text

ICONS = {"bad": "❌", "warn": "⚠️", "good": "✅"}
CASES_LISTED = 15
LONGEST_TEXT = 400
# What GitHub turns into a mention, a reference, an emoji, a formula or a link without any markup.
_BECOMES_LIVE = re.compile(r"@(?=[^\W\d])|(?<!\w)@|#(?=\d)|:(?=\w+:)|\$|(?<=www)(?=\.)", re.IGNORECASE)


def markdown_report(run: RunView, where: str | None = None) -> str:
    heading, changes = run.heading, "; ".join(run.heading.decision.changes)
    blocks = [
        f"### {ICONS[heading.tone]} {_text(run.plan.name)} {_text(run.candidate)}",
        f"**{_text(heading.headline())}**",
        "\n".join(f"- Also, {_text(reason)}" for reason in heading.further_reasons()),
        *(_text(each.text) for each in heading.decision.further_caveats),
        changes and f"Changed since the champion's promotion: {_text(changes)}.",
        run.remark and f"**{_text(run.remark)}**",
        *(_evidence(run, where) if run.scorecard else ()),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _evidence(run: RunView, where: str | None) -> Iterator[str]:
    counts = ", ".join(f"{len(names):,} {GROUPS[group]}" for group, names in run.groups.items())
    yield f"{shape_of(run.card)}: {counts}."
    yield _table(metric_rows(run.card, run.verdict.deciding))
    for each in run.comparisons:
        if each.metrics:
            yield f"Against the {run.role_of(each)} {_text(each.baseline)}, on {each.cases:,} cases:"
            yield from (_table(comparison_rows(each)), *map(_text, regressed_parts(each)))
        if changed := each.removed + each.edited:
            yield f"Cases removed or edited since then ({len(changed):,}): {_text(', '.join(changed))}"
    yield from (_folded(html.escape(title), _table(rows)) for title, rows in tables_of(run.card.metrics).items())
    if cases := reported_cases(run, where):
        rows = case_rows(list(run.cases(cases[:CASES_LISTED])), LONGEST_TEXT)
        title = "Cases that fit the filter" if where else "Missed cases"
        yield _folded(f"{title} ({len(rows)} of {len(cases):,})", _table(rows))
    yield _folded("Evidence", "\n".join(f"- {_text(fact)}" for fact in [*facts(run.card), *map(str, run.card.notes)]))


def _folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def _table(rows: Rows) -> str:
    columns = filled_columns(rows)
    lines = [columns, ["---"] * len(columns), *([_text(row[name]) for name in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(text: str) -> str:
    inert = _BECOMES_LIVE.sub("\\g<0>\u200b", CONTROL_CODES.sub(" ", clipped(text, LONGEST_TEXT)))
    return markdown_text(html.escape(inert, quote=False))
