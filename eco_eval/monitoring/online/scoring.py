"""Applies the evaluation's own scorers to production's records, where no reference is needed."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.files.values import as_list
from eco_eval.golden.case import Case
from eco_eval.judges import LOCAL_MODELS, open_judge
from eco_eval.monitoring.traffic.record import Record, RecordReader
from eco_eval.plan.compile import compile_scorer, conventional_fields
from eco_eval.providers.embeddings import LOCAL_EMBEDDERS
from eco_eval.providers.session import Session
from eco_eval.run.engine import Engine
from eco_eval.scorers.abstention import Abstention
from eco_eval.scorers.base import Score, Scorer
from eco_eval.scorers.python import PythonScorer
from eco_eval.scorers.ragas import Ragas
from eco_eval.scorers.retrieval import CitationResolves
from eco_eval.scorers.trajectory import Trajectory
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.models import JudgeConfig
from eco_eval.transcript.output import with_answer_and_trajectory

LOOPBACK = ("127.0.0.1", "::1", "localhost")
NOT_LOGGED = Score(reason="not logged")
_NO_REFERENCE = Case("", {})


def online_scorers(ecosystem: Ecosystem, settings: EvaluationConfig) -> list[Scorer]:
    """The metrics that need no expected value; if there is none, RAGAS."""
    scorers = [
        compile_scorer(ecosystem, entry, ["evaluation", "metrics", i]) for i, entry in enumerate(settings.metrics)
    ]
    with ecosystem.code:
        for scorer in scorers:
            scorer.prepare(ecosystem.folder, [])
    usable = {scorer.id: scorer for scorer in scorers if _is_reference_free(scorer)} or {"ragas": Ragas(id="ragas")}
    wanted = settings.online.metrics if settings.online and settings.online.metrics is not None else list(usable)
    if unknown := [name for name in wanted if name not in usable]:
        problem = (
            f"{unknown[0]} cannot be scored online, where there is no expected value. Choose from: {', '.join(usable)}."
        )
        raise BadInput(ecosystem.source.fault(["evaluation", "online", "metrics"], problem))
    if any(usable[name].judged for name in wanted):
        _require_leave_to_share(ecosystem)
    return [usable[name] for name in wanted]


def _require_leave_to_share(ecosystem: Ecosystem) -> None:
    """A judge must see what the user saw: with both masked, a wrong phone number would match the right one."""
    settings, judge = ecosystem.config.monitoring, ecosystem.judge
    if not settings or settings.share_with_judge or not settings.mask:
        return
    for model in filter(None, (judge, judge.embeddings)):
        if model.model not in (*LOCAL_MODELS, *LOCAL_EMBEDDERS) and urlsplit(model.endpoint).hostname not in LOOPBACK:
            problem = (
                f"online scoring would send your users' words, unmasked, to {model.model}. To allow that, add "
                "`share_with_judge: true` here. Or leave the judged metrics out of evaluation.online.metrics."
            )
            raise BadInput(ecosystem.source.fault(["monitoring"], problem))


class RecordScorer:
    """Turns logged records into trials, and has the engine score them."""

    def __init__(self, scorers: list[Scorer], judge: JudgeConfig, reader: RecordReader, session: Session) -> None:
        self._scorers, self._reader, self._engine = scorers, reader, Engine(session, judge_config=judge)
        self._fields = conventional_fields(scorers)
        self._screen = open_judge(JudgeConfig(), session)

    def screen(self, record: Record) -> float | None:
        """Faithfulness by the keyless judge, or None if there is nothing to check. It may raise `CallFailed`."""
        if record.refused or not record.answer:
            return None
        if not (contexts := self._contexts(self.output(record))):
            return 0.0 if self._retrieved_nothing(record) else None
        claims = self._screen.support(record.query, record.answer, contexts)
        return sum(claim.supported for claim in claims) / len(claims) if claims else None

    def score(self, records: Sequence[Record], keep: Callable[[int, dict[str, Score]], None]) -> None:
        """`keep` gets each record's place and its scores by metric. One that lacks a field gets `NOT_LOGGED`."""
        outputs, found = list(map(self.output, records)), [dict[str, Score]() for _ in records]
        due: list[tuple[Scorer, int]] = []
        for at, record in enumerate(records):
            for scorer in self._scorers:
                if self._fits(scorer, record, outputs[at]):
                    due.append((scorer, at))
                elif not (record.refused or record.failed):
                    found[at] |= dict.fromkeys(scorer.metric_ids, NOT_LOGGED)
        awaited = Counter(at for _, at in due)

        def arrive(place: int, scores: Sequence[Score]) -> None:
            scorer, at = due[place]
            for metric, score in zip(scorer.metric_ids, scores, strict=True):
                if score.value is not None or score.error:
                    is_logged = self._counts(scorer, metric, records[at], outputs[at])
                    found[at][metric] = Score(score.value, score.error) if is_logged else NOT_LOGGED
            awaited[at] -= 1
            if not awaited[at]:
                keep(at, found[at])

        for at in set(range(len(records))) - awaited.keys():
            keep(at, found[at])
        self._engine.score_each([(scorer, self._case(records[at]), outputs[at]) for scorer, at in due], arrive)

    def output(self, record: Record) -> dict[str, Any]:
        """The record in the shape of a target's output."""
        fields, vector = self._fields, self._reader.paths["embedding"]
        output = {name: value for name, value in record.row.items() if value is not None and name != vector}
        if isinstance(cited := output.get(fields.citations_path), str):
            with suppress(ValueError):  # a table's cell
                output[fields.citations_path] = as_list(cited)
        known = {
            fields.answer_path: record.answer,
            fields.contexts_path: msgspec.to_builtins(self._reader.contexts(record.row)) or None,
            fields.abstained_path: record.abstained,
            "retrieval_score": record.retrieval_score,
            "confidence": record.confidence,
            "messages": self._reader.messages(record.row) or None,
        }
        return with_answer_and_trajectory(output | {name: value for name, value in known.items() if value is not None})

    def _fits(self, scorer: Scorer, record: Record, output: dict[str, Any]) -> bool:
        """Nobody knows whether a refusal was right, so the refusal monitor counts those. Its tool calls still count."""
        if isinstance(scorer, Trajectory):
            return lookup(output, scorer.output_path) is not MISSING
        path = getattr(scorer, "field", None) or self._fields.answer_path
        if isinstance(scorer, CitationResolves) and path == "*":
            path = scorer.fields.citations_path
        has_failed = record.failed and not record.answer
        return not (record.refused or has_failed) and lookup(output, path) is not MISSING

    def _counts(self, scorer: Scorer, metric: str, record: Record, output: dict[str, Any]) -> bool:
        """Of RAGAS's parts, only relevance can be judged where contexts are not logged. An empty list was logged."""
        if not isinstance(scorer, Ragas) or metric == "answer_relevance":
            return True
        return self._retrieved_nothing(record) or bool(self._contexts(output))

    def _retrieved_nothing(self, record: Record) -> bool:
        """Whether the record has a list of contexts, which may be in a table's cell. Ask only if it has no passages."""
        logged = self._reader.value(record.row, "contexts")
        return isinstance(logged, list) or (isinstance(logged, str) and logged.strip().startswith("["))

    def _case(self, record: Record) -> Case:
        inputs = {self._fields.question_path: record.query} | record.inputs
        labels = {"language": record.language} if record.language else {}
        return Case(record.id or str(record.key), inputs, {}, labels)

    def _contexts(self, output: dict[str, Any]) -> list[str]:
        return [passage.text for passage in self._fields.contexts(output) if passage.text.strip()]


def _is_reference_free(scorer: Scorer) -> bool:
    if isinstance(scorer, PythonScorer):
        return "expected" not in (*scorer.prepared["by_position"], *scorer.prepared["by_name"].values())
    return not (isinstance(scorer, Abstention) or scorer.needs_opponent) and scorer.applies(_NO_REFERENCE)
