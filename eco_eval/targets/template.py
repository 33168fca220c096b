"""Fills in `{name}` placeholders. One pass, so a value is never read as a template itself."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from eco_eval.errors import CallFailed
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.secrets import read_variable
from eco_eval.spec.validation import suggest

_PATH = r"[^\W\d][\w.-]*"
_TOKEN = re.compile(
    rf"\\(?P<literal>\{{+{_PATH}\}}+)|\$\{{(?P<variable>\w+)\}}|\{{(\{{ *)?(?P<path>{_PATH})(?(3) *\}})\}}"
)


def placeholders(template: Any) -> list[str]:
    """The paths that a text, or the texts in a JSON value, ask for."""
    return [match["path"] for match in _tokens(template) if match["path"]]


def variables(template: Any) -> list[str]:
    """The names in its `${NAME}`s."""
    return [match["variable"] for match in _tokens(template) if match["variable"]]


def fill_text(
    template: str,
    scope: Mapping[str, Any],
    escape: Callable[[Any], str] = as_text,
    read: Callable[[str], str] | None = read_variable,
) -> str:
    """`{a.b}` and `{{a.b}}` are the same, and `\\{a}` is the text `{a}`. Without `read`, `${a}` is `$` and `{a}`."""

    def replace(match: re.Match[str]) -> str:
        if name := match["variable"]:
            return read(name) if read else "$" + escape(_value(scope, name))
        return match["literal"] or escape(_value(scope, match["path"]))

    return _TOKEN.sub(replace, template)


def fill_json(template: Any, scope: Mapping[str, Any]) -> Any:
    """A text that is one placeholder alone becomes that value, whatever its type."""
    if isinstance(template, dict):
        return {key: fill_json(value, scope) for key, value in template.items()}
    if isinstance(template, list):
        return [fill_json(value, scope) for value in template]
    if not isinstance(template, str):
        return template
    alone = _TOKEN.fullmatch(template)
    return _value(scope, alone["path"]) if alone and alone["path"] else fill_text(template, scope)


def _value(scope: Mapping[str, Any], path: str) -> Any:
    if (value := lookup(scope, path)) is MISSING:
        raise CallFailed(
            f"has no value for the template's {{{path}}}. {suggest(path, scope)} For plain braces, write \\{{{path}}}."
        )
    return value


def _tokens(template: Any) -> Iterator[re.Match[str]]:
    if isinstance(template, str):
        yield from _TOKEN.finditer(template)
    elif isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            yield from _tokens(part)
