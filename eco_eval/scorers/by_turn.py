"""Applies any scorer to a conversation: to each turn that expects something, and to the whole."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from msgspec.structs import replace

from eco_eval.golden.case import Case, TurnCase, parts_of
from eco_eval.messages import Message, about
from eco_eval.scorers.base import NOT_APPLICABLE, Sample, Score, Scorer, cells_of, with_cells
from eco_eval.transcript.output import taken_turns

NEVER_REACHED = "the conversation ended before it"


def scored_parts(scorer: Scorer, case: Case) -> list[Case]:
    """The parts of a case that this scorer gives a score. A plain case is its own only part."""
    *turns, whole = parts_of(case)
    if turns and not whole.expected and not scorer.sees_whole_conversation:
        return [turn for turn in turns if scorer.applies(turn)]
    return [part for part in (*turns, whole) if scorer.applies(part)]


def outputs_of(parts: Sequence[Case], output: dict[str, Any]) -> Iterator[tuple[Case, dict[str, Any] | None]]:
    """Each part with its own output. A turn has none if a recorded conversation ended before it."""
    turns = taken_turns(output) if isinstance(parts[0], TurnCase) else []
    for part in parts:
        if isinstance(part, TurnCase):
            yield part, turns[part.number - 1].output if part.number <= len(turns) else None
        else:
            yield part, output


def conversation_scores(scorer: Scorer, sample: Sample) -> tuple[Score, ...]:
    """One score for each of the scorer's metrics. The scorer must apply to some part of the conversation."""
    parts = scored_parts(scorer, sample.case)
    scores = [
        tuple(replace(miss, reason=NEVER_REACHED) for miss in scorer.misses(part))
        if output is None
        else scorer.scores(Sample(part, output, sample.judge, sample.replicate))
        for part, output in outputs_of(parts, sample.output)
    ]
    return _combined(scorer, parts, scores)


def misses(scorer: Scorer, case: Case) -> tuple[Score, ...]:
    """The scores of a case on which the target failed."""
    if not case.conversation:
        return scorer.misses(case) if scorer.applies(case) else (NOT_APPLICABLE,) * len(scorer.metric_ids)
    parts = scored_parts(scorer, case)
    found = _combined(scorer, parts, [scorer.misses(part) for part in parts])
    return tuple(
        score
        if score.value is None
        else with_cells(Score(score.value, None, "the target failed", score.weight), cells_of(score))
        for score in found
    )


def conversation_faults(scorer: Scorer, case: Case) -> Iterator[str | Message]:
    """What is wrong with the expectations that a conversation has. It need not have any in a given part."""
    for part in parts_of(case):
        if part.expected or scorer.applies(part):
            for fault in scorer.case_faults(part):
                yield about(f"turn {part.number}", fault) if isinstance(part, TurnCase) else fault


def _combined(scorer: Scorer, parts: Sequence[Case], scores: Sequence[tuple[Score, ...]]) -> tuple[Score, ...]:
    if not parts:
        return (NOT_APPLICABLE,) * len(scorer.metric_ids)
    by_metric = zip(scorer.metric_ids, zip(*scores, strict=True), strict=True)
    return tuple(_one_score(scorer, metric, parts, of_metric) for metric, of_metric in by_metric)


def _one_score(scorer: Scorer, metric: str, parts: Sequence[Case], scores: Sequence[Score]) -> Score:
    """A conversation is right only if every part is. A judge's other grades are averaged, since each is noisy."""
    if failed := next((score for score in scores if score.error is not None), None):
        return failed
    valued = [(score.value, part, score) for part, score in zip(parts, scores, strict=True) if score.value is not None]
    if not valued:
        return scores[-1]
    worst_of = max if scorer.lower_is_better else min
    value, part, worst = worst_of(valued, key=lambda found: found[0])
    by_turn = {str(part.number): value for value, part, _ in valued if isinstance(part, TurnCase)}
    is_averaged = scorer.judged and scorer.graded and scorer.measure(metric) != "correctness"
    whole = Score(
        fmean(value for value, _, _ in valued) if is_averaged else value,
        reason=placed(part, worst.reason) if worst.reason else "",
        weight=max(score.weight for _, _, score in valued),
        details=(worst.details or {}) | {"turns": by_turn} if by_turn else worst.details,
    )
    return with_cells(whole, (cell for score in scores for cell in cells_of(score)))


def placed(part: Case, text: str) -> str:
    """A reason or a fault, with the turn that it is about."""
    return f"turn {part.number}: {text}" if isinstance(part, TurnCase) else text
