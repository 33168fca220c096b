"""What a judge is asked, and what it answers. The scorers do the arithmetic."""

from collections.abc import Sequence
from typing import Literal, Protocol

import msgspec

JudgeTask = Literal["support", "relevance", "retrieval", "correctness", "grade", "preference"]
"""The methods of `Judge`. A scorer lists those that it calls."""
RIGHT_FROM = 0.5
TIE = 0.5


class Claim(msgspec.Struct, omit_defaults=True):
    """One statement, and whether the contexts back it."""

    text: str
    supported: bool
    evidence: str = ""
    """The passage of the contexts that the verdict rests on."""
    reason: str = ""
    confidence: float | None = None
    """The chance that it is supported, from a judge that can tell."""


class Relevance(msgspec.Struct, omit_defaults=True):
    """How well an answer addresses its question, from 0 to 1."""

    value: float
    evasive: bool = False
    reason: str = ""


class Retrieval(msgspec.Struct):
    """The judge's verdicts on the retrieved contexts. They never depend on the system's answer."""

    useful: list[bool]
    """One verdict for each context, in order."""
    facts: list[Claim]
    """The reference's facts, each found in the contexts or not."""


class Fact(msgspec.Struct, omit_defaults=True):
    """One fact of a reference answer, and whether the answer gives it."""

    text: str
    status: Literal["found", "missing", "contradicted"]
    evidence: str = ""
    """The passage of the answer that gives the fact, or that contradicts it."""
    reason: str = ""


class FactCheck(msgspec.Struct, omit_defaults=True):
    """How far an answer gives what a reference answer gives, from 0 to 1. From `RIGHT_FROM` up, it is right."""

    value: float
    facts: list[Fact]
    flaw: str = ""
    """What is wrong with the answer as a whole, such as being a list of guesses."""
    confidence: float | None = None
    """From a judge that can tell, the figure that it compared with its cut-off."""


def share_found(facts: Sequence[Fact]) -> float:
    """The score for these key facts. Lacking one of three makes an answer wrong, and lacking one of five does not."""
    found = sum(fact.status == "found" for fact in facts)
    return 1.0 if found == len(facts) else max(found - 0.6, 0) / len(facts)


class Grade(msgspec.Struct):
    """An answer against free-text criteria, from 0 to 1."""

    value: float
    reason: str


class Judge(Protocol):
    """What every judge can be asked.

    A judge is safe to call from many threads. When it cannot tell, it raises `CallFailed` and never guesses.
    """

    threads: int
    """How many samples are worth judging at once."""

    def support(self, question: str, answer: str, contexts: Sequence[str]) -> list[Claim]:
        """The answer's claims, each checked against the contexts."""

    def relevance(self, question: str, answer: str, contexts: Sequence[str] = ()) -> Relevance:
        """The contexts are for a judge that must see the sentence around an answer such as "308"."""

    def retrieval(self, question: str, reference: str, contexts: Sequence[str]) -> Retrieval:
        """With an empty reference there are no facts, and a context is useful if it helps to answer the question."""

    def correctness(self, question: str, answer: str, references: Sequence[str]) -> FactCheck:
        """The answer, checked against whichever of the acceptable references it comes closest to."""

    def support_and_correctness(
        self, question: str, answer: str, contexts: Sequence[str], references: Sequence[str]
    ) -> tuple[list[Claim], FactCheck]:
        """Both judgements. A judge that is paid by the call makes them in one."""

    def grade(self, criteria: str, question: str, answer: str, reference: str | None) -> Grade: ...

    def prefer(self, criteria: str, question: str, first: str, second: str, reference: str | None) -> Grade:
        """1 if the first is better, 0 if the second is, and otherwise `TIE`."""
