"""A chat model as the judge, and what it is likely to cost. A judgement is one call, unless its contexts are long."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil

from eco_eval.errors import CallFailed
from eco_eval.judges.base import Claim, FactCheck, Grade, JudgeTask, Relevance, Retrieval
from eco_eval.judges.llm.examiner import Examiner, VerdictCache
from eco_eval.judges.llm.prompts import (
    Prompt,
    batches,
    claims_prompt,
    correctness_prompt,
    grade_prompt,
    identity,
    preference_prompt,
    relevance_prompt,
    with_examples,
)
from eco_eval.judges.llm.replies import Guesses, Verdicts, read_grade, read_guesses, read_preference, read_verdicts
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.billing import Forecast, guess_tokens
from eco_eval.providers.chat import Chat
from eco_eval.providers.embeddings import Embedder, open_embedder
from eco_eval.providers.failures import TooLong
from eco_eval.providers.local_embedder import embedder_for
from eco_eval.providers.session import Session
from eco_eval.spec.models import JudgeConfig

SENTENCES_A_CALL = 20
LEAST_ROOM = 500
MOST_CALLS = 100
"""For one judgement. A runaway output must not run up the bill."""


@dataclass
class _Inquiry:
    """A text that is being checked against contexts, and what the calls so far have found."""

    question: str
    text: str
    contexts: Sequence[str]
    rate_contexts: bool = False
    references: Sequence[str] = ()
    """If given, the first call also checks the text against these."""
    correctness: FactCheck | None = None


class LlmJudge:
    """A `Judge` that asks a chat model."""

    def __init__(self, config: JudgeConfig, session: Session) -> None:
        # Spare threads keep every slot busy while others embed, back off or wait for a shared verdict.
        self.threads = min(8 * session.concurrency, session.concurrency + 128)
        self._guidance, self._lessons = config.guidance, list(config.learned.values())
        self._room = config.max_context_chars
        self._embedder = open_embedder(config.embeddings, session) if config.embeddings else None
        self._first_to_embed = threading.Lock()
        self._cache = VerdictCache(session, [identity(config), session.judge_revision])
        self._examiner = Examiner(Chat(config, session, "judge"), self._cache, session.judge_revision)

    def support(self, question: str, answer: str, contexts: Sequence[str]) -> list[Claim]:
        return self._check(_Inquiry(question, answer, contexts)).facts

    def retrieval(self, question: str, reference: str, contexts: Sequence[str]) -> Retrieval:
        return self._check(_Inquiry(question, reference, contexts, rate_contexts=True))

    def correctness(self, question: str, answer: str, references: Sequence[str]) -> FactCheck:
        found = self._examiner.ask(
            self._taught(correctness_prompt(question, answer, references)), Verdicts, read_verdicts
        )
        assert found.correctness is not None
        return found.correctness

    def support_and_correctness(
        self, question: str, answer: str, contexts: Sequence[str], references: Sequence[str]
    ) -> tuple[list[Claim], FactCheck]:
        claims = self._check(inquiry := _Inquiry(question, answer, contexts, references=references)).facts
        return claims, inquiry.correctness or self.correctness(question, answer, references)

    def relevance(self, question: str, answer: str, contexts: Sequence[str] = ()) -> Relevance:
        # One thread loads the local embedder while the others wait for replies, so that they need not wait for it.
        if not self._embedder and self._first_to_embed.acquire(blocking=False):
            with suppress(CallFailed):
                answer_similarity(question, [answer[:200]])
        guesses = self._examiner.ask(relevance_prompt(answer), Guesses, read_guesses)
        if guesses.evasive:
            return Relevance(0.0, evasive=True, reason="The answer is evasive.")
        return Relevance(
            self._similarity(question, guesses.questions), reason=f"It answers: {' | '.join(guesses.questions)}"
        )

    def grade(self, criteria: str, question: str, answer: str, reference: str | None) -> Grade:
        return self._examiner.ask(self._taught(grade_prompt(criteria, question, answer, reference)), Grade, read_grade)

    def prefer(self, criteria: str, question: str, first: str, second: str, reference: str | None) -> Grade:
        prompt = preference_prompt(criteria, question, first, second, reference)
        return self._examiner.ask(self._taught(prompt), Grade, read_preference)

    def _taught(self, prompt: Prompt) -> Prompt:
        return with_examples(prompt, self._lessons).guided_by(self._guidance)

    def _similarity(self, question: str, guesses: list[str]) -> float:
        if not (embedder := self._embedder):
            return answer_similarity(question, guesses)
        request = [embedder.name, question, guesses]
        return self._cache.get(request, float, lambda: (answer_similarity(question, guesses, embedder), None))

    def _check(self, inquiry: _Inquiry) -> Retrieval:
        text = inquiry.text
        # A structured output is shown whole: its parts mean nothing alone.
        sentences = [text] if text.lstrip().startswith(('{"', "[{", '["')) else split_sentences(text)
        room = self._room
        while True:
            try:
                return self._check_within(room, inquiry, sentences)
            except TooLong as failure:
                room = min(room, sum(map(len, inquiry.contexts))) // 2
                if room < LEAST_ROOM:
                    raise CallFailed(f"The judge's context window is too small for this sample: {failure}") from None

    def _check_within(self, room: int, inquiry: _Inquiry, sentences: list[str]) -> Retrieval:
        groups, useful = batches(inquiry.contexts, room), [False] * len(inquiry.contexts)
        if len(groups) * ceil((len(sentences) or 1) / SENTENCES_A_CALL) > MOST_CALLS:
            raise CallFailed(f"Judging this would take over {MOST_CALLS} calls: the text or its contexts are too long")
        claims = [Claim(sentence, False, reason="Nothing was retrieved.") for sentence in sentences]
        for number, group in enumerate(groups):
            # The first group of contexts fixes the claims. Later ones can only find support for them.
            open_claims = [claim for claim in claims if inquiry.rate_contexts or not claim.supported]
            found = self._ask(inquiry, [claim.text for claim in open_claims], group, useful)
            if number == 0:
                claims = [claim for parts in found for claim in parts]
                continue
            for claim, parts in zip(open_claims, found, strict=True):
                if not claim.supported and parts and all(part.supported for part in parts):
                    claim.supported, claim.evidence, claim.reason = True, parts[0].evidence, parts[0].reason
        return Retrieval(useful, claims)

    def _ask(
        self, inquiry: _Inquiry, texts: list[str], group: list[tuple[int, str]], useful: list[bool]
    ) -> list[list[Claim]]:
        """Each text's claims. Contexts that prove useful are marked in `useful`, even when there is no text."""
        claims = []
        for start in range(0, len(texts) or inquiry.rate_contexts, SENTENCES_A_CALL):
            some = texts[start : start + SENTENCES_A_CALL]
            prompt = claims_prompt(inquiry.question, some, [piece for _, piece in group], inquiry.rate_contexts)
            if inquiry.references and inquiry.correctness is None:
                prompt = correctness_prompt(inquiry.question, inquiry.text, inquiry.references, support=prompt)
            verdicts = self._examiner.ask(self._taught(prompt), Verdicts, read_verdicts)
            inquiry.correctness = inquiry.correctness or verdicts.correctness
            claims += verdicts.claims
            for (index, _), is_useful in zip(group, verdicts.useful, strict=False):
                useful[index] |= is_useful
        return claims


def answer_similarity(question: str, texts: Sequence[str], embedder: Embedder | None = None) -> float:
    """The mean cosine, limited to between 0 and 1. By default a local model for the language is used."""
    import numpy as np

    if not texts:
        raise CallFailed("there is no text to compare with the question")
    embedder = embedder or embedder_for(" ".join([question[:200], *texts]))
    distinct = list(dict.fromkeys([question, *texts]))
    vectors = np.asarray(embedder.embed(distinct), dtype=float)[[distinct.index(text) for text in (question, *texts)]]
    lengths = np.linalg.norm(vectors, axis=1)
    if not np.all(np.isfinite(lengths) & (lengths > 0)):
        raise CallFailed(f"{embedder.name} gave a vector with no direction")
    cosines = vectors[1:] @ vectors[0] / (lengths[1:] * lengths[0])
    return round(float(np.clip(cosines.mean(), 0, 1)), 5)


TYPICAL_ANSWER = ("A" * 98 + ". ") * 3
TYPICAL_CONTEXTS = ("c" * 600,) * 5
TOKENS_A_TEXT = {"S": 100, "R": 100, "C": 30}
"""What the judge writes about a sentence, a reference, and a context that it is asked to rate."""
TOKENS_A_FIELD = 25


def estimate(
    config: JudgeConfig,
    tasks: Sequence[JudgeTask],
    question: str,
    reference: str | None,
    answer: str,
    contexts: Sequence[str],
) -> list[Forecast]:
    """Each call of one sample. An answer or contexts that do not exist yet are taken to be of typical size."""
    answer, contexts = answer or TYPICAL_ANSWER, contexts or TYPICAL_CONTEXTS
    groups = [[piece for _, piece in group] for group in batches(contexts, config.max_context_chars)]
    references = [reference] if reference else []
    prompts = {
        "support": [claims_prompt(question, split_sentences(answer), group, False) for group in groups],
        "retrieval": [claims_prompt(question, split_sentences(reference or ""), group, True) for group in groups],
        "relevance": [relevance_prompt(answer)],
        "correctness": [correctness_prompt(question, answer, references)] if references else [],
        "grade": [grade_prompt("", question, answer, reference)],
        "preference": [preference_prompt("", question, answer, answer, reference)] * 2,
    }
    if references and {"support", "correctness"} <= set(tasks):
        prompts["support"][0] = correctness_prompt(question, answer, references, support=prompts["support"][0])
        prompts["correctness"] = []
    return [
        Forecast.of_call(
            config,
            guess_tokens([prompt.instructions, *prompt.texts.values(), str(prompt.schema)]),
            _reply_tokens(prompt),
        )
        for task in tasks
        for prompt in (with_examples(bare, config.learned.values()) for bare in prompts[task])
    ]


def _reply_tokens(prompt: Prompt) -> int:
    fields = prompt.schema["required"]
    discussed = [name[0] for name in prompt.texts if name[0] in "SR" or (name[0] == "C" and "contexts" in fields)]
    return sum(TOKENS_A_TEXT[letter] for letter in discussed) or TOKENS_A_FIELD * len(fields)
