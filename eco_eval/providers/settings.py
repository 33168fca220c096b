"""Works out which setting a server will not take, from its complaints and from what it has taken before."""

import re
from collections.abc import Collection
from typing import Any

from eco_eval.providers.failures import ABOUT_THE_SCHEMA, BadGeneration, Rejected

SCHEMA = "json_schema"
_OBJECTION = r"support|deprecat|invalid|must|only|allow|permit|unknown|unrecogni[sz]ed|cannot|expected"
# "Temperature" is a plain word too, and a complaint may quote the prompt or the reply.
COMPLAINTS = {
    "temperature": rf"['\"`]temperature\W|({_OBJECTION})[^.]{{0,40}}temperature|temperature[^.]{{0,40}}({_OBJECTION})",
    "top_p": r"top_?p",
    "max_tokens": r"max_?tokens",
    "max_completion_tokens": r"max_(completion_)?tokens",
}
CONCESSIONS = {
    "max_tokens": "so it was sent as max_completion_tokens",
    SCHEMA: "so the reply's shape was asked for in words",
}


def settings_to_send(wanted: dict[str, Any], refused: Collection[str]) -> dict[str, Any]:
    """The wanted settings under OpenAI's names, without those that were refused."""
    if "max_tokens" in refused:
        wanted = {"max_completion_tokens": wanted["max_tokens"], **wanted}
    settings = {name: value for name, value in wanted.items() if value is not None and name not in refused}
    if schema := settings.pop(SCHEMA, None):
        shape = {"name": schema.get("title", "reply"), "strict": True, "schema": schema}
        settings["response_format"] = {"type": "json_schema", "json_schema": shape}
    return settings


def named_setting(rejection: Rejected, sent: Collection[str]) -> str | None:
    """Which of the settings that were sent the complaint is about, if it says."""
    if isinstance(rejection, BadGeneration):
        return None
    complaint = str(rejection)
    # First, since a complaint may go on to quote the whole request, and a judge must keep its temperature.
    if SCHEMA in sent and ABOUT_THE_SCHEMA.search(complaint):
        return SCHEMA
    named = (name for name, pattern in COMPLAINTS.items() if re.search(pattern, complaint, re.IGNORECASE))
    return next((name for name in named if name in sent), None)


def concession(model: str, name: str) -> str:
    """What the scorecard says about a setting that was given up."""
    return f"{model} refused {name}, {CONCESSIONS.get(name, 'so it was left out')}."
