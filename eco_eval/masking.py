"""Takes secrets out of an output before it is stored, and puts them back for scoring, so that no score changes."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from zlib import crc32

import msgspec

from eco_eval.errors import CallFailed
from eco_eval.secrets import REDACTED, known_spellings, looks_generated, spellings, value_of, variables_known

SHORTEST_FRAGMENT = 6


class Mask(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What one "[redacted]" in a stored output stands for. It says where to find the secret, and does not hold it."""

    variable: str
    """Empty where the output itself said "[redacted]"."""
    spelling: int = 0
    check: int | None = None
    """One byte of checksum, for a value that reads like words and so could be part of a right answer."""


class SecretMasker:
    """Replaces the environment's secrets in outputs. It also notices a secret that the target loads during a run."""

    def __init__(self) -> None:
        self._learn()

    def finds_any(self, json_text: str) -> bool:
        """Whether the text holds a secret. This quick check saves masking nearly every output."""
        if variables_known() != self._variables:
            self._learn()
        return any(map(json_text.__contains__, self._in_json))

    def mask(self, output: Any, case: str = "") -> tuple[Any, list[Mask]]:
        """The output as it may be stored, and a mask for each "[redacted]" in it, in order.

        What the text of the `case` itself holds is no secret, since the golden set is stored and shown as it is.
        """
        owners, masks = {text: name for text, name in self._owners.items() if text not in case}, []
        pattern = re.compile("|".join(map(re.escape, [*owners, REDACTED])))

        def strike_out(match: re.Match[str]) -> str:
            masks.append(_mask_of(owners[match[0]], match[0]) if match[0] in owners else Mask(""))
            return REDACTED

        masked = _map_texts(output, lambda text: pattern.sub(strike_out, text))
        return masked, masks if any(mask.variable for mask in masks) else []

    def _learn(self) -> None:
        self._owners, self._variables = dict(known_spellings()), variables_known()
        self._in_json = {json.dumps(text, ensure_ascii=False)[1:-1] for text in self._owners}


def unmask(output: Any, masks: Sequence[Mask], *, keys_too: bool = True) -> Any:
    """The output as the target gave it. Without `keys_too`, generated keys stay out, as they must for a remote judge.

    A rotated key stands in for the old one. Any other value that is no longer in the environment is a `CallFailed`.
    """
    originals = iter([REDACTED if mask.check is None and not keys_too else _original(mask) for mask in masks])
    marker = re.compile(re.escape(REDACTED))
    return _map_texts(output, lambda text: marker.sub(lambda _: next(originals, REDACTED), text))


def without_fragments(value: Any, masks: Sequence[Mask]) -> Any:
    """Remove every piece of a secret from what a scorer said, since a reason may quote part of one, in any case."""
    secrets = {secret for mask in masks if mask.variable and (secret := _find(mask))}
    fragments = {fragment for secret in secrets for fragment in _fragments(secret)}
    if not fragments:
        return value
    starts = re.compile(f"(?=({'|'.join(map(re.escape, fragments))}))", re.IGNORECASE)

    def strike_out(text: str) -> str:
        kept: list[str] = []
        end = 0
        for match in starts.finditer(text):
            if match.start() > end or not kept:
                kept += [text[end : match.start()], REDACTED]
            end = max(end, match.end(1))
        return "".join([*kept, text[end:]])

    return _map_texts(value, strike_out)


def _mask_of(variable: str, spelling: str) -> Mask:
    known = spellings(variable, value_of(variable))
    if spelling not in known:  # the target has just changed the variable
        return Mask(variable, check=_checksum(spelling))
    return Mask(variable, known.index(spelling), None if looks_generated(known[0]) else _checksum(spelling))


def _find(mask: Mask) -> str | None:
    if not mask.variable:
        return REDACTED
    known = spellings(mask.variable, value_of(mask.variable))
    if mask.spelling < len(known) and mask.check in (None, _checksum(known[mask.spelling])):
        return known[mask.spelling]
    return None


def _original(mask: Mask) -> str:
    if (original := _find(mask)) is None:
        raise CallFailed(
            f"the stored output held the value of {mask.variable}, which has changed or is not set here. "
            "Set it as it was, or run the evaluation again"
        )
    return original


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace")) % 256


def _fragments(secret: str) -> Iterator[str]:
    for start in range(max(1, len(secret) - SHORTEST_FRAGMENT + 1)):
        yield secret[start : start + SHORTEST_FRAGMENT]


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case dict():
            return {_map_texts(key, change): _map_texts(item, change) for key, item in value.items()}
        case list() | tuple():
            return [_map_texts(item, change) for item in value]
    return value
