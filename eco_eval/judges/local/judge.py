"""A judge that needs no key: entailment models for support and correctness, and embeddings for relevance."""

import os
from collections.abc import Sequence
from functools import lru_cache

from eco_eval.errors import CallFailed
from eco_eval.judges.base import Claim, FactCheck, Grade, Relevance, Retrieval
from eco_eval.judges.local.correctness import check_facts
from eco_eval.judges.local.support import ONLY_SMALL_TALK, check_claims, small_talk
from eco_eval.judges.local.words import (
    Sentence,
    Source,
    language_in,
    prose,
    read,
    read_sentences,
    share,
    source_of,
    weight,
)
from eco_eval.providers.entailment import LARGE, MULTILINGUAL, SMALL, EntailmentModel
from eco_eval.providers.local_embedder import LocalEmbedder, embedder_for
from eco_eval.providers.session import Session, Usage
from eco_eval.spec.models import JudgeConfig

UNRELATED, ANSWERING = 0.1, 0.6
"""The cosines with a question that are typical of a sentence on another subject, and of one that answers it."""
REPEATS = 0.9
HOLDS_FACT = 0.5
"""A context is useful if it holds this much of one of the reference's facts."""
REMEMBERED = 4096
"""Replicates and variants often give the same output, and most retrieve the same contexts."""
_claims, _facts = lru_cache(REMEMBERED)(check_claims), lru_cache(REMEMBERED)(check_facts)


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
        return relevance(question, answer, tuple(contexts), language_in(question, answer, contexts))

    def retrieval(self, question: str, reference: str, contexts: Sequence[str]) -> Retrieval:
        language = language_in(question, reference, contexts)
        useful = [is_useful(question, reference, context, language) for context in contexts]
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

    def grade(self, *_: object, **__: object) -> Grade:
        raise CallFailed("the local judge cannot grade against free-text criteria; name an LLM under judge.model")

    prefer = grade

    def _check(self, question: str, text: str, contexts: Sequence[str], cut_off: float) -> list[Claim]:
        language = language_in(question, text, contexts)
        model: EntailmentModel = self._english if language == "en" else MULTILINGUAL
        return list(_claims(question, text, tuple(contexts), language, model, cut_off))


@lru_cache(REMEMBERED)
def relevance(question: str, answer: str, contexts: Sequence[str], language: str) -> Relevance:
    """Mostly for the sentence that answers best, so that a model is not marked down for explaining more."""
    asked, source = read(question[-2000:], language), source_of(tuple(contexts), language)
    sentences, said = read_sentences(answer, language), read(answer, language)
    if all(each.plain.endswith("?") for each in sentences):
        return Relevance(0.0, evasive=True, reason="the answer only asks a question")
    if not any(word.weight > 0.1 for word in said.beyond(asked)) and _repeats(said, asked, language):
        return Relevance(0.0, evasive=True, reason="the answer only repeats the question")
    # A fragment such as "308" resembles no question, so it is read in the sentence that it was taken from.
    quoted = _quoted_from(said, asked, source) if len(sentences) == 1 else None
    texts = [each.text for each in (sentences if quoted is None else [said, quoted])]
    values = _closeness(question, texts, language)
    if quoted:
        return Relevance(max(values), reason=f"read in its sentence: {quoted.text}")
    if max(values) < 0.5 and all(small_talk(each, source, language) >= ONLY_SMALL_TALK for each in sentences):
        return Relevance(0.0, evasive=True, reason="the answer says nothing")
    return Relevance(round(0.9 * max(values) + 0.1 * sum(values) / len(values), 3))


@lru_cache(REMEMBERED)
def is_useful(question: str, reference: str, context: str, language: str) -> bool:
    """With no reference, a context is useful if its sentences that are closest to the question address it."""
    asked, source = read(question[-2000:], language), source_of((context,), language)
    if not reference:
        return bool(source.sentences) and _closeness(question, [prose(source.premise(asked.words))], language)[0] >= 0.5
    # Holding a bare "four" counts only on the question's subject.
    on_subject = not asked.telling or any(word.key in source.holders for word in asked.telling)
    for fact in read_sentences(reference, language):
        news = [word for word in fact.beyond(asked) if word in fact.telling]
        if share(news or asked.telling, source.holders) > HOLDS_FACT and (on_subject or weight(news) > 2):
            return True
    return False


def _closeness(question: str, texts: list[str], language: str) -> list[float]:
    english = language == "en" and LocalEmbedder().reads(question)
    if not english:
        embedder_for(f"{question[:200]} {texts[0]}")  # raises if no model reads the language
    vectors = LocalEmbedder(multilingual=not english).embed([question, *texts])
    return [
        round(float(each), 3) for each in ((vectors[1:] @ vectors[0] - UNRELATED) / (ANSWERING - UNRELATED)).clip(0, 1)
    ]


def _repeats(said: Sentence, asked: Sentence, language: str) -> bool:
    """An answer that picks one of the question's options has less of it, and "We ship there" answers a yes or no."""
    wants_more = language == "en" and asked.plain.lower().startswith(("wh", "how"))
    return said.keys == asked.keys or (wants_more and share(asked.telling, said.keys) >= REPEATS)


def _quoted_from(said: Sentence, asked: Sentence, source: Source) -> Sentence | None:
    """A bare "Yes" or "No" has no word to look for, and is read in the sentence that is closest to the question."""
    keys = {word.key for word in said.telling if word.weight > 0.6 or word.key in source.holders}
    if not keys and len(said.words) > 1:
        return None
    near = source.nearest([*said.words, *asked.words], 30) + source.nearest(said.words)
    holder = next((source.sentences[index] for index in near if keys <= source.sentences[index].keys), None)
    return holder if holder and len(keys) < 0.8 * len(holder.telling) else None
