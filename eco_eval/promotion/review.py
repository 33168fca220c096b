"""What a reviewer sees on the MLflow model version."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from eco_eval.gate.decision import Decision
from eco_eval.gate.rules import regressions_to_tell
from eco_eval.promotion.ledger import Move, Release
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.wording import markdown_text


def version_tags(move: Move, scorecard: Scorecard, comparison: Comparison | None) -> dict[str, str]:
    """The scores as tags, since MLflow's page for a version shows no metrics."""
    judge = scorecard.judge
    tags = {
        "verdict": str(move.stage),
        "candidate": scorecard.candidate,
        "config_hash": scorecard.evaluated.hash,
        "system": scorecard.evaluated.system,
        "evaluation": scorecard.evaluation,
        "golden_version": scorecard.evaluated.golden,
        "judge": (judge.revision or judge.model) if judge else "none",
        "quality": f"{move.quality:.3f}",
    }
    if scorecard.commit:
        tags["commit"] = scorecard.commit
    if move.attempt:
        tags["attempt"] = str(move.attempt)
    for name, metric in scorecard.metrics.items():
        if metric.median is not None:
            tags[f"score.{mlflow_key(name)}"] = f"{metric.median:.3f} ± {metric.band:.3f}"
    for name, found in comparison.metrics.items() if comparison else ():
        tags[f"vs_champion.{mlflow_key(name)}"] = f"{found.difference:+.3f} {_interval(found.interval)}"
    return tags


def verdict_line(move: Move) -> str:
    lead = {"prod": "Promoted to prod", "staging": "Reached staging"}.get(str(move.stage), "Stays in dev")
    return f"{lead}: {markdown_text('; '.join(move.reasons))}."


def review_of(move: Move, decision: Decision, champion: Release | None) -> str:
    """Markdown that starts in plain words, since the list of versions shows only its beginning, unrendered."""
    scorecard, comparison = decision.scorecard, decision.comparison
    assert scorecard is not None
    judge, sections = scorecard.judge, [verdict_line(move)]
    if move.attempt:
        sections.append(f"This was attempt {move.attempt} at beating the champion.")
    sections += [
        f"**Scores** on {scorecard.cases} cases × {scorecard.replicates} replicates (median ± noise band)",
        "\n".join(_score_lines(scorecard, comparison)),
    ]
    if move.changes:
        sections += [
            "**Changed since the champion's promotion**",
            "\n".join(f"- {markdown_text(each)}" for each in move.changes),
        ]
    title = f"against the champion, version {champion.version}" if champion else "(no champion to compare with)"
    diff = serving_diff(champion.serving if champion else {}, scorecard.evaluated.serving)
    sections += [
        f"**Golden set** {scorecard.evaluated.golden}. **Judge** "
        + (markdown_text(f"{judge.revision or judge.model}: {judge.reason}") if judge else "none needed."),
        *map(markdown_text, scorecard.notes),
        f"**Serving config** {title}",
        "\n".join(f"    {line}" for line in diff.splitlines()) or "Unchanged.",
    ]
    return "\n\n".join(sections)


def case_changes(comparison: Comparison) -> list[str]:
    """Every case that was removed or edited since the baseline."""
    changed = {"removed": comparison.removed, "edited": comparison.edited}
    return [f"cases {how} ({len(names)}): {', '.join(names)}" for how, names in changed.items() if names]


def serving_diff(before: dict[str, Any], after: dict[str, Any]) -> str:
    """The lines that differ, with `-` and `+`. A prompt is compared line by line."""
    lines = difflib.unified_diff(list(_flattened(before)), list(_flattened(after)), n=0, lineterm="")
    return "\n".join(f"{line[0]} {line[1:]}" for line in list(lines)[2:] if not line.startswith("@@"))


def mlflow_key(name: str) -> str:
    """A metric's name in a form that MLflow accepts. It refuses names such as recall@5."""
    return re.sub(r"[^\w.-]", "_", name.replace("@", "_at_"))


def _score_lines(scorecard: Scorecard, comparison: Comparison | None) -> Iterator[str]:
    for name, metric in scorecard.metrics.items():
        if metric.median is not None:
            line = f"- {markdown_text(name)}: {metric.median:.3f} ± {metric.band:.3f}"
            if metric.threshold is not None:
                line += f", {metric.verdict} at {metric.threshold:g}"
            if found := comparison and comparison.metrics.get(name):
                line += f"; {found.difference:+.3f} against the champion {_interval(found.interval)}"
            yield line
    for each in regressions_to_tell(comparison) if comparison else ():
        change = f"from {each.found.baseline:.3f} to {each.found.challenger:.3f}"
        yield f"- {markdown_text(each.name)} **regressed**, {change}"


def _interval(interval: tuple[float, float] | None) -> str:
    return f"(95%: {interval[0]:+.3f} to {interval[1]:+.3f})" if interval else "(one case)"


def _flattened(config: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in sorted(config.items()):
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, str) and "\n" in value:
            yield from (f"{prefix}{key}: {line}" for line in value.splitlines())
        else:
            yield f"{prefix}{key}: {msgspec.json.encode(value).decode()}"
