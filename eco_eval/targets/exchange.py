"""What remote targets share: the JSON that is sent, and where the output is in the reply."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from pydantic import JsonValue, field_validator

from eco_eval.errors import CallFailed
from eco_eval.files.json_value import parse_json
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case
from eco_eval.providers.failures import excerpt
from eco_eval.secrets import SECRET_NAME, read_variable
from eco_eval.spec.options import Options
from eco_eval.targets.base import Context
from eco_eval.targets.conversation import question_of
from eco_eval.targets.template import fill_json, placeholders, variables

MAX_REPLY_BYTES = 16 * 2**20
PASSED_ON = ("usage", "build")


class Exchange(Options):
    """A subclass says where the request goes."""

    body: JsonValue = None
    """The JSON to send, with `{name}` for an input. By default `{inputs, context}`."""
    response: JsonValue = None
    """The output's fields, each with its dotted path in the reply; or one path. By default the whole reply."""

    @field_validator("body")
    @classmethod
    def _is_a_template(cls, body: Any) -> Any:
        if isinstance(body, str) and body not in (f"{{{name}}}" for name in placeholders(body)):
            try:
                body = parse_json(body.encode())
            except ValueError:
                raise ValueError('should be JSON, like {query: "{question}"}, with placeholders quoted') from None
        for value in body.values() if isinstance(body, dict) else ():
            # YAML reads an unquoted {question} as a mapping.
            if isinstance(value, dict) and list(value.values()) == [None]:
                raise ValueError(f'put quotes around "{{{next(iter(value))}}}"')
        return body

    @field_validator("response")
    @classmethod
    def _holds_paths(cls, response: Any) -> Any:
        return None if response is None else _dotted(response)

    def payload(self, inputs: dict[str, Any], context: Context) -> Any:
        if self.body is None:
            return {"inputs": inputs, "context": context.as_json()}
        return fill_json(self.body, scope(inputs, context))

    def output(self, content: bytes, content_type: str) -> dict[str, Any]:
        """Whatever is not an object is the `answer`."""
        if len(content) > MAX_REPLY_BYTES:
            raise CallFailed(f"the reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB")
        reply = _parse(content, content_type.lower())
        found = reply if self.response is None else _pick(self.response, reply)
        if found is MISSING:
            raise CallFailed(f"the reply has nothing at {self.response}: {excerpt(content.decode(errors='replace'))}")
        kept = {key: reply[key] for key in PASSED_ON if key in reply} if isinstance(reply, dict) else {}
        return kept | (found if isinstance(found, dict) else {"answer": found})

    def faults(self, case: Case, serving: dict[str, Any]) -> Iterator[str]:
        """Why no request can be made for this case."""
        try:
            self.request(case.inputs, Context(msgspec.json.encode(serving), case.name, 0, ""))
        except CallFailed as fault:
            yield str(fault)

    def request(self, inputs: dict[str, Any], context: Context) -> Any:
        """All that is sent for one call."""
        raise NotImplementedError


def scope(inputs: dict[str, Any], context: Context) -> dict[str, Any]:
    """What a template may name. An input hides anything else of its name."""
    told, history = context.as_json(), inputs.get("history") or []
    known = {"inputs": inputs, "context": told, "case": context.case, **told}
    if (question := question_of(inputs)) is not None and isinstance(history, list):
        known["messages"] = [*history, {"role": "user", "content": question}]
    return known | inputs | {"history": history}


def settings_in(template: Any) -> dict[str, str]:
    """The values of its variables, which say what system is called. Secrets do not, and may be rotated."""
    return {name: read_variable(name) for name in variables(template) if not SECRET_NAME.search(name)}


def _dotted(paths: Any) -> Any:
    """JSONPath's `$.a[0].b` is `a.0.b`."""
    if isinstance(paths, dict) and paths:
        return {field: _dotted(path) for field, path in paths.items()}
    if not isinstance(paths, str):
        raise ValueError("should map the output's fields to paths in the reply, like {answer: choices.0.text}")
    return re.sub(r"\[(-?\d+|\*)\]", r".\1", paths).removeprefix("$").removeprefix(".") or "*"


def _pick(paths: Any, reply: Any) -> Any:
    if isinstance(paths, dict):
        found = {field: _pick(path, reply) for field, path in paths.items()}
        return {field: value for field, value in found.items() if value is not MISSING} or MISSING
    before, star, after = f".{paths}".partition(".*.")
    if not star:
        return lookup(reply, paths)
    items = lookup(reply, before[1:] or "*")
    picked = [_pick(after, item) for item in items] if isinstance(items, list) else [MISSING]
    return MISSING if MISSING in picked else picked


def _parse(content: bytes, content_type: str) -> Any:
    content = content.removeprefix(b"\xef\xbb\xbf")
    if content_type.startswith("text/event-stream"):
        return _join_events(content)
    try:
        return parse_json(content)
    except ValueError as error:
        text = content.decode(errors="replace")
        if content_type.startswith("text/plain") and not text.lstrip().startswith('{"'):
            return text
        raise CallFailed(f"the reply is unreadable ({str(error).partition('. ')[0]}): {excerpt(text)!r}") from None


def _join_events(content: bytes) -> Any:
    """A stream of text is one answer. Of a stream of objects, the last is the reply."""
    lines = [line[5:].removeprefix(b" ") for line in content.splitlines() if line.startswith(b"data:")]
    pieces = []
    for line in (line for line in lines if line != b"[DONE]"):
        is_json = line.startswith((b"{", b'"'))
        pieces.append(_parse(line, "text/plain") if is_json else line.decode(errors="replace"))
    if not pieces:
        raise CallFailed("the reply is a stream with no events")
    objects = [piece for piece in pieces if not isinstance(piece, str)]
    return objects[-1] if objects else "".join(pieces)
