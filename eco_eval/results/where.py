"""Filters such as `accuracy < 1 and language = de`. They are parsed here, and never run as Python."""

import operator
import re
from collections.abc import Callable, Collection
from typing import Any, NoReturn

from eco_eval.errors import BadInput
from eco_eval.files.as_read import folded
from eco_eval.files.lookup import MISSING, as_text
from eco_eval.scorers.fields import as_list, same_value
from eco_eval.spec.validation import suggest

Reader = Callable[[str], Any]
"""Gives a case's value for a field's name."""
Test = Callable[[Reader], bool]
LONGEST, DEEPEST = 2000, 20
_TOKEN = re.compile(r"""\s*("[^"]*"|'[^']*'|<=|>=|==|!=|[<>=~()]|[^\s<>=!~()"']+)""")
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATORS = (*_ORDER, "=", "==", "!=", "~", "contains")
_EXAMPLE = "Write comparisons like `accuracy < 1`, `language = de` or `output.answer ~ refund`, joined by and, or, not."


def parse_where(text: str, known: Collection[str]) -> Test:
    """`known` are the names of the fields."""
    if len(text) > LONGEST:
        raise BadInput(f"--where is longer than {LONGEST:,} characters. Write a shorter one.")
    parser = _Parser(_TOKEN.findall(text), known)
    if _TOKEN.sub("", text).strip():
        parser.fail("a quote is not closed, or a `!` stands alone")
    test = parser.either(0)
    if parser.tokens:
        parser.fail(f"{parser.tokens[0]} is not expected there")
    return test


class _Parser:
    def __init__(self, tokens: list[str], known: Collection[str]) -> None:
        self.tokens, self._known = tokens, known

    def either(self, depth: int) -> Test:
        tests = [self._both(depth)]
        while self._takes("or"):
            tests.append(self._both(depth))
        return lambda fields: any(test(fields) for test in tests)

    def fail(self, problem: str) -> NoReturn:
        raise BadInput(f"--where: {problem}. {_EXAMPLE}")

    def _both(self, depth: int) -> Test:
        tests = [self._one(depth)]
        while self._takes("and"):
            tests.append(self._one(depth))
        return lambda fields: all(test(fields) for test in tests)

    def _one(self, depth: int) -> Test:
        if depth > DEEPEST:
            self.fail(f"it is nested more than {DEEPEST} levels deep")
        if self._takes("not"):
            denied = self._one(depth + 1)
            return lambda fields: not denied(fields)
        if self._takes("("):
            inner = self.either(depth + 1)
            return inner if self._takes(")") else self.fail("a bracket is not closed")
        if (name := self._next()) not in self._known:
            raise BadInput(f"--where: there is no field {name!r}. {suggest(name, self._known)}")
        if not (sign := next((each for each in _OPERATORS if self._takes(each)), None)):
            return lambda fields: fields(name) is not MISSING and bool(fields(name))
        holds = self._comparison(sign, self._next())
        return lambda fields: any(map(holds, as_list(fields(name)))) != (sign == "!=")

    def _comparison(self, sign: str, token: str) -> Callable[[Any], bool]:
        text = token[1:-1] if token[0] in "\"'" else token
        if sign in ("~", "contains"):
            return lambda value: folded(text) in folded(as_text(value))
        if sign not in _ORDER:
            return lambda value: same_value(value, text)
        try:
            number = float(text)
        except ValueError:
            self.fail(f"{sign} needs a number, and {token} is none")
        return lambda value: isinstance(value, int | float) and _ORDER[sign](value, number)

    def _takes(self, word: str) -> bool:
        return bool(self.tokens and self.tokens[0].lower() == word and self.tokens.pop(0))

    def _next(self) -> str:
        return self.tokens.pop(0) if self.tokens else self.fail("it ends too soon")
