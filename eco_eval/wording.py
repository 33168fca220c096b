"""Shortens, counts and escapes text in the same way in every message and report."""

import re
from collections.abc import Sequence


def shortened(text: str, longest: int) -> str:
    """The text, cut off with an ellipsis if it has more than `longest` characters."""
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def some(names: Sequence[str], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def markdown_text(text: str) -> str:
    """The text, escaped so that Markdown cannot read it as a link, an image, HTML or a new block."""
    return re.sub(r"([\\`*\[\]<>|~]|(?<!\w)_|_(?!\w)|(?<=\w):(?=//))", r"\\\1", " ".join(text.split()))


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 case" and "1,200 cases"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
