"""Reads the judge's replies. Whatever is unclear is a `BadReply`, never a verdict."""

import json
import re
import unicodedata
from collections.abc import Collection
from typing import Any

import msgspec

from eco_eval.judges.base import Claim, Grade
from eco_eval.judges.llm.fence import sanitize
from eco_eval.judges.llm.prompts import GUESSES, Prompt

REASONING_START = re.compile(r"<(think|thinking|reasoning)>")
REASONING_END = re.compile(r"</(?:think|thinking|reasoning)>")
QUOTE_GAP = re.compile(r"\.{3}|…|\n|(?<=[.!?])\s|(?<=[。！？।])")
SHORTEST_QUOTE_BYTES = 8
GRADES = {"yes": 1.0, "partly": 0.5, "no": 0.0}
NO_EVIDENCE = "The judge called this supported, but its evidence is not in the contexts."


class Verdicts(msgspec.Struct):
    """The claims of each sentence and, if asked, whether each context is useful."""

    claims: list[list[Claim]]
    useful: list[bool]


class BadReply(Exception):
    """The message goes back to the judge, so it never quotes the reply."""


class Unbacked(BadReply):
    """A "yes" has no real evidence. `verdicts` counts each such claim as unsupported."""

    def __init__(self, verdicts: Verdicts) -> None:
        super().__init__('each "yes" needs as its evidence a whole sentence, copied exactly from the contexts')
        self.verdicts = verdicts


class Guesses(msgspec.Struct):
    """The questions that an answer seems to reply to."""

    questions: list[str]
    evasive: bool


def read_object(text: str, prompt: Prompt) -> dict[str, Any]:
    """The reply's only JSON object, after any reasoning. Of two, nobody can say which the judge meant."""
    text = REASONING_END.split(text)[-1]
    start, end = text.find("{"), text.rfind("}") + 1
    if start < 0 or REASONING_START.search(text, 0, start):
        raise BadReply("it held no JSON object")
    try:
        found: dict[str, Any] = json.loads(text[start:end], object_pairs_hook=_without_repeats, strict=False)
        msgspec.json.encode(found)
    except (ValueError, RecursionError):
        raise BadReply("it was not exactly one JSON object") from None
    if "{" in text[end:]:
        raise BadReply("it was not exactly one JSON object")
    if missing := [key for key in prompt.schema["required"] if key not in found]:
        raise BadReply(f"it lacked {', '.join(missing)}")
    echo = _words(text[start:end])
    if any(echo in _words(judged) for judged in prompt.texts.values() if "{" in judged):
        raise BadReply("it was copied from the judged text")
    return found


def read_verdicts(reply: dict[str, Any], prompt: Prompt) -> Verdicts:
    keys = prompt.schema["required"]
    if any(re.fullmatch(r"S\d+", key) and key not in keys for key in reply):
        raise BadReply("it had verdicts for sentences that do not exist")
    verdicts = Verdicts(
        claims=[_claims(reply[key], key) for key in keys if key[0] == "S"],
        useful=[_verdict(reply[key], "verdict", ("yes", "no")) == "yes" for key in keys if key[0] == "C"],
    )
    contexts = [_words(text) for name, text in prompt.texts.items() if name[0] == "C"]
    approved = (claim for claims in verdicts.claims for claim in claims if claim.supported)
    if unbacked := [claim for claim in approved if not _is_quoted(claim.evidence, contexts)]:
        for claim in unbacked:
            claim.supported, claim.evidence, claim.reason = False, "", NO_EVIDENCE
        raise Unbacked(verdicts)
    return verdicts


def read_guesses(reply: dict[str, Any], _: Prompt) -> Guesses:
    evasive = _verdict(reply, "evasive", ("yes", "no")) == "yes"
    questions = [_text(reply, key) for key in GUESSES]
    if not evasive and not all(map(_words, questions)):
        raise BadReply("it did not hold three questions")
    return Guesses(questions, evasive)


def read_grade(reply: dict[str, Any], _: Prompt) -> Grade:
    return Grade(GRADES[_verdict(reply, "verdict", GRADES)], _text(reply, "reason"))


def _claims(entries: Any, sentence: str) -> list[Claim]:
    if not entries or not isinstance(entries, list):
        raise BadReply(f"{sentence} had no list of claims with verdicts")
    verdicts = [_verdict(entry, "verdict", ("yes", "no", "none")) for entry in entries]
    claims = [
        Claim(
            _text(entry, "claim"),
            verdict == "yes",
            _text(entry, "evidence") * (verdict == "yes"),
            _text(entry, "reason"),
        )
        for entry, verdict in zip(entries, verdicts, strict=True)
        if verdict != "none"
    ]
    # A weak model copies the "..." of the instructions.
    if not all(_words(claim.text) for claim in claims):
        raise BadReply(f"{sentence} had a verdict without its claim")
    return claims


def _is_quoted(evidence: str, contexts: list[str]) -> bool:
    """Case, spacing and punctuation may differ, and the quote may join several passages."""
    parts = [words for part in QUOTE_GAP.split(evidence) if (words := _words(part))]
    enough = any(len(part.encode()) >= SHORTEST_QUOTE_BYTES or part in contexts for part in parts)
    return enough and all(any(_holds(context, part) for context in contexts) for part in parts)


def _holds(context: str, part: str) -> bool:
    """ "5 days" is not in "15 days"."""
    if part[0].isdigit() or part[-1].isdigit():
        return bool(re.search(rf"(?<!\d){re.escape(part)}(?!\d)", context))
    return part in context


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", sanitize(text)).casefold()))


def _verdict(entry: Any, key: str, allowed: Collection[str]) -> str:
    value = entry.get(key) if isinstance(entry, dict) else None
    if isinstance(value, bool):
        return "yes" if value else "no"
    visible = "".join(letter for letter in value if letter.isprintable()) if isinstance(value, str) else ""
    if (word := visible.strip(" .").casefold()) not in allowed:
        raise BadReply(f'"{key}" was not one of {", ".join(allowed)}')
    return word


def _text(entry: dict[str, Any], key: str) -> str:
    if not isinstance(value := entry.get(key) or "", str):
        raise BadReply(f'"{key}" was not a string')
    return value.strip()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise BadReply("it repeated a key")
    return found
