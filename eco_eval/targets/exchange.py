"""What remote targets share: the JSON that is sent, and where the output is in the reply."""

import os
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any

import msgspec
from pydantic import JsonValue, field_validator

from eco_eval.errors import CallFailed
from eco_eval.files.json_value import parse_json
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case
from eco_eval.providers.failures import check_stop_reason, excerpt
from eco_eval.secrets import SECRET_NAME, read_variable, without_secrets
from eco_eval.spec.validation import Options
from eco_eval.targets.base import Context, OpenConversation, Timed
from eco_eval.targets.conversation import question_of
from eco_eval.targets.reply import PASSED_ON, Received, dotted, pick, read_events
from eco_eval.targets.streams import Endings, streamed_output
from eco_eval.targets.template import fill_json, placeholders, unrendered, unsent_keys, variables


class Exchange(Options):
    """Builds a request's JSON and reads the reply. A subclass says where the request goes."""

    body: JsonValue = None
    """The JSON to send, with `{name}` for an input. By default `{inputs, context}`."""
    response: JsonValue = None
    """The output's fields, each with its dotted path in the reply; or one path. By default the whole reply."""
    answer_event: str | None = None
    """The name or `type` of the events that hold the answer, for a stream in which others hold text too."""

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
        return None if response is None else dotted(response)

    def payload(self, inputs: dict[str, Any], context: Context) -> Any:
        if self.body is None:
            return {"inputs": inputs, "context": context.as_json()}
        return fill_json(self.body, scope(inputs, context))

    def read(self, received: Received, seconds: float, note: Callable[[str], None]) -> Timed:
        """The output in a reply, which may be a stream. `note` adds to the scorecard."""
        try:
            if (events := read_events(received)) is None:
                return Timed(self.output(received.content, received.content_type), seconds)
            output, first_token, is_own = streamed_output(events, self.response, self.answer_event)
            if is_own:
                self._endings.check(events, received.is_framed, note)
        except CallFailed as failure:
            failure.seconds = seconds
            raise
        return Timed(output, seconds, first_token)

    @cached_property
    def _endings(self) -> Endings:
        return Endings()

    def output(self, content: bytes, content_type: str) -> dict[str, Any]:
        """The output in a reply that came whole. Whatever is not an object is the `answer`."""
        reply = _parse(content, content_type)
        check_stop_reason(lookup(reply, "choices.0.finish_reason"))
        found = reply if self.response is None else pick(self.response, reply)
        if found is MISSING:
            raise CallFailed(f"the reply has nothing at {self.response}: {excerpt(content.decode(errors='replace'))}")
        kept = {key: reply[key] for key in PASSED_ON if key in reply} if isinstance(reply, dict) else {}
        return kept | (found if isinstance(found, dict) else {"answer": found})

    def faults(self, case: Case, serving: dict[str, Any]) -> Iterator[str]:
        """Why no request can be made for this case."""
        yield from unrendered(self.body, case.inputs)
        context = Context(msgspec.json.encode(serving), case.name, 0, "")
        context.conversation = OpenConversation() if case.conversation else None
        try:
            sent = self.request(case.inputs, context)
            if case.conversation and sent == self.request(case.inputs | {"question": ""}, context):
                yield "the request would leave out what the user says. Name {question} or {messages} in the body."
        except CallFailed as fault:
            yield str(fault)

    def request(self, inputs: dict[str, Any], context: Context) -> Any:
        """All that is sent for one call."""
        raise NotImplementedError


def scope(inputs: dict[str, Any], context: Context) -> dict[str, Any]:
    """What a template may name. An input hides anything else of its name."""
    told, history = context.as_json(), inputs.get("history") or []
    known = {"inputs": inputs, "context": told, "case": context.case, "session": context.session, **told}
    if (question := question_of(inputs)) is not None and isinstance(history, list):
        known["messages"] = [*history, {"role": "user", "content": question}]
    return known | inputs | {"history": history}


def unsent_faults(serving: dict[str, Any], template: Any, allowed: Collection[str]) -> Iterator[str]:
    """With a `build`, the service itself says which deployment answered, so it need not be told."""
    if serving.get("build") is None and (keys := unsent_keys(serving, template, allowed)):
        yield (
            f"the service is never sent {', '.join(keys)}, so a change there would not be measured. "
            f'Name "{{serving.{keys[0]}}}" in the request, or set serving.build. '
            f"If the service has no need of it, add `unsent: [{', '.join(keys)}]` to the target."
        )


def settings_in(template: Any) -> dict[str, str]:
    """The values of a template's variables, for the candidate's hash. Secrets are left out, so they can be rotated."""
    # A command that makes no call, such as `gate`, may be run without the secrets.
    names = [name for name in variables(template) if os.environ.get(name) or not SECRET_NAME.search(name)]
    values = {name: without_secrets(name, read_variable(name)) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _parse(content: bytes, content_type: str) -> Any:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        return parse_json(content)
    except ValueError as error:
        text = content.decode(errors="replace")
        if content_type.startswith("text/plain") and not text.lstrip().startswith('{"'):
            return text
        raise CallFailed(f"the reply is unreadable ({str(error).partition('. ')[0]}): {excerpt(text)!r}") from None
