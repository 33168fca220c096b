"""Uses the prompt: follows the hints in it, and has an LLM choose between two lanes that are close."""

import os
import re
from functools import cache
from typing import Any

HINT = re.compile(r"^Words that point to (\w+): (.*)$", re.MULTILINE)


def follow_hints(query: str, prompt: str) -> str | None:
    """The one lane that a line such as `Words that point to care: parcel, refund` speaks for."""
    words = set(re.findall(r"\w+", query.lower()))
    hinted = {lane for lane, hints in HINT.findall(prompt) if lane != "escalation" and words & set(hints.split(", "))}
    return hinted.pop() if len(hinted) == 1 else None


def ask_llm(query: str, choices: dict[str, str], prompt: str, llm: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """The lane, or None if the model deferred or said anything else, and what the call used."""
    listed = "\n".join(f"- {lane}: {meaning}" for lane, meaning in choices.items())
    reply = _client(llm["base_url"], llm.get("api_key_env")).chat.completions.create(
        model=llm["model"],
        messages=[
            {"role": "system", "content": prompt.replace("{choices}", listed)},
            {"role": "user", "content": query},
        ],
        temperature=0,
        max_tokens=8,
    )
    usage = {"model": reply.model}
    if (tokens := reply.usage) and (price := llm.get("price")):
        usage["cost"] = (tokens.prompt_tokens * price["input"] + tokens.completion_tokens * price["output"]) / 1e6
    choice = (reply.choices[0].message.content or "").strip(" \n.\"'*").lower()
    return choice if choice in choices else None, usage


@cache
def _client(base_url: str, api_key_env: str | None) -> Any:
    """No retries: a turn gets one call. An error is left to surface, so that an outage is not scored as a tie-break."""
    from openai import OpenAI

    return OpenAI(base_url=base_url, api_key=os.environ[api_key_env] if api_key_env else "none", max_retries=0)
