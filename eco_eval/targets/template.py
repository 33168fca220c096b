"""Fills in `{name}` placeholders. One pass, so a value is never read as a template itself."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

from eco_eval.errors import CallFailed
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.secrets import read_variable
from eco_eval.spec.validation import suggest

_PATH = r"[^\W\d][\w.-]*"
_TOKEN = re.compile(
    rf"\\(?P<literal>\{{+{_PATH}\}}+|\{{[{{%])|\$\{{(?P<variable>\w+)\}}|\{{(\{{ *)?(?P<path>{_PATH})(?(3) *\}})\}}"
)
# Jinja's and Handlebars' statements and filters, which can mean nothing else.
_LOGIC = re.compile(
    r"\{%-?\s*(?:if|for|set|include|raw|block|macro)\b[^%]{0,200}%\}|\{\{[#^>] ?\w[^{}]{0,200}\}\}"
    rf"|\{{\{{-? *{_PATH}(?: *\| *\w|[\[(])[^{{}}]{{0,200}}\}}\}}"
)
# How other template languages name a value. These also occur in prose and code, so the name must be an input's.
_FOREIGN = re.compile(
    r"\{\{?[-$. ]*(?:(?:inputs?|vars|json)\.)?(\w[\w -]*?)(?: *|(?:[!|\[.]|:(?![\s\"']))[^{}\"\n]{0,80}?)-?\}\}?"
    r"|\$(\w+)|%\((\w+)\)[sdr]|<<\s*(\w+)\s*>>|\[\[\s*(\w+)\s*\]\]"
)


def placeholders(template: Any) -> list[str]:
    """The paths that a text, or the texts in a JSON value, ask for."""
    return [match["path"] for match in _tokens(template) if match["path"]]


def variables(template: Any) -> list[str]:
    """The names in its `${NAME}`s."""
    return [match["variable"] for match in _tokens(template) if match["variable"]]


def unsent_keys(serving: dict[str, Any], template: Any, accounted_for: Collection[str]) -> list[str]:
    """The keys of `serving` that a template does not name. They would be promoted without having been measured."""
    named = {"serving" if path == "context" else path.removeprefix("context.") for path in placeholders(template)}
    named |= {f"serving.{key}" for key in (*accounted_for, "build", "price")}
    return [path.removeprefix("serving.") for path in _left_out(serving, "serving", named)]


def unrendered(template: Any, inputs: Mapping[str, Any]) -> Iterator[str]:
    """Faults for syntax that would be sent as it is typed, so that an input would never arrive."""
    found = [_scan(text) for text in _texts(template)]
    for logic, _, _ in found:
        if logic:
            yield (
                f"the template has {logic}, and only placeholders such as {{question}} are filled in. "
                f"Use one, or write \\{logic} to send it as it is."
            )
    rendered = {name for _, _, names in found for name in names}
    for logic, foreign, _ in found:
        for name, written in foreign.items():
            if name in inputs and name not in rendered and not logic:
                path = name.replace(" ", "_") + (".0" if "[" in written.lstrip("[") else "")
                fix = "Write" if " " not in name else "Rename the input, and write"
                yield f"the template's {written} would be sent as it is typed. {fix} {{{path}}}."


@lru_cache(maxsize=256)
def _scan(text: str) -> tuple[str, dict[str, str], set[str]]:
    """The first piece of template logic, the names in other languages' placeholders, and the inputs that ours name."""
    rest = _TOKEN.sub("\0", text)
    logic = _LOGIC.search(rest)
    foreign = {next(filter(None, match.groups())): match[0] for match in _FOREIGN.finditer(rest)}
    names = {path.removeprefix("inputs.").partition(".")[0] for path in (*placeholders(text), *variables(text))}
    return logic[0] if logic else "", foreign, names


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


def _left_out(value: Any, path: str, named: Collection[str]) -> Iterator[str]:
    if path in named:
        return
    if not any(name.startswith(f"{path}.") for name in named):
        yield path
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _left_out(inner, f"{path}.{key}", named)


def _tokens(template: Any) -> Iterator[re.Match[str]]:
    return (match for text in _texts(template) for match in _TOKEN.finditer(text))


def _texts(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, dict | list):
        for part in template.values() if isinstance(template, dict) else template:
            yield from _texts(part)
