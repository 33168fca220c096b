"""A chat model, with the model, the prompt and the tools that `serving` names."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field

from eco_eval.errors import BadInput, CallFailed
from eco_eval.files.json_value import parse_json_reply
from eco_eval.files.lookup import as_text, lookup
from eco_eval.golden.case import Case
from eco_eval.providers.billing import Forecast, guess_tokens
from eco_eval.providers.chat import Chat, Reply
from eco_eval.providers.session import Session, Usage
from eco_eval.spec.models import ModelConfig
from eco_eval.spec.validation import validate_options
from eco_eval.targets.base import Call, Context, Target, Timed, short_form
from eco_eval.targets.conversation import chat_messages, question_of
from eco_eval.targets.template import fill_text, placeholders, unrendered, unsent_keys
from eco_eval.targets.toolbox import Toolbox, load_tools, toolbox_faults
from eco_eval.transcript import Message, ToolCall, Transcript
from eco_eval.transcript.parts import snake_case
from eco_eval.workers import REFERENCE

SETTINGS = ("model", "temperature", "max_tokens", "price", "max_steps")
PARAMETERS = (
    *("top_p", "top_k", "seed", "stop", "presence_penalty", "frequency_penalty", "max_completion_tokens"),
    *("reasoning_effort", "response_format", "tools", "tool_choice", "parallel_tool_calls"),
)
ADDRESS = ("base_url", "api_key_env")
IGNORED_BY_ANTHROPIC = {"response_format", "seed", "reasoning_effort", "presence_penalty", "frequency_penalty"}
NOT_THE_MODELS = ("usage", "build", "contexts", "evidence", "trajectory", "messages")
"""Fields that a model's JSON cannot set: it would write its own bill, its own sources or its own tool calls."""
TYPICAL_REPLY_TOKENS = 200
TYPICAL_STEPS = 3


class Provider(ModelConfig):
    """Where the model is, and what runs its tools. What `serving` sets comes first."""

    model: str = ""
    """Usually left to `serving.model`."""
    tools: str | None = Field(None, pattern=REFERENCE)
    """module:function. It runs the tools that `serving.tools` describes, and takes `name, arguments, state`."""
    max_steps: int = Field(10, ge=1, le=1000)
    """The most calls of the model for one reply to the user."""

    @property
    def tool_names(self) -> list[str]:
        """The tools that the model is told of."""
        offered = self.parameters.get("tools")
        names = (lookup(tool, "function.name") for tool in offered) if isinstance(offered, list) else ()
        return [name for name in names if isinstance(name, str)]


class ChatTarget(Target):
    """Calls the model, runs the tools that it asks for, and calls it again until it answers."""

    chat: Annotated[Provider, short_form("base_url", Provider)]

    @property
    def is_remote(self) -> bool:
        return True

    @property
    def is_local(self) -> bool:
        return bool(self.chat.tools)

    def connect(self, session: Session) -> Call:
        self.chat.api_key()
        function = load_tools(session, self.chat.tools) if self.chat.tools else None
        chats: dict[str, Chat] = {}
        turn = threading.Lock()

        def call(inputs: dict[str, Any], context: Context) -> Timed:
            config = self._model(context.serving)
            with turn:
                if (key := config.model_dump_json()) not in chats:
                    chats[key] = Chat(config, session, "target")
            loop = _ToolLoop(chats[key], config, Toolbox.of(function, config.tool_names, inputs, context))
            earlier = context.conversation.kept.setdefault("replies", []) if context.conversation else []
            try:
                loop.run(_with_reasoning(messages_for(inputs, context.serving), earlier))
            except BaseException:
                # The engine bills a trial by its output, and there will be none.
                session.meter.record("target", Usage(cost=loop.usage.cost))
                raise
            if any(reply.tool_calls for reply in loop.replies):
                earlier += loop.replies
            return Timed(loop.output(inputs), loop.seconds, usage=loop.usage)

        return call

    def identity(self, folder: Path) -> Any:
        tools = self.chat.model_dump(include={"tools", "max_steps"}, exclude_defaults=True)
        return ["chat", self.chat.identity() | tools]

    def serving_faults(self, serving: dict[str, Any]) -> Iterator[str]:
        try:
            config = self._model(serving)
        except BadInput as error:
            yield from error.faults
        else:
            if config.provider == "openai" and urlsplit(config.endpoint).hostname == "api.anthropic.com":
                for name in sorted(IGNORED_BY_ANTHROPIC & config.parameters.keys()):
                    yield f"Anthropic's OpenAI-style endpoint ignores {name}. Add `provider: anthropic` to target.chat."
        yield from (f"move {key} to target.chat." for key in ADDRESS if key in serving)
        prompts = [serving.get("prompt"), _system(serving)]
        read = [*SETTINGS, *PARAMETERS, *ADDRESS, *(key for key in TEXTS if serving.get(key) in (*prompts, ""))]
        for key in unsent_keys(serving, prompts, [*read, "parameters", *self.unsent]):
            close = get_close_matches(snake_case(key), (*SETTINGS, *PARAMETERS), n=1, cutoff=0.85)
            fix = (
                "Move it to serving.parameters, as the provider spells it. "
                f"If it is not meant for the model, add `unsent: [{key}]` to the target."
            )
            yield f"{key} would not be sent to the model. {f'Did you mean {close[0]}?' if close else fix}"
        for key in TEXTS:
            if not isinstance(serving.get(key, ""), str):
                yield f"{key} should be text, or {{file: PATH}}. Put quotes around one that starts with a brace."
        if not isinstance(serving.get("tools") or [], list):
            yield "tools should be a list that describes the tools. The function goes in target.chat.tools."

    def case_faults(self, case: Case, serving: dict[str, Any]) -> Iterator[str]:
        yield from prompt_faults(case.inputs, serving)
        try:
            sent = messages_for(case.inputs, serving)
            if case.conversation and sent[-1] == messages_for(case.inputs | {"question": ""}, serving)[-1]:
                yield "serving.prompt would replace each turn. Add {question} to it, or move it to serving.system."
            if self._runs_tools(case):
                yield from toolbox_faults(case.inputs, self._model(serving).tool_names, bool(self.chat.tools))
        except CallFailed as fault:
            yield str(fault)

    def estimate(self, case: Case, serving: dict[str, Any]) -> Forecast:
        config = self._model(serving)
        texts = [message.get("content") for message in messages_for(case.inputs, serving)]
        sent = guess_tokens(map(as_text, [*texts, config.parameters.get("tools")]))
        reply = min(config.max_tokens or TYPICAL_REPLY_TOKENS, TYPICAL_REPLY_TOKENS)
        steps = min(TYPICAL_STEPS, config.max_steps) if self._runs_tools(case) else 1
        return Forecast.total([Forecast.of_call(config, sent + step * reply, reply) for step in range(steps)])

    def _runs_tools(self, case: Case) -> bool:
        return bool(self.chat.tools) or "tool_results" in case.inputs

    def _model(self, serving: dict[str, Any]) -> Provider:
        settings = self.chat.model_dump() | {key: serving[key] for key in SETTINGS if key in serving}
        if not isinstance(further := serving.get("parameters") or {}, dict):
            raise BadInput("parameters should name further fields of each request, like {verbosity: low}.")
        settings["parameters"] |= further | {key: serving[key] for key in PARAMETERS if key in serving}
        if not settings["model"]:
            raise BadInput("a chat target needs a model. Add `model: NAME` to serving.")
        return validate_options(Provider, settings)


def _with_reasoning(messages: list[dict[str, Any]], earlier: list[Reply]) -> list[dict[str, Any]]:
    """Put the model's own replies back into a conversation's history, which holds only their text and calls.

    Gemini and DeepSeek refuse a history in which a turn that called tools has lost its reasoning.
    """
    left, restored = list(earlier), []
    for message in reversed(messages):
        said = message.get("content") or "", [call["id"] for call in message.get("tool_calls") or ()]
        is_last = left and said == (left[-1].answer, [call.id for call in left[-1].tool_calls])
        restored.append(left.pop().message if is_last and message["role"] == "assistant" else message)
    return restored[::-1]


class _ToolLoop:
    """The model's steps towards one reply. With no toolbox there is one step, and its calls are only recorded."""

    def __init__(self, chat: Chat, config: Provider, toolbox: Toolbox | None) -> None:
        self._chat, self._config, self._toolbox = chat, config, toolbox
        self.replies: list[Reply] = []
        self._transcript = Transcript()
        self.usage, self.seconds = Usage(), 0.0

    def run(self, messages: list[dict[str, Any]]) -> None:
        for _ in range(self._config.max_steps):
            reply = self._chat.complete(messages)
            self.replies.append(reply)
            self.usage.add(reply.usage)
            self.seconds += reply.latency
            if reply.cut_off:
                self._chat.pacer.note("Some answers were cut off at the token limit, and are scored as they are.")
            calls = [ToolCall.parse(call.name, call.arguments, call.id) for call in reply.tool_calls]
            self._transcript.messages.append(Message("assistant", reply.answer, calls))
            if not (calls and self._toolbox):
                return
            started = perf_counter()
            for call in calls:
                self._toolbox.run(call)
            self.seconds += perf_counter() - started
            results = [{"role": "tool", "tool_call_id": call.id, "content": call.result} for call in calls]
            messages = [*messages, reply.message, *results]
        self._chat.pacer.note("In some cases the model was still calling tools at max_steps, and was stopped.")

    def output(self, inputs: dict[str, Any]) -> dict[str, Any]:
        last, calls = self.replies[-1], self._transcript.calls
        output: dict[str, Any] = {"answer": last.answer}
        with suppress(ValueError):
            if isinstance(fields := parse_json_reply(last.answer), dict):
                output |= {name: value for name, value in fields.items() if name not in NOT_THE_MODELS}
        if contexts := inputs.get("contexts") or inputs.get("context"):
            output["contexts"] = contexts
        if calls or self._toolbox:
            output["messages"] = self._transcript.as_chat_messages()
        if self._toolbox and self._toolbox.function:
            output["state"] = self._toolbox.state
        if self._toolbox and last.tool_calls:
            output["stopped"] = "max_steps"
        usage: dict[str, Any] = {
            "model": last.model,
            "input_tokens": self.usage.input_tokens,
            "output_tokens": self.usage.output_tokens,
        }
        if len(self.replies) > 1:
            usage["calls"] = len(self.replies)
        if self.usage.known_cost is not None:
            usage["cost"] = self.usage.cost
        return output | {"trajectory": [call.name for call in calls], "usage": usage}


TEXTS = ("prompt", "system", "system_prompt")


def messages_for(inputs: dict[str, Any], serving: dict[str, Any]) -> list[dict[str, Any]]:
    """A `prompt` with placeholders is the user's message. One with none is the system prompt for the question."""
    known, history = {"inputs": inputs, "serving": serving} | inputs, chat_messages(inputs)
    prompt, system = serving.get("prompt", ""), _system(serving)
    if _asked_for(prompt):
        instructions, said = [system], [{"role": "user", "content": fill_text(prompt, known, _in_prose, None)}]
    elif (question := question_of(inputs)) is not None:
        instructions, said = [system, prompt], [{"role": "user", "content": question}]
    else:
        instructions, said = [system, prompt], chat_messages(inputs, "messages")
    if not said and not (history and history[-1]["role"] in ("user", "tool")):
        raise CallFailed("has no inputs.question. Add it, or name the inputs in serving.prompt, like {text}.")
    opening = "\n\n".join(fill_text(text, known, _in_prose, None) for text in instructions if text)
    return [*([{"role": "system", "content": opening}] if opening else []), *history, *said]


def prompt_faults(inputs: dict[str, Any], serving: dict[str, Any]) -> Iterator[str]:
    """Syntax in the prompts that would keep an input from the model."""
    return unrendered([serving.get("prompt", ""), _system(serving)], inputs)


def _system(serving: dict[str, Any]) -> str:
    return serving.get("system") or serving.get("system_prompt", "")


def _asked_for(prompt: str) -> list[str]:
    """In a prompt, `${price}` is a dollar sign and an input, and never an environment variable."""
    return placeholders(prompt.replace("${", "{"))


def _in_prose(value: Any) -> str:
    """Passages read as paragraphs; any other structure as JSON."""
    is_passages = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return "\n\n".join(value) if is_passages else as_text(value)
