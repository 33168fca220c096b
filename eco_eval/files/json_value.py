"""Parses JSON strictly, with no NaN, repeated key or endless nesting, and says where two values differ."""

import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import repeat, zip_longest
from math import isclose
from typing import Any, NamedTuple

import jiter

from eco_eval.files.lookup import MISSING
from eco_eval.files.yaml_file import MAX_DEPTH, TOO_DEEP
from eco_eval.messages import Message

_OUTLINE = bytes.maketrans(b"123456789+E[", b"0000000000e{")
_CODE_FENCE = re.compile(r"\A```(?:json)?\s|```\Z")

ROUNDING = 1e-12
"""Sums of floats, such as 0.1 + 0.2, are off by less than this share."""


def parse_json(content: bytes) -> object:
    """The value, or a `ValueError` that says what to fix."""
    try:
        value = jiter.from_json(content, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        raise ValueError(_explain(content, str(error))) from None
    # Walking a value costs more than parsing it, so only one with many brackets or a long exponent is walked.
    outline = content.translate(_OUTLINE)
    if outline.count(b"{") > MAX_DEPTH or b"0e000" in outline:
        check_value(value)
    return value


def parse_json_reply(text: str) -> object:
    """Like `parse_json`, for a model's reply, which may be inside a Markdown code block."""
    return parse_json(_CODE_FENCE.sub("", text.strip()).encode())


def check_value(value: object, depth: int = 0) -> None:
    """Raise a `ValueError` unless JSON can hold the value as it is."""
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
            raise ValueError("has a key that is not text. Quote it.")
        for item in value.values() if isinstance(value, dict) else value:
            check_value(item, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("holds a number that is not finite. Write null, or leave the field out.")
    elif not (value is None or isinstance(value, str | int | float)):
        raise ValueError(f"holds a {type(value).__name__}, which JSON cannot. Write it as text or a list.")


def _explain(content: bytes, error: str) -> str | Message:
    if repeated := re.match(r"Detected duplicate key (.*) at line", error):
        return f"the key {repeated[1][:60]} is repeated. Keep one."
    if error.startswith("recursion limit"):
        return TOO_DEEP
    try:
        check_value(jiter.from_json(content))
    except ValueError as lenient:
        if "not finite" in str(lenient):
            return "NaN and Infinity are not values. Write null, or leave the field out."
    if b"\0" in content or content.decode(errors="ignore").encode() != content:
        return "not UTF-8 text. Save the file as UTF-8."
    return Message("fault", f"not valid JSON: {error.replace('line 1 ', '')}.", "mend_json")


class Mismatch(NamedTuple):
    """One place where two JSON values differ. Either value may be `MISSING`."""

    path: str
    actual: Any
    wanted: Any


def differences(actual: Any, wanted: Any, exact: bool = False, path: str = "") -> Iterator[Mismatch]:
    """Every place where the values differ. Unless `exact`, the actual objects may have extra keys at any depth."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        for key, value in wanted.items():
            yield from differences(actual.get(key, MISSING), value, exact, _inside(path, key))
        if exact:
            yield from (Mismatch(_inside(path, key), actual[key], MISSING) for key in actual if key not in wanted)
    elif isinstance(wanted, list) and isinstance(actual, list):
        for index, (found, value) in enumerate(zip_longest(actual, wanted, fillvalue=MISSING)):
            yield from differences(found, value, exact, f"{path}[{index}]")
    elif not _same_scalar(actual, wanted):
        yield Mismatch(path, actual, wanted)


def holds(actual: Any, wanted: Any, exact: bool = False) -> bool:
    """Whether there is no difference.

    This is quicker than listing the differences, and is all that most callers need.
    """
    if isinstance(wanted, dict) and isinstance(actual, dict):
        for key, value in wanted.items():
            if not holds(actual.get(key, MISSING), value, exact):
                return False
        return not exact or len(actual) == len(wanted)
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(actual) == len(wanted) and all(map(holds, actual, wanted, repeat(exact)))
    return _same_scalar(actual, wanted)


def _inside(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def _same_scalar(actual: Any, wanted: Any) -> bool:
    """A program reads these values, so letter case counts, true is not 1, and "7" is not 7."""
    if isinstance(actual, bool) or isinstance(wanted, bool):
        return actual is wanted
    if actual == wanted:
        return True
    if isinstance(actual, str) and isinstance(wanted, str):
        return unicodedata.normalize("NFC", actual) == unicodedata.normalize("NFC", wanted)
    are_amounts = all(isinstance(number, int | float) and abs(number) < 1e9 for number in (actual, wanted))
    return are_amounts and isclose(actual, wanted, rel_tol=ROUNDING, abs_tol=0 if wanted else ROUNDING)
