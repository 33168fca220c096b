"""Strict JSON: no NaN, no repeated key, no endless nesting."""

import math
import re

import jiter

from eco_eval.files.yaml_file import MAX_DEPTH, TOO_DEEP

_OUTLINE = bytes.maketrans(b"123456789+E[", b"0000000000e{")
_CODE_FENCE = re.compile(r"\A```(?:json)?\s|```\Z")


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


def _explain(content: bytes, error: str) -> str:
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
    return f"not valid JSON: {error.replace('line 1 ', '')}. Write one whole object, with straight double quotes."
