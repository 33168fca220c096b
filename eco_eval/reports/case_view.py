"""One case as every reader sees it: its figures, its replicates, and the baseline's beside them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import msgspec

from eco_eval.files.lookup import as_text
from eco_eval.golden.case import Case
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.reports.blocks import clipped
from eco_eval.reports.marking import Pieces, mark_claims, word_diff
from eco_eval.reports.transcript_view import SHOWN_AS_TRANSCRIPT, TranscriptView, view_transcript
from eco_eval.results.results import CaseResult, ScoredTrial, is_missed, missed_metrics, why_missed
from eco_eval.scorers.base import Score
from eco_eval.scorers.fields import Fields, Passage

GROUPS = {
    "all": "all",
    "failed": "failed",
    "flaky": "flaky",
    "broken": "newly broken",
    "fixed": "newly fixed",
    "unsupported": "with an unsupported claim",
}
"""What each group of cases is called."""


class CaseLine(msgspec.Struct):
    """A case in a list, as JSON has it."""

    name: str
    miss_rate: float
    scores: dict[str, float | None]
    """Each metric's mean."""
    latency: float
    cost: float | None
    error: str | None
    why: str
    inputs: dict[str, Any]
    expected: dict[str, Any]
    labels: dict[str, Any]
    output: dict[str, Any] | None
    """The output of the first replicate that missed, or else of the first replicate."""


@dataclass
class Reply:
    """Replicates that gave the same output and got the same scores."""

    attempt: ScoredTrial
    missed: list[str]
    """The metrics that make it a miss."""
    answer: Pieces
    others: dict[str, Any]
    """The output, less its answer, contexts and transcript."""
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

    @property
    def standing(self) -> str:
        is_unscored = any(score.error for score in self.attempt.scores.values())
        return "failed" if self.failed else "not scored" if is_unscored else "passed"


@dataclass
class CaseView:
    plan: Plan
    result: CaseResult
    metrics: Sequence[str]
    """Those that decided come first."""
    miss_rate: float
    change: str | None = None
    """`broken` or `fixed`."""
    earlier: CaseResult | None = None
    """The baseline's result."""

    @classmethod
    def alone(cls, plan: Plan, result: CaseResult, metrics: Sequence[str]) -> "CaseView":
        """A case that belongs to no stored run."""
        return cls(plan, result, metrics, fmean(is_missed(plan, attempt) for attempt in result.attempts))

    @property
    def case(self) -> Case:
        return self.result.case

    @property
    def standing(self) -> str:
        return standing_of(self.miss_rate, self.change)

    @property
    def why(self) -> str:
        return why_missed(self.plan, self.result) if self.miss_rate else ""

    @property
    def gist(self) -> str:
        """Its answer, or else its whole output."""
        return self.fields.answer(self.line.output or {}) or as_text(self.line.output)

    @cached_property
    def line(self) -> CaseLine:
        case, attempts = self.case, self.result.attempts
        missed = [attempt for attempt in attempts if self.miss_rate and is_missed(self.plan, attempt)]
        return CaseLine(
            case.name,
            self.miss_rate,
            {name: mean_of(attempt.scores[name].value for attempt in attempts) for name in self.metrics},
            fmean(attempt.latency for attempt in attempts),
            mean_of(attempt.cost for attempt in attempts),
            next((attempt.error for attempt in attempts if attempt.error is not None), None),
            self.why,
            case.inputs,
            case.expected,
            case.labels,
            (missed or attempts)[0].output,
        )

    @cached_property
    def replies(self) -> list[Reply]:
        """The first on each side shows the change: a miss beside a pass, or for a fixed case the other way round."""
        return self._replies(self.result, misses_first=self.change != "fixed")

    @cached_property
    def baseline(self) -> list[Reply]:
        return self._replies(self.earlier, misses_first=self.change == "fixed") if self.earlier else []

    @cached_property
    def differences(self) -> dict[str, Pieces]:
        """By field, from the baseline's first reply to the candidate's."""
        if not self.baseline:
            return {}
        old, new = self._texts(self.baseline[0]), self._texts(self.replies[0])
        keys = dict.fromkeys([self.fields.answer_path, *new, *old])
        return {key: diff for key in keys if (diff := word_diff(old.get(key, ""), new.get(key, "")))}

    @cached_property
    def fields(self) -> Fields:
        return conventional_fields(self.plan.scorers)

    def scores_of(self, reply: Reply) -> dict[str, Score]:
        scores = reply.attempt.scores
        return {name: scores[name] for name in (*self.metrics, *scores) if name in scores}

    def _texts(self, reply: Reply) -> dict[str, str]:
        ids = ", ".join(passage.id for passage in reply.contexts if passage.id)
        others = {key: as_text(value) for key, value in reply.others.items() if key != "usage"}
        answer = "".join(text for _, text in reply.answer)
        return others | {self.fields.answer_path: answer, self.fields.contexts_path: ids}

    def _replies(self, result: CaseResult, misses_first: bool) -> list[Reply]:
        seen: dict[bytes, Reply] = {}
        for number, attempt in enumerate(result.attempts, 1):
            key = msgspec.json.encode([attempt.output, attempt.error, attempt.scores])
            if key not in seen:
                seen[key] = self._reply(result.case, attempt)
            seen[key].replicates.append(number)
        return sorted(seen.values(), key=lambda reply: reply.failed != misses_first)

    def _reply(self, case: Case, attempt: ScoredTrial) -> Reply:
        output, shown_apart = attempt.output or {}, (self.fields.answer_path, self.fields.contexts_path)
        answer = clipped(self.fields.answer(output))
        unsupported = unsupported_claims(attempt.scores, claims_metrics(self.plan))
        others = {key: value for key, value in output.items() if not (key in shown_apart and value)}
        if transcript := view_transcript(self.plan, case, output):
            others = {key: value for key, value in others.items() if key not in SHOWN_AS_TRANSCRIPT}
        expected = case.expected.keys() - {"trajectory"} if transcript else case.expected
        details = (score.details or {} for score in attempt.scores.values())
        return Reply(
            attempt=attempt,
            missed=missed_metrics(self.plan, attempt.scores),
            answer=mark_claims(answer, (as_text(claim.get("text")) for claim in unsupported)) if answer else [],
            others=others,
            leading={key: value for key, value in others.items() if key in expected or not (answer or transcript)},
            contexts=self.fields.contexts(output),
            useful=next((each["useful"] for each in details if each.get("useful")), []),
            unsupported=unsupported,
            transcript=transcript,
        )


def standing_of(miss_rate: float, change: str | None) -> str:
    return GROUPS[change] if change else "passed" if not miss_rate else "failed" if miss_rate == 1 else "flaky"


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def claims_metrics(plan: Plan) -> tuple[str, ...]:
    """The metrics whose details hold an answer's own claims."""
    return tuple(scorer.claims_metric for scorer in plan.scorers if scorer.claims_metric)


def unsupported_claims(scores: Mapping[str, Score], metrics: Collection[str]) -> list[dict[str, Any]]:
    details = (scores[metric].details or {} for metric in metrics if metric in scores)
    return [claim for each in details for claim in each.get("claims") or () if claim.get("supported") is False]
