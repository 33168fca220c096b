"""Cuts text into sentences, each a verbatim piece of it."""

import re
from collections.abc import Iterator

LONGEST = 600
"""Text with no punctuation is cut about here, so that evidence stays readable and checking stays linear."""
ABBREVIATIONS = re.compile(
    "mrs?|ms|dr|prof|sra?|srta|jr|st|mt|vs|etc|inc|ltd|co|corp|approx|fig|ca|rep|sen|gov|bzw|nr|ggf|inkl|evtl|usw|vgl|"
    "uds?|ee|uu|núm|pág|aprox|av|mme"
)
_END = re.compile(
    r"""\n|[。！？।॥؟۔።]+[”」』）]*|(?<![.!?…])[.!?…]+["'”’»“)\]]*(?=\s|$)|(?<=[a-z]{3})[.!?](?=[A-Z][a-z])"""
)
_LAST_WORD = re.compile(r"\w*$")
_MARKER = re.compile(r"(?:[-*•#>·]+\s+|\(?\d{1,2}[.)]\s+)+")
_PIECE = re.compile(rf".{{1,{LONGEST}}}(?:\s|$)|.{{{LONGEST}}}")


def split_sentences(text: str, dotted_ordinals: bool = False) -> list[str]:
    """Without list markers. With `dotted_ordinals`, as in German, "3. Mai" ends no sentence."""
    pieces = (piece.strip() for whole in _cut(text, dotted_ordinals) for piece in _PIECE.findall(whole))
    bare = (piece[marker.end() :] if (marker := _MARKER.match(piece)) else piece for piece in pieces)
    return [piece for piece in bare if any(map(str.isalnum, piece))]


def _cut(text: str, dotted_ordinals: bool) -> Iterator[str]:
    start = 0
    for end in _END.finditer(text):
        before = text[max(start, end.start() - 12) : end.start()]
        if end[0] != "." or not _goes_on(before, text[end.end() : end.end() + 2], dotted_ordinals):
            yield text[start : end.end()]
            start = end.end()
    yield text[start:]


def _goes_on(before: str, after: str, dotted_ordinals: bool) -> bool:
    """Whether the full stop between them marks an initial, an abbreviation, an ordinal or a list item."""
    word = _LAST_WORD.findall(before)[0]
    if word.isdecimal():
        return len(word) <= 2 and (dotted_ordinals or before.strip() == word)
    # "CA." is a state, and "ca." an abbreviation.
    abbreviated = bool(ABBREVIATIONS.fullmatch(word.lower())) and word not in ("CA", "CO", "MS", "MT")
    return len(word) == 1 or abbreviated or (0 < len(word) <= 3 and after[1:].islower())
