"""Shortens, counts and escapes text in the same way in every message and report."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence


def shortened(text: str, longest: int) -> str:
    """The text, cut off with an ellipsis if it has more than `longest` characters."""
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def told_apart(texts: Iterable[str], longest: int) -> dict[str, str]:
    """A short label for each text. A long one is shown from where it differs, and a number parts those still alike."""
    words, labels, uses = {text: text.split() for text in texts}, {}, Counter[str]()
    for text, own in words.items():
        others = (other for other in words.values() if other != own and len(text) > longest)
        start = max((_first_difference(own, other) for other in others), default=0)
        uses[label := shortened(("…" if start else "") + " ".join(own[start:]), longest)] += 1
        labels[text] = label if uses[label] == 1 else f"{label} ({uses[label]})"
    return labels


def _first_difference(words: list[str], other: list[str]) -> int:
    return next((place for place, word in enumerate(words) if [word] != other[place : place + 1]), len(words) - 1)


def some(names: Sequence[str], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def markdown_text(text: str) -> str:
    """The text, escaped so that Markdown cannot read it as a link, an image, HTML or a new block."""
    return re.sub(r"([\\`*\[\]<>|~]|(?<!\w)_|_(?!\w)|(?<=\w):(?=//))", r"\\\1", " ".join(text.split()))


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 case" and "1,200 cases"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
