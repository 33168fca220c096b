"""The words on a model version in MLflow: what has happened to it, newest first, and the review of each promotion."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from eco_eval.promotion.ledger import Ledger, Move, Stage
from eco_eval.promotion.review import Review
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.thresholds import figure_of
from eco_eval.secrets import redact
from eco_eval.wording import markdown_text, shortened, some

LONGEST_DESCRIPTION = 5000
"""MLflow's column holds no more on Postgres."""
LONGEST_REVIEW = 3500
"""It leaves room for what happens to the version later."""
CUT_SHORT = "\n\n*Cut short. The whole text is review.md, in the run that promoted this version.*"


class Event(NamedTuple):
    """Something that happened to a version."""

    verdict: str
    """Where that left it: in a stage, `replaced` or `withdrawn`."""
    text: str


def events_of(ledger: Ledger) -> dict[int, list[Event]]:
    """Each version's events, oldest first. They start in plain words, since the list of versions shows only that."""
    events, stages = defaultdict(list), dict[Stage, int]()
    for move in ledger.moves:
        before, stages = _verdicts(stages), move.applied_to(stages)
        after, told = _verdicts(stages), {}
        if move.action == "promote" and move.version:
            for version, stage in before.items():
                if after.get(version) != stage:
                    told[version] = f"Replaced in {stage} by version {move.version}"
            lead = {"prod": "Promoted to prod", "staging": "Reached staging"}.get(str(move.stage), "Stays in dev")
            lead += f", with an override ({shortened(move.override, 300)})" if move.override else ""
            grounds = "; ".join(check.worded({}) for check in move.checks if check.kind != "override")
            told[move.version] = f"{lead}: {shortened(grounds, 700)}" if grounds else lead
        elif move.action == "rollback" and move.version:
            why = f": {shortened(move.reason, 300).rstrip('.')}" if move.reason else ""
            told = dict.fromkeys(move.withdrawn, f"Withdrawn in a rollback to version {move.version}{why}")
            told[move.version] = f"Restored to prod by a rollback{why}"
        for version, text in told.items():
            verdict = after.get(version, "withdrawn" if version in move.withdrawn else "replaced")
            signed = f"{text}. By {shortened(move.by, 100)}, on {move.at:%Y-%m-%d at %H:%M:%S} UTC."
            events[version].append(Event(verdict, markdown_text(redact(signed))))
    return events


def review_text(move: Move, review: Review, files: str, most: int | None = None) -> str:
    """Markdown. `files` is the address of the run's files, and `most` limits each list."""
    scorecard, comparison = review.decision.scorecard, review.decision.comparison
    if scorecard is None:
        return "The store no longer has the evaluation that this version was promoted on."
    names = {"cases.json": review.cases, "changes.txt": review.diff, "review.md": True}
    sections = ["**Evidence:** " + ", ".join(f"[{name}]({files}/{name})" for name, there in names.items() if there)]
    if review.champion:
        attempt = f" (attempt {move.attempt} at beating it)" if move.attempt else ""
        sections += [f"**Changed since the champion, version {review.champion}**{attempt}"]
        sections += [_bullets(_system_lines(review), most)]
    if comparison and comparison.metrics:
        sections += ["**Cases**", _bullets(_case_lines(comparison, most), most)]
    sections += [
        f"**Scores** on {scorecard.cases} cases × {scorecard.replicates} replicates (± the noise band)",
        _bullets(_score_lines(scorecard, comparison), None),
    ]
    if move.changes:
        sections += ["**Changed about the measuring**", _bullets(move.changes, most)]
    sections += ["**Measured with**", _bullets(_provenance(scorecard, review), None)]
    for title, diff in (("Serving config", review.serving_diff), ("Files", review.diff)):
        sections += [f"**{title}**", "\n".join(f"    {line}" for line in diff.splitlines())] if diff else []
    return redact("\n\n".join(sections))


def on_top(texts: Iterable[str], description: str | None) -> str:
    """The description with these above it, so that nothing is lost that a reviewer has written there."""
    return cut("\n\n".join(filter(None, [*texts, description])), LONGEST_DESCRIPTION)


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - len(CUT_SHORT)] + CUT_SHORT


def _verdicts(stages: dict[Stage, int]) -> dict[int, str]:
    """The highest stage that each version holds."""
    return {stages[stage]: stage for stage in ("dev", "staging", "prod") if stage in stages}


def _bullets(lines: Iterable[str], most: int | None) -> str:
    lines = [shortened(line, 300) if most else line for line in lines]
    if most and len(lines) > most:
        lines[most:] = [f"and {len(lines) - most:,} more, in review.md"]
    return "\n".join(f"- {markdown_text(line)}" for line in lines)


def _system_lines(review: Review) -> list[str]:
    lines = ["the serving config, as below"] * bool(review.serving_diff) + [f"the {part}" for part in review.parts]
    if review.system is None:
        return [*lines, "files, variables and packages cannot be compared, since only one run recorded them all"]
    lines += [change.text for change in sorted(review.system, key=lambda change: change.kind == "package")]
    return lines or ["nothing that was recorded. A remote system may have changed behind its config"]


def _case_lines(comparison: Comparison, most: int | None) -> Iterator[str]:
    for how, names in (("broken", comparison.broken), ("fixed", comparison.fixed)):
        yield f"{len(names):,} {how}: {some(names, most or len(names))}" if names else f"none {how}"


def _score_lines(scorecard: Scorecard, comparison: Comparison | None) -> Iterator[str]:
    for each in comparison.regressions_to_tell if comparison else ():
        yield f"{each.name} REGRESSED, from {each.found.baseline:.3f} to {each.found.challenger:.3f}"
    for name, metric in scorecard.metrics.items():
        if metric.median is not None:
            line = f"{name}: {figure_of(metric)} ± {metric.band:.3f}"
            if metric.threshold is not None:
                line += f", {metric.verdict} at {metric.threshold:g}"
            if found := comparison and comparison.metrics.get(name):
                interval = "95%: {:+.3f} to {:+.3f}".format(*found.interval) if found.interval else "one case"
                line += f"; {found.difference:+.3f} against the champion ({interval})"
            yield line


def _provenance(scorecard: Scorecard, review: Review) -> Iterator[str]:
    if scorecard.commit:
        theirs = f" (the champion's is {review.champions_commit})" if review.champions_commit else ""
        yield f"commit {scorecard.commit}{theirs}"
    yield f"golden set {scorecard.evaluated.golden}, in evaluation {scorecard.evaluation}"
    if judge := scorecard.judge:
        yield f"judge {judge.revision or judge.model}: {judge.reason}"
    yield from map(str, scorecard.notes)
