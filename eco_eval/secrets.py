"""Secrets are named by environment variable, and are struck out of whatever is stored or shown."""

import json
import os
import re
from collections.abc import Callable

from eco_eval.errors import BadInput

VARIABLE = re.compile(r"\$\{(\w+)\}")
SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|WEBHOOK)(_|$)", re.IGNORECASE)
# Shorter values ("ollama", "none") are placeholders, and striking them out would corrupt honest text.
SHORTEST_SECRET = 8

_read_as_secret: set[str] = set()


def read_variable(name: str) -> str:
    """The value of an environment variable that the config names."""
    if not (value := os.environ.get(name, "").strip()):
        raise BadInput(f"The environment variable {name} is not set. Export it, or name another in ecosystem.yaml.")
    return value


def read_secret(name: str) -> str:
    """Like `read_variable`, and from now on the value is redacted."""
    _read_as_secret.add(name)
    return read_variable(name)


def expand(text: str, read: Callable[[str], str] = read_variable) -> str:
    """Replace each `${NAME}`."""
    return VARIABLE.sub(lambda match: read(match[1]), text)


def redactor() -> Callable[[str], str]:
    """A function that strikes out every secret known now, in plain or JSON text. Make it once for a hot loop."""
    variables = ((name, os.environ.get(name, "")) for name in os.environ)  # another thread may remove one
    values = {value.strip() for name, value in variables if name in _read_as_secret or _is_secret(name, value)}
    spellings = {spelling for value in values for spelling in (value, json.dumps(value)[1:-1])}
    secrets = sorted((text for text in spellings if len(text) >= SHORTEST_SECRET), key=len, reverse=True)

    def strike_out(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "[redacted]")
        return text

    return strike_out


def redact(text: str) -> str:
    """The text with every secret struck out."""
    return redactor()(text)


def _is_secret(name: str, value: str) -> bool:
    # SORT_KEY=category and TOKEN_LIMIT=10000000 are settings.
    return bool(SECRET_NAME.search(name)) and not (len(value) < 16 and (value.isalpha() or value.isdigit()))
