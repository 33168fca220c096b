"""Tells secrets from settings, and removes secrets from whatever is stored or shown."""

import html
import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from eco_eval.errors import BadInput

REDACTED = "[redacted]"
VARIABLE = re.compile(r"\$\{(\w+)\}")
SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|WEBHOOK)(_|$)", re.IGNORECASE)
"""Names that may be a secret's, or a setting's such as PARTITION_KEY."""
# Shorter values ("ollama", "none") are placeholders, and striking them out would corrupt honest text.
SHORTEST_SECRET = 8
SHORTEST_PASSWORD = 6

_PASSWORD_NAME = re.compile(r"(PASS(WORD|WD|PHRASE)|_PWD)$", re.IGNORECASE)
_CREDENTIAL_NAME = re.compile(
    r"(SECRET|(API|ACCESS|PRIVATE|SECRET|ACCOUNT)_?KEY(_ID)?|TOKEN|CREDENTIALS?|AUTHORIZATION|WEBHOOK(_URL)?)$",
    re.IGNORECASE,
)
_TOKENIZER_NAME = re.compile(r"(^|_)(BOS|EOS|PAD|SEP|UNK|MASK|STOP|START|END|MAX|PER)_?TOKEN$", re.IGNORECASE)
_ABBREVIATED_NAME = re.compile(r"_(PASS|PW|AUTH|PAT)$", re.IGNORECASE)
_GENERATED = re.compile(r"^[sprg]k[-_]|(?=[A-Za-z]{0,40}\d)(?=\d{0,40}[A-Za-z])[A-Za-z\d]{12}|[A-Za-z\d]{20}")
_SWITCH = re.compile(r"[01]|true|false|yes|no|on|off", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s:/@\"]{0,256}:)([^\s/\"]{1,256})(?=@)")
_PARAMETER_PASSWORD = re.compile(
    r"((?:^|[?&; ])(?:password|pwd|(?:api_?|account)?key|(?:access_)?token|secret|sig)=)([^\s&;]+)", re.IGNORECASE
)
_PROVIDER_KEY = re.compile(r"(sk-|gsk_|hf_|ghp_|xox[bp]-|AKIA|AIza)[\w-]{16,}")

_read_as_secret: set[str] = set()
_learned: dict[str, str] = {}
"""The secrets that a system has in its own process, or in its .env files."""


def read_variable(name: str) -> str:
    """The value of an environment variable that the config names."""
    if not (value := os.environ.get(name, "").strip()):
        raise BadInput(f"The environment variable {name} is not set. Export it, or name another in ecosystem.yaml.")
    return value


def read_secret(name: str) -> str:
    """Like `read_variable`, and from now on the value is treated as a secret."""
    _read_as_secret.add(name)
    return read_variable(name)


def learn_secret(name: str, value: str) -> None:
    """Treat a variable of the system's as if it were set here too, if it holds a secret."""
    if spellings(name, value) and os.environ.get(name) != value:
        while name in os.environ:
            name = f"APP_{name}"
        if _learned.get(name, value) != value:  # a baseline, or a run that is under way, may still use the old one
            _learned[f"OLD{len(_learned)}_{name}"] = _learned[name]
        _learned[name] = value


def value_of(name: str) -> str:
    return os.environ.get(name) or _learned.get(name, "")


def variables_known() -> int:
    """It changes when there may be a new secret."""
    return len(os.environ) + len(_learned)


def expand(text: str, read: Callable[[str], str] = read_variable) -> str:
    """Replace each `${NAME}`."""
    return VARIABLE.sub(lambda match: read(match[1]), text)


def looks_generated(value: str) -> bool:
    """Whether the value reads like a key that a machine made, and not like words."""
    return bool(_GENERATED.search(value))


def is_secret(name: str, value: str) -> bool:
    """Whether this is surely a credential. SORT_KEY=customer_id and STOP_TOKEN=END are settings."""
    if _SWITCH.fullmatch(value):
        return False
    if _PASSWORD_NAME.search(name) or (_CREDENTIAL_NAME.search(name) and not _TOKENIZER_NAME.search(name)):
        return True
    return _may_name_a_secret(name) and looks_generated(value)


def without_secrets(name: str, value: str) -> str | None:
    """The part of a variable that stays the same when a secret is rotated. It is None if the whole is a secret."""
    if is_secret(name, value):
        return None
    return _PARAMETER_PASSWORD.sub(r"\1", _URL_PASSWORD.sub(r"\1", value))


def holds_secret(key: str, text: str) -> bool:
    """Whether a value that was typed into a config file under this key gives a credential away."""
    names_a_variable = re.fullmatch(r"[A-Z][A-Z\d]*(_[A-Z\d]+)+", text)
    shortest = 1 if _PASSWORD_NAME.search(key) else SHORTEST_SECRET
    if len(text) >= shortest and not names_a_variable and is_secret(key.replace("-", "_"), text):
        return True
    if _PROVIDER_KEY.fullmatch(text) or (" " not in text and _URL_PASSWORD.search(text)):
        return True
    # A prompt may well say "postgres" where that is also a local database's password.
    return any(
        spelling in text and (looks_generated(spelling) or not spelling.isalpha())
        for name, value in _variables()
        if name in _read_as_secret or without_secrets(name, value) != value
        for spelling in spellings(name, value)
    )


def spellings(name: str, value: str) -> tuple[str, ...]:
    """Each way in which this variable's secret may turn up in text. There are none if it holds no secret."""
    return _spellings(name, value.strip(), name in _read_as_secret)


def known_spellings() -> list[tuple[str, str]]:
    """Every spelling of every secret in the environment, with its variable's name, longest first."""
    found = {spelling: name for name, value in _variables() for spelling in spellings(name, value)}
    return sorted(found.items(), key=lambda pair: -len(pair[0]))


def redactor() -> Callable[[str], str]:
    """A function that strikes out every secret known now, in plain or JSON text. Make it once for a hot loop."""
    secrets = [spelling for spelling, _ in known_spellings()]

    def strike_out(text: str) -> str:
        if "://" in text:
            text = _URL_PASSWORD.sub(rf"\1{REDACTED}", text)
        for secret in secrets:
            text = text.replace(secret, REDACTED)
        return text

    return strike_out


def redact(text: str) -> str:
    """The text with every secret struck out."""
    return redactor()(text)


def _variables() -> list[tuple[str, str]]:
    return [(name, value_of(name)) for name in (*os.environ, *_learned)]  # another thread may remove one


def _may_name_a_secret(name: str) -> bool:
    return bool(SECRET_NAME.search(name) or _ABBREVIATED_NAME.search(name))


@lru_cache(maxsize=4096)
def _spellings(name: str, value: str, declared: bool) -> tuple[str, ...]:
    # Striking out a setting costs little, so here a doubtful value counts as a secret.
    doubtful = _may_name_a_secret(name) and (len(value) >= 16 or not re.fullmatch(r"[A-Za-z_.-]+|\d+", value))
    shortest = SHORTEST_PASSWORD if _PASSWORD_NAME.search(name) else SHORTEST_SECRET
    secrets = [value] if len(value) >= shortest and (declared or doubtful or is_secret(name, value)) else []
    for _, password in _URL_PASSWORD.findall(value):
        secrets += [password, unquote(password)] if len(password) >= SHORTEST_PASSWORD else [f":{password}@"]
    secrets += [password for _, password in _PARAMETER_PASSWORD.findall(value) if len(password) >= SHORTEST_SECRET]
    return tuple(spelling for secret in secrets for spelling in _encodings(secret))


def _encodings(secret: str) -> Iterator[str]:
    raw = secret.encode(errors="replace")
    yield from (secret, json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1])
    yield from (html.escape(secret), quote(raw), quote(raw, safe=""), quote_plus(raw))
    yield re.sub(r"%\w\w", lambda escape: escape[0].lower(), quote(raw, safe=""))
    # Inside a longer text, such as Basic authentication's user:password, base64 has three alignments.
    for skipped in range(3):
        whole_groups = raw[skipped : skipped + (len(raw) - skipped) // 3 * 3]
        yield b64encode(whole_groups).decode() if len(whole_groups) >= 6 else secret
