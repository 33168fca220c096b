"""A judge that needs no key: word checks for support, and local embeddings for relevance."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from eco_eval.errors import CallFailed
from eco_eval.judges.base import Claim, FactCheck, Grade, Relevance, Retrieval
from eco_eval.judges.correctness.fact_check import check_facts
from eco_eval.judges.local import nli
from eco_eval.judges.local.evidence import evidence_in
from eco_eval.judges.local.findings import examine, is_retelling
from eco_eval.judges.local.relevance import relevance
from eco_eval.judges.local.verdicts import WEIGHTS, Reading, verdicts
from eco_eval.judges.reading.languages import answer_language, other_languages, readable
from eco_eval.judges.reading.lexicon import lexicon
from eco_eval.judges.reading.records import is_record
from eco_eval.judges.reading.statement import read_source
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.language import language_name, language_of
from eco_eval.providers.local_embedder import LocalEmbedder
from eco_eval.providers.session import Session, Usage
from eco_eval.spec.models import JudgeConfig

REMEMBERED = 4096
TRANSLATION = 0.5
"""From this cosine on, a sentence in another language may be what a claim was translated from."""
SUMMARIES = "Some answers are summaries, on which the local judge is little better than chance (0.6; a coin gets 0.5)."
FROM_RECORDS = "Some answers are written from JSON records, on which the local judge gets one in four wrong."
WAY_OUT = "To trust single verdicts, name an LLM under judge.model. Label some outputs to measure a judge on yours."
_correctness = lru_cache(REMEMBERED)(check_facts)


class LocalJudge:
    """The judge named `local`. As `local-nli`, it also asks an entailment model."""

    threads = 1

    def __init__(self, config: JudgeConfig, session: Session) -> None:
        self._entails = config.model == "local-nli"
        self._meter = session.meter
        self._cut_offs = {lesson.task: lesson.cut_off for lesson in config.learned.values()}
        if self._entails:
            nli.require_extra()
        if config.embeddings:
            self._meter.record("judge", Usage(notes={"judge.embeddings is for LLM judges: a local judge has its own."}))

    def support(self, question: str, answer: str, contexts: Sequence[str]) -> list[Claim]:
        return self._check(question, answer, contexts, self._cut_offs.get("support", 0.5))

    def relevance(self, question: str, answer: str, contexts: Sequence[str] = ()) -> Relevance:
        return _relevance(question, answer, tuple(contexts))

    def retrieval(self, question: str, reference: str, contexts: Sequence[str]) -> Retrieval:
        useful = [_is_useful(question, reference, context) for context in contexts]
        return Retrieval(useful, self._check(question, reference, contexts, 0.5))

    def correctness(self, question: str, answer: str, references: Sequence[str]) -> FactCheck:
        check = _correctness(question, answer, tuple(references))
        if not (cut_off := self._cut_offs.get("correctness")):
            return check
        # The scale is stretched, so that an answer is still right from one half up.
        above = check.value - cut_off
        return replace(check, value=round(0.5 + 0.5 * above / (1 - cut_off if above > 0 else cut_off), 4))

    def support_and_correctness(
        self, question: str, answer: str, contexts: Sequence[str], references: Sequence[str]
    ) -> tuple[list[Claim], FactCheck]:
        return self.support(question, answer, contexts), self.correctness(question, answer, references)

    def grade(self, criteria: str, question: str, answer: str, reference: str | None) -> Grade:
        raise CallFailed("the local judge cannot grade against free-text criteria; name an LLM under judge.model")

    def _check(self, question: str, answer: str, contexts: Sequence[str], cut_off: float) -> list[Claim]:
        entails = self._entails and answer_language(question, answer, contexts) == "en"
        if self._entails and not entails:
            self._meter.record("judge", Usage(notes={"local-nli checks entailment in English, and words elsewhere."}))
        claims, weak_spot = _support(question, answer, tuple(contexts), entails, cut_off)
        if weak_spot:
            self._meter.record("judge", Usage(notes={f"{weak_spot} {WAY_OUT}"}))
        return list(claims)


def read_answer(question: str, answer: str, contexts: tuple[str, ...], language: str, entails: bool) -> Reading:
    """What speaks against each claim, before the fitted weights are applied."""
    evidence = evidence_in(contexts, lexicon(language))
    findings = examine(question, answer, evidence)
    doubts = nli.second_opinions(findings, evidence) if entails else [1.0] * len(findings)
    return Reading(findings, language == "en", is_retelling(question, evidence), doubts)


@lru_cache(REMEMBERED)
def _support(
    question: str, answer: str, contexts: tuple[str, ...], entails: bool, cut_off: float
) -> tuple[list[Claim], str]:
    language = answer_language(question, answer, contexts)
    reading = read_answer(question, answer, contexts, language, entails)
    claims = verdicts(reading, WEIGHTS, cut_off)
    if unsupported := [claim.text for claim in claims if not claim.supported]:
        _rule_out_translation(unsupported, language, contexts)
    if not reading.retelling or len(claims) < 2:
        return claims, ""
    return claims, FROM_RECORDS if any(map(is_record, contexts)) else SUMMARIES


def _rule_out_translation(claims: list[str], language: str, contexts: Sequence[str]) -> None:
    """Words cannot be matched across languages, so a claim that may be a translation gets no verdict."""
    foreign = other_languages(contexts, language)
    if len(foreign) < len(set(contexts)):
        return
    embedder = LocalEmbedder(multilingual=True)
    for context, own in foreign.items():
        readable(context)
        vectors = embedder.embed([*claims, *split_sentences(context)])
        if (vectors[: len(claims)] @ vectors[len(claims) :].T >= TRANSLATION).any():
            raise CallFailed(
                f"the local judge cannot check text in {language_name(language)} against contexts in "
                f"{language_name(own)}; an LLM judge can"
            )


@lru_cache(REMEMBERED)
def _relevance(question: str, answer: str, contexts: tuple[str, ...]) -> Relevance:
    language = answer_language(question, answer, contexts)
    english = language == "en" and language_of(question, ["en"]) == "en"
    if not english:
        readable(f"{question[:200]} {answer}")
    return relevance(question, answer, contexts, lexicon(language), LocalEmbedder(multilingual=not english))


@lru_cache(REMEMBERED)
def _is_useful(question: str, reference: str, context: str) -> bool:
    """It holds most of one of the reference's facts. Holding a bare "four" counts only on the question's subject."""
    words = lexicon(answer_language(question, reference, [context]))
    evidence, asked = evidence_in((context,), words), read_source(question[-2000:], words)
    on_subject = not asked.terms or any(map(evidence.holds, asked.terms))
    return any(
        not finding.conflict and 2 * len(finding.missing) < finding.telling and (on_subject or finding.telling > 2)
        for finding in examine(question, reference, evidence)
    )
