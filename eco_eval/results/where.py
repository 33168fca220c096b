"""The filter language for cases, as in `accuracy < 1 and language = de`. It is parsed here, and never run as Python."""

import operator
import re
from collections.abc import Callable
from typing import Any, NoReturn

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, as_text
from eco_eval.files.plain_text import folded
from eco_eval.golden.case import Case
from eco_eval.scorers.fields import as_list, same_value

Field = Callable[[Case], Any]
"""Gives one of a case's values."""
Test = Callable[[Case], bool]
LONGEST, DEEPEST = 2000, 20
_TOKEN = re.compile(r"""\s*("[^"]*"|'[^']*'|<=|>=|==|!=|[<>=~()]|[^\s<>=!~()"']+)""")
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATORS = (*_ORDER, "=", "==", "!=", "~", "contains")
_EXAMPLE = "Write comparisons like `accuracy < 1`, `language = de` or `output.answer ~ refund`, joined by and, or, not."


class Searchable(str):
    """A long text that is in lower case already, so that each search need not do that again."""


def parse_where(text: str, field_named: Callable[[str], Field]) -> Test:
    """The test that a filter describes."""
    if len(text) > LONGEST:
        raise BadInput(f"The filter is longer than {LONGEST:,} characters. Write a shorter one.")
    parser = _Parser(_TOKEN.findall(text), field_named)
    if _TOKEN.sub("", text).strip():
        _fail("a quote is not closed, or a `!` stands alone")
    test = parser.either(0)
    if parser.tokens:
        _fail(f"{parser.tokens[0]} is not expected there")
    return test


def comparison(field: Field, sign: str, wanted: str) -> Test:
    """Of a field that holds a list, one item that fits is enough."""
    holds = _holds(sign, wanted)
    return lambda case: any(map(holds, as_list(field(case)))) != (sign == "!=")


def _holds(sign: str, wanted: str) -> Callable[[Any], bool]:
    if sign in ("~", "contains"):
        words = folded(wanted)
        return lambda value: words in (value if isinstance(value, Searchable) else folded(as_text(value)))
    if sign not in _ORDER:
        return lambda value: same_value(value, wanted)
    try:
        number = float(wanted)
    except ValueError:
        _fail(f"{sign} needs a number, and {wanted} is none")
    return lambda value: isinstance(value, int | float) and _ORDER[sign](value, number)


def _fail(problem: str) -> NoReturn:
    raise BadInput(f"In the filter, {problem}. {_EXAMPLE}")


class _Parser:
    def __init__(self, tokens: list[str], field_named: Callable[[str], Field]) -> None:
        self.tokens, self._field_named = tokens, field_named

    def either(self, depth: int) -> Test:
        tests = [self._both(depth)]
        while self._takes("or"):
            tests.append(self._both(depth))
        return lambda case: any(test(case) for test in tests)

    def _both(self, depth: int) -> Test:
        tests = [self._one(depth)]
        while self._takes("and"):
            tests.append(self._one(depth))
        return lambda case: all(test(case) for test in tests)

    def _one(self, depth: int) -> Test:
        if depth > DEEPEST:
            _fail(f"the brackets are nested more than {DEEPEST} levels deep")
        if self._takes("not"):
            denied = self._one(depth + 1)
            return lambda case: not denied(case)
        if self._takes("("):
            inner = self.either(depth + 1)
            return inner if self._takes(")") else _fail("a bracket is not closed")
        field = self._field_named(self._next())
        if sign := next((each for each in _OPERATORS if self._takes(each)), None):
            return comparison(field, sign, self._next())
        return lambda case: field(case) is not MISSING and bool(field(case))

    def _takes(self, word: str) -> bool:
        return bool(self.tokens and self.tokens[0].lower() == word and self.tokens.pop(0))

    def _next(self) -> str:
        """The next name or value, without its quotes."""
        token = self.tokens.pop(0) if self.tokens else _fail("something is missing at the end")
        return token[1:-1] if token[0] in "\"'" else token
