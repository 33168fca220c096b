"""A chat model, with the model and the prompt that `serving` names."""

import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import ValidationError

from eco_eval.errors import BadInput, CallFailed
from eco_eval.files.json_value import parse_json
from eco_eval.files.lookup import as_text
from eco_eval.golden.case import Case
from eco_eval.providers.billing import Forecast, guess_tokens
from eco_eval.providers.chat import Chat, Message, Reply, open_chat
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig
from eco_eval.targets.base import Call, Context, Target, Timed, short_form
from eco_eval.targets.conversation import question_of, turns
from eco_eval.targets.template import fill_text, placeholders

SETTINGS = ("model", "temperature", "max_tokens", "price")
PARAMETERS = ("top_p", "seed", "stop", "reasoning_effort", "response_format", "tools", "tool_choice")
ADDRESS = ("base_url", "api_key_env")
NOT_THE_MODELS = ("usage", "build", "contexts", "evidence", "trajectory")
"""Fields that a model's JSON cannot set: it would write its own bill, or its own sources."""
REASONING = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)
CODE_BLOCK = re.compile(r"\A```(?:json)?\s|```\Z")
TYPICAL_REPLY_TOKENS = 200


class Provider(ModelConfig):
    """Where the model is. What `serving` sets comes first."""

    model: str = ""
    """Usually left to `serving.model`."""


class ChatTarget(Target):
    """A `prompt` with placeholders is the user's message. One with none is the system prompt for the question."""

    chat: Annotated[Provider, short_form("base_url", Provider)]

    is_remote: ClassVar[bool] = True

    def connect(self, session: Session) -> Call:
        self.chat.api_key()
        chats: dict[str, Chat] = {}
        turn = threading.Lock()

        def call(inputs: dict[str, Any], context: Context) -> Timed:
            config = self._model(context.serving)
            with turn:
                if (key := config.model_dump_json()) not in chats:
                    chats[key] = open_chat(config, session, "target")
            reply = chats[key].complete(_messages(inputs, context.serving))
            if reply.cut_off:
                chats[key].pacer.note("Some answers were cut off at the token limit, and are scored as they are.")
            return Timed(_output(reply, inputs, priced=config.price is not None), reply.latency)

        return call

    def identity(self, folder: Path) -> Any:
        return ["chat", self.chat.identity()]

    def serving_faults(self, serving: dict[str, Any]) -> Iterator[str]:
        try:
            self._model(serving)
        except BadInput as error:
            yield from error.faults
        yield from (f"move {key} to target.chat." for key in ADDRESS if key in serving)
        for key in ("prompt", "system", "system_prompt"):
            if not isinstance(serving.get(key, ""), str):
                yield f"{key} should be text, or {{file: PATH}}. Put quotes around one that starts with a brace."

    def case_faults(self, case: Case, serving: dict[str, Any]) -> Iterator[str]:
        try:
            _messages(case.inputs, serving)
        except CallFailed as fault:
            yield str(fault)

    def estimate(self, case: Case, serving: dict[str, Any]) -> Forecast:
        config = self._model(serving)
        sent = guess_tokens(message["content"] for message in _messages(case.inputs, serving))
        return Forecast.of_call(config, sent, min(config.max_tokens or TYPICAL_REPLY_TOKENS, TYPICAL_REPLY_TOKENS))

    def _model(self, serving: dict[str, Any]) -> ModelConfig:
        settings = self.chat.model_dump() | {key: serving[key] for key in SETTINGS if key in serving}
        settings["parameters"] |= {key: serving[key] for key in PARAMETERS if key in serving}
        if not settings["model"]:
            raise BadInput("a chat target needs a model. Add `model: NAME` to serving.")
        try:
            return ModelConfig.model_validate(settings)
        except ValidationError as invalid:
            raise BadInput(f"{error['loc'][0]}: {error['msg']}." for error in invalid.errors()) from None


def _messages(inputs: dict[str, Any], serving: dict[str, Any]) -> list[Message]:
    known = {"inputs": inputs, "serving": serving} | inputs
    prompt, system = serving.get("prompt", ""), serving.get("system") or serving.get("system_prompt", "")
    if placeholders(prompt.replace("${", "{")):
        instructions, said = [system], [{"role": "user", "content": fill_text(prompt, known, _in_prose, None)}]
    elif (question := question_of(inputs)) is not None:
        instructions, said = [system, prompt], [{"role": "user", "content": question}]
    else:
        instructions, said = [system, prompt], turns(inputs, "messages")
    if not said:
        raise CallFailed("has no inputs.question. Add it, or name the inputs in serving.prompt, like {text}.")
    opening = "\n\n".join(fill_text(text, known, _in_prose, None) for text in instructions if text)
    return [*([{"role": "system", "content": opening}] if opening else []), *turns(inputs), *said]


def _in_prose(value: Any) -> str:
    """Passages read as paragraphs; any other structure as JSON."""
    is_passages = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return "\n\n".join(value) if is_passages else as_text(value)


def _output(reply: Reply, inputs: dict[str, Any], priced: bool) -> dict[str, Any]:
    text = REASONING.sub("", reply.text).strip()
    output: dict[str, Any] = {"answer": text}
    with suppress(ValueError):
        if isinstance(fields := parse_json(CODE_BLOCK.sub("", text).encode()), dict):
            output |= {name: value for name, value in fields.items() if name not in NOT_THE_MODELS}
    if contexts := inputs.get("contexts") or inputs.get("context"):
        output["contexts"] = contexts
    used = reply.usage
    usage = {"model": reply.model, "input_tokens": used.input_tokens, "output_tokens": used.output_tokens}
    return output | {
        "trajectory": [call.name for call in reply.tool_calls],
        "usage": usage | ({"cost": used.cost} if priced else {}),
    }
