"""Builds the messages that a chat target sends, from `serving` and a case's inputs."""

from collections.abc import Iterator
from typing import Any

from eco_eval.errors import CallFailed
from eco_eval.files.lookup import as_text
from eco_eval.targets.conversation import chat_messages, question_of
from eco_eval.targets.template import fill_text, placeholders, unrendered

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
