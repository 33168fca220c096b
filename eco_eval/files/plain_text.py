"""Normalises text for comparison, by removing typography, markup and spacing that a reader would not notice."""

import re
import unicodedata

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ", "'")
    | dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufe0f\ufeff", "")
    | {"…": "..."}
    | {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}  # full-width forms
)
_EMPHASIS = re.compile(r"(?<![A-Za-z0-9*_])(\*{1,3}|_{1,3}|`)(?=[^\s*_])([^*`]{1,400}?)(?<=\S)\1(?![A-Za-z0-9*_])")
_WRAPPED = re.compile(r"""(?:"([^"]+)"|'([^']+)'|\(([^()]+)\)|(\w)\))""")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
"""Scripts in which no space marks where a word ends."""
_NUMBER_GOES_BACK = re.compile(r"(?:\d[.,:]?|[A-Za-z]|(?<!\w)[-.])$")
_NUMBER_GOES_ON = re.compile(r"[.,:]?\d")


def plain_typography(text: str) -> str:
    """The text with straight quotes, plain hyphens and spaces, and accents spelt one way. Line breaks stay."""
    if text.isascii():
        return text
    return re.sub(r"[^\S\n\r\t]", " ", unicodedata.normalize("NFC", text.translate(_TYPOGRAPHY)))


def plain_text(text: str) -> str:
    """Like `plain_typography`, on one line, and without Markdown's bold, italic and code marks."""
    text = " ".join(plain_typography(text).split())
    return _EMPHASIS.sub(r"\2", text) if "*" in text or "_" in text or "`" in text else text


def folded(text: str) -> str:
    """Like `plain_text`, and without letter case."""
    return plain_text(text).casefold()


def bare(text: str) -> str:
    """A label or a number without what a model puts around it: "Yes." is yes, and "(B)" is b."""
    text = folded(text)
    if text[-1:].isalnum():
        return text
    text = text.rstrip(".!。 ") or text
    wrapped = _WRAPPED.fullmatch(text)
    return (wrapped[wrapped.lastindex or 0].strip().rstrip(".!。") or text) if wrapped else text


def without_thousands(text: str) -> str:
    """The text with 1,250 as 1250."""
    return _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text) if "," in text else text


def holds_whole(text: str, part: str) -> bool:
    """Whether `part` is in the text and cuts no number or word in two: "30 days" is not in "130 days"."""
    start = text.find(part) if part else -1
    while start >= 0:
        before, after = text[max(start - 2, 0) : start], text[start + len(part) : start + len(part) + 2]
        cuts_start = _NUMBER_GOES_BACK.search(before) if part[0].isdecimal() else _join(before[-1:], part[0])
        cuts_end = _NUMBER_GOES_ON.match(after) if part[-1].isdecimal() else _join(part[-1], after[:1])
        if not (cuts_start or cuts_end):
            return True
        start = text.find(part, start + 1)
    return False


def _join(left: str, right: str) -> bool:
    """Whether two characters that stand side by side belong to one word."""
    return all(char and unicodedata.category(char)[0] in "LMN" and not _UNSPACED.match(char) for char in (left, right))
