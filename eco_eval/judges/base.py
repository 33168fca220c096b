"""What a judge is asked, and what it answers. The scorers do the arithmetic."""

from collections.abc import Sequence
from typing import Literal, Protocol

import msgspec

JudgeTask = Literal["support", "relevance", "retrieval", "grade"]
"""The methods of `Judge`. A scorer lists those that it calls."""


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
    """The contexts, held against a reference answer."""

    useful: list[bool]
    """One verdict for each context, in order."""
    facts: list[Claim]
    """The reference's facts, each found in the contexts or not."""


class Grade(msgspec.Struct):
    """An answer against free-text criteria, from 0 to 1."""

    value: float
    reason: str


class Judge(Protocol):
    """Safe to call from many threads. When it cannot tell, it raises `CallFailed` and never guesses."""

    threads: int
    """How many samples are worth judging at once."""

    def support(self, question: str, answer: str, contexts: Sequence[str]) -> list[Claim]:
        """The answer's claims, each checked against the contexts."""

    def relevance(self, question: str, answer: str, contexts: Sequence[str] = ()) -> Relevance:
        """The contexts are for a judge that must see the sentence around an answer such as "308"."""

    def retrieval(self, question: str, reference: str, contexts: Sequence[str]) -> Retrieval: ...

    def grade(self, criteria: str, question: str, answer: str, reference: str | None) -> Grade: ...
