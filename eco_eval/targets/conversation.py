"""The earlier turns that a case may carry, in `inputs.history`."""

from typing import Any

from eco_eval.errors import CallFailed

ROLES = ("system", "user", "assistant")


def turns(inputs: dict[str, Any], key: str = "history") -> list[dict[str, Any]]:
    """Oldest first. Raises `CallFailed` if they are not chat messages."""
    found = inputs.get(key) or []
    if not isinstance(found, list) or not all(map(_is_message, found)):
        raise CallFailed(
            f'inputs.{key} should be a list like [{{"role": "user", "content": "Hi"}}]. Roles: {", ".join(ROLES)}.'
        )
    return found


def question_of(inputs: dict[str, Any]) -> str | None:
    """The last thing that the user said: `question`, `query`, or the case's only input."""
    others = [value for name, value in inputs.items() if name != "history"]
    found = inputs.get("question", inputs.get("query", others[0] if len(others) == 1 else None))
    return found if isinstance(found, str) else None


def _is_message(turn: Any) -> bool:
    return isinstance(turn, dict) and turn.get("role") in ROLES and isinstance(turn.get("content"), str)
