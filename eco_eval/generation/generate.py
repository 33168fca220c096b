"""Asks for questions in rounds, until enough new ones are kept or the tries are used up."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np

from eco_eval.errors import CallFailed, CannotMeasure
from eco_eval.files.plain_text import bare
from eco_eval.generation.passages import Assigner, Assignment, Corpus, QuestionKind, still_wanted, wanted_kinds
from eco_eval.generation.writer import (
    PASSAGES_SEARCHED,
    Writer,
    Written,
    answering_prompt,
    confirming_prompt,
    writing_prompt,
)
from eco_eval.progress import Task, track
from eco_eval.providers.billing import Forecast, guess_tokens
from eco_eval.providers.embeddings import Embedder
from eco_eval.providers.local_embedder import embedder_for
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig

TRIES_A_CASE = 4
TRIES_FOR_ITS_KIND = 3
"""A kind that the model cannot write gives its last try to a factual question."""
USUAL_TRIES = 1.5
TOKENS_WRITTEN, TOKENS_CHECKED = 120, 20
UNUSABLE = "the model gave no usable reply"
SAME_QUESTION = 0.92
SAME_WITH_SAME_ANSWER = 0.7


class Generation:
    """Writes cases in rounds. `known` has the question and answer of each existing case, to avoid repeats."""

    def __init__(self, corpus: Corpus, model: ModelConfig, session: Session, known: Sequence[tuple[str, str]]) -> None:
        self._corpus, self._concurrency = corpus, session.concurrency
        self._writer, self._assigner = Writer(model, corpus, session), Assigner(corpus)
        sample = " ".join(passage.text[:200] for passage in corpus.passages[:: len(corpus.passages) // 10 + 1])
        self._asked = AskedQuestions(embedder_for(sample), known)
        self.kept: list[Written] = []
        self.dropped = Counter[str]()
        """How many were dropped for each reason."""
        self.stopped: str | None = None
        """Why fewer were kept than were wanted."""
        self._first_error: str | None = None

    @property
    def tried(self) -> int:
        return len(self.kept) + self.dropped.total()

    def run(self, cases: int) -> None:
        wanted = wanted_kinds(cases, self._corpus)
        with track("Writing cases", cases) as task:
            while not self.stopped and (kinds := self._next_kinds(wanted)):
                self._round(self._assigner.assign(kinds), task)
                if self.dropped[UNUSABLE] == self.tried > 0:
                    self.stopped = f"No call to the model gave a usable reply. The first: {self._first_error}"
        if len(self.kept) < cases and not self.stopped:
            self.stopped = f"Gave up after {TRIES_A_CASE} tries for each case. Use a stronger model, or more documents."

    def _next_kinds(self, wanted: list[QuestionKind]) -> list[QuestionKind]:
        kept, tried = self.kept, self.tried
        room = min(len(wanted) - len(kept), TRIES_A_CASE * len(wanted) - tried)
        if (tries_left := TRIES_FOR_ITS_KIND * len(wanted) - tried) <= 0:
            return ["factual"] * room
        return still_wanted(wanted, [each.kind for each in kept])[: min(room, tries_left)]

    def _round(self, assignments: list[Assignment], task: Task) -> None:
        """Results are taken in order, so that a resumed run makes the same choices and finds its stored replies."""
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            for assignment, future in [(each, pool.submit(self._writer.write, each)) for each in assignments]:
                try:
                    self._take(assignment, future.result())
                except CallFailed as failure:
                    self.dropped[UNUSABLE] += 1
                    self._first_error = self._first_error or str(failure)
                except CannotMeasure as reason:
                    # Questions that are finished or under way were paid for, and are still taken.
                    self.stopped = self.stopped or str(reason)
                    pool.shutdown(wait=False, cancel_futures=True)
                except CancelledError:
                    break
                task.done = len(self.kept)
        finally:
            pool.shutdown(cancel_futures=True)

    def _take(self, assignment: Assignment, written: Written) -> None:
        self._assigner.remember(assignment, written.question)
        if written.flaw:
            self.dropped[written.flaw] += 1
        elif self._asked.add_if_new(written.question, written.answer):
            self.kept.append(written)
        else:
            self.dropped["it is nearly the same as another case"] += 1


def forecast(corpus: Corpus, model: ModelConfig, cases: int) -> Forecast:
    """What writing this many cases is likely to use, if two tries in three are kept. No call is made."""
    calls = []
    sample = wanted_kinds(min(cases, 50), corpus)
    assignments = Assigner(corpus).assign(sample)
    for assignment in assignments:
        texts = [passage.text for passage in assignment.passages]
        check = confirming_prompt("", "", [text[:300] for text in texts])
        if assignment.kind == "unanswerable":
            check = answering_prompt("", texts * min(PASSAGES_SEARCHED, len(corpus.passages)))
        for prompt, written in ((writing_prompt(assignment), TOKENS_WRITTEN), (check, TOKENS_CHECKED)):
            sent = guess_tokens([str(prompt.schema), *(message["content"] for message in prompt.messages())])
            calls.append(Forecast.of_call(model, sent, written))
    return Forecast.total(calls, USUAL_TRIES * cases / len(assignments))


class AskedQuestions:
    """Remembers questions. Two are the same if they mean almost the same, or are close and have the same answer."""

    def __init__(self, embedder: Embedder, answered: Sequence[tuple[str, str]]) -> None:
        self._embedder = embedder
        self._answers = [bare(answer) for _, answer in answered]
        self._vectors = list(embedder.embed([question for question, _ in answered])) if answered else []

    def add_if_new(self, question: str, answer: str) -> bool:
        vector, answer = self._embedder.embed([question])[0], bare(answer)
        for other, other_answer in zip(self._vectors, self._answers, strict=True):
            if np.dot(vector, other) >= (SAME_WITH_SAME_ANSWER if answer and answer == other_answer else SAME_QUESTION):
                return False
        self._vectors.append(vector)
        self._answers.append(answer)
        return True
