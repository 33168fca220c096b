"""One case as a reader sees it: its replicates, and the champion's beside them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from eco_eval.files.lookup import as_text
from eco_eval.golden.case import Case
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.reports.case_table import claims_metrics, unsupported_claims
from eco_eval.reports.dossier import Dossier
from eco_eval.reports.marking import Pieces, mark_claims, word_diff
from eco_eval.reports.transcript_view import SHOWN_AS_TRANSCRIPT, TranscriptView, view_transcript
from eco_eval.results.results import CaseResult, ScoredTrial, missed_metrics
from eco_eval.scorers.base import Score
from eco_eval.scorers.fields import Fields, Passage

LONGEST_TEXT = 20_000


@dataclass
class ReplicateView:
    """Replicates that gave the same output and got the same scores."""

    attempt: ScoredTrial
    missed: list[str]
    """The metrics that make it a miss."""
    answer: Pieces
    others: dict[str, Any]
    """The output, less its answer and contexts."""
    leading: dict[str, Any]
    """The fields of `others` to show first: those that the case expects, or all of them if there is no answer."""
    contexts: list[Passage]
    useful: list[bool]
    unsupported: list[dict[str, Any]]
    transcript: TranscriptView | None
    replicates: list[int] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return bool(self.missed) or self.attempt.error is not None


@dataclass
class CaseView:
    case: Case
    miss_rate: float
    change: str | None
    """`broken` or `fixed`."""
    replies: list[ReplicateView]
    baseline: list[ReplicateView]
    edited: bool
    """Whether the case was edited after the baseline was measured."""
    differences: dict[str, Pieces]
    """By field, from the baseline's first reply to the candidate's."""


def view_case(dossier: Dossier, name: str) -> CaseView | None:
    if not (dossier.scorecard and dossier.results and (result := dossier.results.find(name))):
        return None
    fields, earlier = conventional_fields(dossier.plan.scorers), dossier.baseline and dossier.baseline.find(name)
    change = dossier.changes.get(name)
    # The first on each side shows the change: a miss beside a pass, or for a fixed case the other way round.
    fixed = change == "fixed"
    replies = sorted(_replies(dossier.plan, fields, result), key=lambda reply: reply.failed == fixed)
    baseline = sorted(
        _replies(dossier.plan, fields, earlier) if earlier else (), key=lambda reply: reply.failed != fixed
    )
    return CaseView(
        case=result.case,
        miss_rate=dossier.scorecard.miss_rate[name],
        change=change,
        replies=replies,
        baseline=baseline,
        edited=bool(dossier.comparison and name in dossier.comparison.edited),
        differences=_differences(fields, baseline[0], replies[0]) if baseline else {},
    )


def most_telling(dossier: Dossier) -> list[str]:
    """The newly broken cases, and then the others that missed, worst first."""
    rates = dossier.scorecard.miss_rate if dossier.scorecard else {}
    failed = sorted(dossier.groups.get("failed", ()), key=lambda name: -rates[name])
    return list(dict.fromkeys([*dossier.groups.get("broken", ()), *failed]))


def clipped(text: str, longest: int = LONGEST_TEXT) -> str:
    return text if len(text) <= longest else f"{text[:longest]}… ({len(text) - longest:,} more characters)"


def _replies(plan: Plan, fields: Fields, result: CaseResult) -> Iterator[ReplicateView]:
    seen: dict[bytes, ReplicateView] = {}
    for number, attempt in enumerate(result.attempts, 1):
        key = msgspec.json.encode([attempt.output, attempt.error, attempt.scores])
        if key not in seen:
            seen[key] = _reply(plan, fields, result.case, attempt)
        seen[key].replicates.append(number)
    yield from seen.values()


def _reply(plan: Plan, fields: Fields, case: Case, attempt: ScoredTrial) -> ReplicateView:
    output, shown_apart = attempt.output or {}, (fields.answer_path, fields.contexts_path)
    answer, contexts = clipped(fields.answer(output)), fields.contexts(output)
    unsupported = unsupported_claims(attempt.scores, claims_metrics(plan))
    others = {key: value for key, value in output.items() if not (key in shown_apart and value)}
    if transcript := view_transcript(plan, case, output):
        others = {key: value for key, value in others.items() if key not in SHOWN_AS_TRANSCRIPT}
    expected = case.expected.keys() - {"trajectory"} if transcript else case.expected
    return ReplicateView(
        attempt=attempt,
        missed=missed_metrics(plan, attempt.scores),
        answer=mark_claims(answer, (as_text(claim.get("text")) for claim in unsupported)) if answer else [],
        others=others,
        leading={key: value for key, value in others.items() if key in expected or not (answer or transcript)},
        contexts=contexts,
        useful=_detail(attempt.scores.values(), "useful"),
        unsupported=unsupported,
        transcript=transcript,
    )


def _detail(scores: Iterable[Score], name: str) -> list[Any]:
    return next((score.details[name] for score in scores if score.details and score.details.get(name)), [])


def _differences(fields: Fields, before: ReplicateView, after: ReplicateView) -> dict[str, Pieces]:
    def texts(reply: ReplicateView) -> dict[str, str]:
        ids = ", ".join(passage.id for passage in reply.contexts if passage.id)
        others = {key: as_text(value) for key, value in reply.others.items() if key != "usage"}
        return others | {fields.answer_path: "".join(text for _, text in reply.answer), fields.contexts_path: ids}

    old, new = texts(before), texts(after)
    keys = dict.fromkeys([fields.answer_path, *new, *old])
    return {key: diff for key in keys if (diff := word_diff(old.get(key, ""), new.get(key, "")))}
