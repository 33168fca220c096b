"""A judge that needs no key: entailment models for support and correctness, and embeddings for relevance."""

import os
from collections.abc import Sequence
from functools import lru_cache

from eco_eval.errors import CallFailed
from eco_eval.judges.base import Claim, FactCheck, Grade, Relevance, Retrieval
from eco_eval.judges.local.correctness import check_facts
from eco_eval.judges.local.relevance import is_useful, relevance
from eco_eval.judges.local.support import check_claims
from eco_eval.judges.local.words import language_in
from eco_eval.providers.entailment import LARGE, MULTILINGUAL, SMALL, EntailmentModel
from eco_eval.providers.session import Session, Usage
from eco_eval.spec.models import JudgeConfig

REMEMBERED = 4096
"""Replicates and variants often give the same output, and most retrieve the same contexts."""
_claims, _facts = lru_cache(REMEMBERED)(check_claims), lru_cache(REMEMBERED)(check_facts)
_relevance, _is_useful = lru_cache(REMEMBERED)(relevance), lru_cache(REMEMBERED)(is_useful)


class LocalJudge:
    """The judge named `local`. As `local-nli`, it has the large model read all English that the small one would."""

    threads = min(os.cpu_count() or 1, 8)

    def __init__(self, config: JudgeConfig, session: Session) -> None:
        self._english = LARGE if config.model == "local-nli" else SMALL
        self._cut_offs = {lesson.task: lesson.cut_off for lesson in config.learned.values()}
        if config.embeddings:
            note = "judge.embeddings is for LLM judges: a local judge has its own."
            session.meter.record("judge", Usage(notes={note}))

    def support(self, question: str, answer: str, contexts: Sequence[str]) -> list[Claim]:
        return self._check(question, answer, contexts, self._cut_offs.get("support", 0.5))

    def relevance(self, question: str, answer: str, contexts: Sequence[str] = ()) -> Relevance:
        return _relevance(question, answer, tuple(contexts), language_in(question, answer, contexts))

    def retrieval(self, question: str, reference: str, contexts: Sequence[str]) -> Retrieval:
        language = language_in(question, reference, contexts)
        useful = [_is_useful(question, reference, context, language) for context in contexts]
        return Retrieval(useful, self._check(question, reference, contexts, 0.5) if reference else [])

    def correctness(self, question: str, answer: str, references: Sequence[str]) -> FactCheck:
        language = language_in(question, answer)
        models = (
            (self._english, LARGE) if language == language_in(question, references[0]) == "en" else (MULTILINGUAL,) * 2
        )
        return _facts(question, answer, tuple(references), language, models, self._cut_offs.get("correctness", 0.5))

    def support_and_correctness(
        self, question: str, answer: str, contexts: Sequence[str], references: Sequence[str]
    ) -> tuple[list[Claim], FactCheck]:
        return self.support(question, answer, contexts), self.correctness(question, answer, references)

    def grade(self, criteria: str, question: str, answer: str, reference: str | None) -> Grade:
        raise CallFailed("the local judge cannot grade against free-text criteria; name an LLM under judge.model")

    def _check(self, question: str, text: str, contexts: Sequence[str], cut_off: float) -> list[Claim]:
        language = language_in(question, text, contexts)
        model: EntailmentModel = self._english if language == "en" else MULTILINGUAL
        return list(_claims(question, text, tuple(contexts), language, model, cut_off))
