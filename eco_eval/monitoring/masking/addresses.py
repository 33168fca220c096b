"""Finds street addresses: English ones with the pyap library, and those of continental Europe by their street words."""

import re
import warnings
from functools import cache
from typing import Any

LONGEST_ADDRESS = 80
_HOUSE_NUMBER = re.compile(
    r"(?<![\w.,$€£:/-])\d{1,6}[A-Za-z]?,? +(?=[^\W\d]|\d+(?:st|nd|rd|th)\b)|\b[Pp]\.? ?[Oo]\.? [Bb]ox"
)
# pyap takes any words between a number and a street word for a street's name, as in "3 days on the way".
_NOT_IN_A_STREET = re.compile(
    r"(?i)\b(an?|the|at|on|in|to|for|from|by|of|my|your|and|or|is|it|we|i|with|per|each|am|pm|times"
    r"|(minute|hour|day|week|month|year|mile|dollar|point|star|person|people|speed|gb|tb|inch)s?)\b"
)
_USUAL_STREET_WORD = re.compile(r"(?i)\b(st|street|ave|avenue|rd|road|ln|lane|dr|drive|blvd|boulevard|court|ct|box)\b")
_NAME = r"[A-ZÀ-Þ][\w'-]{0,30}"
_NUMBER = r"\d{1,4} ?[a-zA-Z]?\b"
_STREET_ENDING = r"(?:stra(?:ss|ß)e|str\.|weg|platz|allee|gasse|straat|laan|gracht)"
_OTHER_STREET = re.compile(
    rf"\b(?:{_NAME} Stra(?:ss|ß)e|[\w-]{{2,40}}{_STREET_ENDING}) {_NUMBER}"
    rf"|\b(?:(?i:calle|avenida|avda\.|paseo|carrer|rua)(?: [^\W\d][\w'.-]{{0,30}}){{1,4}}"
    rf"|(?:Plaza|Via|Viale|Piazza|Corso)(?: de\w{{0,3}})?(?: {_NAME}){{1,3}}),? (?:n[º°.] ?)?{_NUMBER}"
    rf"|\b\d{{1,4}},? (?i:rue|avenue|boulevard|chemin|impasse)(?: (?:de|du|des|la|le)){{0,2}}"
    rf" [\w'-]{{2,30}}(?: {_NAME}){{0,2}}"
    rf"|\b\d{{1,4}}[A-Za-z]? (?:{_NAME} ){{1,3}}(?:Close|Crescent|Gardens|Mews|Row|Grove|Walk)\b"
)
_TOWN = rf"{_NAME}(?: {_NAME}){{0,2}}"
_POSTCODE = r"(?i:[A-Z]{2} \d{5}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)\b"
_WITH_ITS_TOWN = re.compile(rf"\[address\],? (?:(?:[^\W\d]{{2,30}},? ){{0,3}}{_POSTCODE}|\d{{4,5}} {_TOWN})")


def mask_addresses(text: str) -> str:
    if not re.search(r"\d", text):
        return text
    parts, done = [], 0
    numbers = list(_HOUSE_NUMBER.finditer(text := _OTHER_STREET.sub("[address]", text)))
    # pyap is slow on text with many numbers, so it is shown only as far as the next, which may be a flat's.
    for number, end in zip(numbers, [*(later.end() for later in numbers[1:]), len(text)], strict=False):
        start = number.start()
        if start < done or _NOT_IN_A_STREET.match(text, number.end()):
            continue
        if length := _street_length(text[start : min(end, start + LONGEST_ADDRESS)]):
            parts += [text[done:start], "[address]"]
            done = start + length
    return _WITH_ITS_TOWN.sub("[address]", "".join(parts) + text[done:])


def _street_length(text: str) -> int:
    """The length of the English street address that the text begins with, or 0."""
    for found in _street_parser().parse_single_street(text)[:1]:
        street = found.full_address.rstrip(" ,.")
        is_likely = _USUAL_STREET_WORD.search(street) or (found.street_name or "")[:1].isupper()
        # pyap tidies the spaces and commas of what it returns.
        as_typed = re.match(r"[\s,]+".join(map(re.escape, re.split(r"[\s,]+", street))), text)
        if as_typed and is_likely and not _NOT_IN_A_STREET.search(found.street_name or ""):
            return as_typed.end()
    return 0


@cache
def _street_parser() -> Any:
    from pyap.parser import AddressParser

    with warnings.catch_warnings(action="ignore"):  # of the escapes in pyap's patterns, as they are compiled
        return AddressParser("US")
