"""Reads the judge's replies. Whatever is unclear is a `BadReply`, never a verdict."""

import json
import re
import unicodedata
from collections.abc import Collection
from typing import Any

import msgspec

from eco_eval.judges.base import TIE, Claim, Fact, FactCheck, Grade, share_found
from eco_eval.judges.llm.prompts import FACT_VERDICTS, GUESSES, Prompt, sanitize

REASONING_START = re.compile(r"<(think|thinking|reasoning)>")
REASONING_END = re.compile(r"</(?:think|thinking|reasoning)>")
QUOTE_GAP = re.compile(r"\.{3}|…|\n|(?<=[.!?])\s|(?<=[。！？।])")
SHORTEST_QUOTE_BYTES = 8
GRADES = {"yes": 1.0, "partly": 0.5, "no": 0.0}
PREFERENCES = {"a": 1.0, "tie": TIE, "b": 0.0}
NO_EVIDENCE = "The judge called this supported, but its evidence is not in the contexts."
NOT_IN_ANSWER = "The judge called this found, but its evidence is not in the answer."


class Verdicts(msgspec.Struct):
    """As far as they were asked for: each sentence's claims, whether each context is useful, and correctness."""

    claims: list[list[Claim]]
    useful: list[bool]
    correctness: FactCheck | None = None


class BadReply(Exception):
    """A reply that cannot be used. The message is sent back to the judge, so it never quotes the reply."""


class Unbacked(BadReply):
    """The judge approved something with made-up evidence. In `verdicts`, those claims and facts are rejected."""

    def __init__(self, verdicts: Verdicts, needs: list[str]) -> None:
        super().__init__("; ".join(needs))
        self.verdicts = verdicts


class Guesses(msgspec.Struct):
    """The questions that an answer seems to reply to."""

    questions: list[str]
    evasive: bool


def read_object(text: str, prompt: Prompt) -> dict[str, Any]:
    """The reply's JSON object, after any reasoning. A reply with two objects is refused as unclear."""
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
    asked, needs = prompt.schema["required"], []
    verdicts = Verdicts([], [])
    if "claims" in asked:
        verdicts.claims = [_claims(*each) for each in _by_name(reply, "claims", "sentence", prompt.names("S")).items()]
        contexts = [_words(prompt.texts[name]) for name in prompt.names("C")]
        approved = (claim for claims in verdicts.claims for claim in claims if claim.supported)
        for claim in [claim for claim in approved if not _is_quoted(claim.evidence, contexts)]:
            claim.supported, claim.evidence, claim.reason = False, "", NO_EVIDENCE
            needs = ['each "yes" needs as its evidence a whole sentence, copied exactly from the contexts']
    if "contexts" in asked:
        verdicts.useful = [
            _is_useful(*each) for each in _by_name(reply, "contexts", "context", prompt.names("C")).items()
        ]
    if "facts" in asked:
        verdicts.correctness = _fact_check(reply, prompt.texts["answer"])
        if any(fact.reason == NOT_IN_ANSWER for fact in verdicts.correctness.facts):
            needs.append('each "found" needs as its evidence words that are copied exactly from the answer')
    if needs:
        raise Unbacked(verdicts, needs)
    return verdicts


def read_guesses(reply: dict[str, Any], _: Prompt) -> Guesses:
    evasive = _verdict(reply, "evasive", ("yes", "no")) == "yes"
    questions = [_text(reply, key) for key in GUESSES]
    if not evasive and not all(map(_words, questions)):
        raise BadReply("it did not hold three questions")
    return Guesses(questions, evasive)


def read_grade(reply: dict[str, Any], _: Prompt) -> Grade:
    return Grade(GRADES[_verdict(reply, "verdict", GRADES)], _text(reply, "reason"))


def read_preference(reply: dict[str, Any], _: Prompt) -> Grade:
    return Grade(PREFERENCES[_verdict(reply, "verdict", PREFERENCES)], _text(reply, "reason"))


def _entries(reply: dict[str, Any], key: str) -> list[dict[str, Any]]:
    if not isinstance(entries := reply[key], list) or not all(isinstance(entry, dict) for entry in entries):
        raise BadReply(f'"{key}" was not a list of objects')
    return entries


def _by_name(reply: dict[str, Any], key: str, name_key: str, names: list[str]) -> dict[str, list[dict[str, Any]]]:
    """The entries about each sentence or context. A schema cannot make the judge cover them all, so this does."""
    grouped: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    for entry in _entries(reply, key):
        if (name := _text(entry, name_key).upper()) not in grouped:
            raise BadReply(f'each "{name_key}" must be one of {", ".join(names)}')
        grouped[name].append(entry)
    if skipped := [name for name, entries in grouped.items() if not entries]:
        raise BadReply(f"it lacked {', '.join(skipped)}")
    return grouped


def _is_useful(context: str, entries: list[dict[str, Any]]) -> bool:
    if len(verdicts := {_verdict(entry, "verdict", ("yes", "no")) for entry in entries}) > 1:
        raise BadReply(f"it gave {context} two verdicts")
    return verdicts == {"yes"}


def _fact_check(reply: dict[str, Any], answer: str) -> FactCheck:
    facts = [fact for entry in _entries(reply, "facts") if (fact := _fact(entry, _words(answer)))]
    if not facts:
        raise BadReply('"facts" lacked the fact that answers the question, which is never "minor"')
    guesses = _verdict(reply, "guesses", ("yes", "no")) == "yes"
    value = 0.0 if guesses or any(fact.status == "contradicted" for fact in facts) else share_found(facts)
    return FactCheck(value, facts, "it commits to no one answer" if guesses else "")


def _fact(entry: dict[str, Any], answer: str) -> Fact | None:
    """None for background that the answer leaves out, which costs nothing."""
    verdict, text, evidence = _verdict(entry, "verdict", FACT_VERDICTS), _text(entry, "fact"), _text(entry, "evidence")
    if not _words(text):
        raise BadReply('"facts" had a verdict without its fact')
    parts = _quoted_parts(evidence)
    quoted = bool(parts) and all(_holds(answer, part) for part in parts)
    if verdict == "found":
        return (
            Fact(text, "found", evidence, _text(entry, "reason"))
            if quoted
            else Fact(text, "missing", "", NOT_IN_ANSWER)
        )
    if verdict == "contradicted":
        return Fact(text, "contradicted", evidence if quoted else "", _text(entry, "reason"))
    return Fact(text, "missing", "", _text(entry, "reason")) if verdict == "missing" else None


def _claims(sentence: str, entries: list[dict[str, Any]]) -> list[Claim]:
    verdicts = [_verdict(entry, "verdict", ("yes", "no", "none")) for entry in entries]
    claims = [
        Claim(
            _text(entry, "claim"),
            verdict == "yes",
            _text(entry, "evidence") if verdict == "yes" else "",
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
    parts = _quoted_parts(evidence)
    enough = any(len(part.encode()) >= SHORTEST_QUOTE_BYTES or part in contexts for part in parts)
    return enough and all(any(_holds(context, part) for context in contexts) for part in parts)


def _quoted_parts(evidence: str) -> list[str]:
    return [words for part in QUOTE_GAP.split(evidence) if (words := _words(part))]


def _holds(context: str, part: str) -> bool:
    """Whether the context has the part, with its figures whole: "5 days" is not in "15 days"."""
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
