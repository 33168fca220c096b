"""Works out which setting a server will not take, and notices one that it took and ignored."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from eco_eval.errors import CallFailed
from eco_eval.providers.failures import ABOUT_THE_SCHEMA, BadGeneration, Rejected, TooLong, Withheld
from eco_eval.providers.messages import ChatMessage, Reply

SCHEMA = "json_schema"
_OBJECTION = r"support|deprecat|invalid|must|only|allow|permit|unknown|unrecogni[sz]ed|cannot|expected"
# "Temperature" is a plain word too, and a complaint may quote the prompt or the reply.
COMPLAINTS = {
    "temperature": rf"['\"`]temperature\W|({_OBJECTION})[^.]{{0,40}}temperature|temperature[^.]{{0,40}}({_OBJECTION})",
    "top_p": r"top_?p",
    "max_tokens": r"max_?tokens",
    "max_completion_tokens": r"max_(completion_)?tokens",
}
RENAMED = "max_tokens by that name"
"""OpenAI's reasoning models take the same limit as max_completion_tokens."""
CONCESSIONS = {
    RENAMED: "so it was sent as max_completion_tokens",
    SCHEMA: "so the reply's shape was asked for in words",
}
SMALLEST_WINDOW = 1024
WORD = re.compile(r"[A-Za-z]{1,12}|[^\W_]{1,6}")
"""No tokenizer needs much less than one token for each of these."""


def settings_to_send(wanted: dict[str, Any], refused: Collection[str]) -> dict[str, Any]:
    """The wanted settings under OpenAI's names, without those that were refused."""
    if RENAMED in refused:
        wanted = {"max_completion_tokens": wanted["max_tokens"], **wanted, "max_tokens": None}
    settings = {name: value for name, value in wanted.items() if value is not None and name not in refused}
    if schema := settings.pop(SCHEMA, None):
        shape = {"name": schema.get("title", "reply"), "strict": True, "schema": schema}
        settings["response_format"] = {"type": "json_schema", "json_schema": shape}
    return settings


def named_setting(rejection: Rejected, sent: Collection[str]) -> str | None:
    """Which of the settings that were sent the complaint is about, if it says."""
    if isinstance(rejection, BadGeneration):
        return None
    if isinstance(rejection, Withheld):
        name = rejection.names[0]
        return SCHEMA if name == "response_format" and SCHEMA in sent else name
    complaint = str(rejection)
    # First, since a complaint may go on to quote the whole request, and a judge must keep its temperature.
    if SCHEMA in sent and ABOUT_THE_SCHEMA.search(complaint):
        return SCHEMA
    if "max_tokens" in sent and "max_completion_tokens" in complaint:
        return RENAMED
    named = (name for name, pattern in COMPLAINTS.items() if re.search(pattern, complaint, re.IGNORECASE))
    return next((name for name in named if name in sent), None)


def concession(model: str, name: str) -> str:
    """What the scorecard says about a setting that was given up."""
    return f"{model} refused {name}, {CONCESSIONS.get(name, 'so it was left out')}."


def check_obeyed(messages: Sequence[ChatMessage], settings: Mapping[str, Any], reply: Reply) -> None:
    """Raise `CallFailed` if the reply shows that the server ignored a setting, or read only part of the prompt."""
    tokens, choice, stop = reply.tokens, settings.get("tool_choice") or "auto", settings.get("stop") or ()
    limit = settings.get("max_completion_tokens") or settings.get("max_tokens")
    must_call = choice == "required" or (isinstance(choice, dict) and "function" in choice)
    ignored = {
        # Servers count a few tokens of their chat template too.
        "max_tokens": isinstance(limit, int) and tokens.output - tokens.reasoning > 1.1 * limit + 16,
        "stop": any(text and text in reply.answer for text in ([stop] if isinstance(stop, str) else stop)),
        "tool_choice": choice == "none" if reply.tool_calls else must_call and not reply.cut_off,
    }
    if names := [name for name, is_ignored in ignored.items() if is_ignored]:
        raise CallFailed(f"{reply.model} ignored {' and '.join(names)}, so this reply is not what `serving` describes")
    check_read_whole(messages, reply)


def check_read_whole(messages: Sequence[ChatMessage], reply: Reply) -> None:
    """Ollama drops what does not fit, and tells only through the number of tokens that it read."""
    if (read := reply.tokens.input) >= SMALLEST_WINDOW:
        words = sum(len(WORD.findall(text)) for each in messages if isinstance(text := each.get("content"), str))
        if read < 0.9 * words:
            raise TooLong(f"{reply.model} read only {read} tokens of a prompt of {words} words")
