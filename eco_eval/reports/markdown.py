"""The verdict and scorecard as Markdown, short enough for a pull request's comment."""

import html
import re
from collections.abc import Iterator

from eco_eval.reports.case_view import clipped, most_telling
from eco_eval.reports.classes import tables_of
from eco_eval.reports.dossier import Dossier
from eco_eval.reports.scorecard import facts, shape_of
from eco_eval.reports.tables import Rows, comparison_rows, filled_columns, metric_rows
from eco_eval.reports.terminal import CONTROL_CODES
from eco_eval.results.results import why_missed
from eco_eval.results.scorecard import Scorecard
from eco_eval.wording import markdown_text

CASES_LISTED = 15
LONGEST_TEXT = 400
# What GitHub turns into a mention, a reference, an emoji, a formula or a link without any markup.
_BECOMES_LIVE = re.compile(r"@(?=[^\W\d])|(?<!\w)@|#(?=\d)|:(?=\w+:)|\$|(?<=www)(?=\.)", re.IGNORECASE)


def markdown_report(dossier: Dossier) -> str:
    plan, gate = dossier.plan, dossier.decision.gate
    icon = "❌" if not gate.allow_deploy else "⚠️" if gate.reasons else "✅"
    blocks = [
        f"### {icon} {_text(plan.name)} {_text(plan.candidate.key)}",
        f"**{_text(dossier.decision.headline)}**",
        "\n".join(f"- Also, {_text(reason)}" for reason in gate.reasons[1:]),
        *map(_text, dossier.decision.further_caveats),
        _changes(dossier.decision.changes),
        *(_evidence(dossier, dossier.scorecard) if dossier.scorecard else ()),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _changes(changes: list[str]) -> str:
    return f"Changed since the champion's promotion: {_text('; '.join(changes))}." if changes else ""


def _evidence(dossier: Dossier, scorecard: Scorecard) -> Iterator[str]:
    groups, titles = dossier.groups, {"broken": "newly broken", "fixed": "newly fixed"}
    counts = ", ".join(f"{len(names):,} {titles.get(group, group)}" for group, names in groups.items())
    if not dossier.counts:
        kind = "a preview" if scorecard.preview else "another evaluation"
        yield f"**The verdict does not rest on these figures:** they are from {kind} of {_text(scorecard.candidate)}."
    yield f"{shape_of(scorecard)}: {counts}."
    yield _table(metric_rows(scorecard))
    if (comparison := dossier.comparison) and comparison.metrics:
        yield f"Against the {dossier.baseline_role} {_text(comparison.baseline)}, on {comparison.cases:,} cases:"
        yield _table(comparison_rows(comparison))
    for other in dossier.decision.baselines[1:]:
        if other.metrics:
            yield f"Against {other.role} {_text(other.baseline)}, on {other.cases:,} cases:"
            yield _table(comparison_rows(other))
    yield from (_folded(html.escape(title), _table(rows)) for title, rows in tables_of(scorecard.metrics).items())
    if comparison and (changed := comparison.removed + comparison.edited):
        yield f"Cases removed or edited since then ({len(changed):,}): {_text(', '.join(changed))}"
    if dossier.results and (names := most_telling(dossier)):
        results = filter(None, map(dossier.results.find, names[:CASES_LISTED]))
        rows = [
            {
                "case": result.case.name,
                "change": "newly broken" if dossier.changes.get(result.case.name) == "broken" else "",
                "missed": f"{scorecard.miss_rate[result.case.name]:.0%}",
                "why": why_missed(dossier.plan, result),
            }
            for result in results
        ]
        yield _folded(f"Missed cases ({len(rows)} of {len(names):,})", _table(rows))
    yield _folded("Evidence", "\n".join(f"- {_text(fact)}" for fact in [*facts(scorecard), *scorecard.notes]))


def _folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def _table(rows: Rows) -> str:
    columns = filled_columns(rows)
    lines = [columns, ["---"] * len(columns), *([_text(row[name]) for name in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(text: str) -> str:
    inert = _BECOMES_LIVE.sub("\\g<0>\u200b", CONTROL_CODES.sub(" ", clipped(text, LONGEST_TEXT)))
    return markdown_text(html.escape(inert, quote=False))
