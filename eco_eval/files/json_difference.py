"""Says where a JSON value differs from the one that was expected."""

import unicodedata
from collections.abc import Iterator
from itertools import repeat, zip_longest
from math import isclose
from typing import Any, NamedTuple

from eco_eval.files.lookup import MISSING

ROUNDING = 1e-12
"""Sums of floats, such as 0.1 + 0.2, are off by less than this share."""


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
