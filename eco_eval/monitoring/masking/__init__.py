"""Removes secrets and personal details from the text that monitoring stores or shows."""

import re
from typing import Any

from eco_eval.monitoring.masking.addresses import mask_addresses
from eco_eval.monitoring.masking.contact import mask_birth_dates, mask_emails, mask_numbers
from eco_eval.monitoring.masking.names import mask_names
from eco_eval.monitoring.masking.passwords import mask_passwords
from eco_eval.secrets import REDACTED, is_secret, redact, redactor

LARGEST_AMOUNT = 10**9 - 1
"""A whole number above this may be a phone or a card that was logged without quotes."""
READ_PAST_THE_CUT = 4000
_PASTED_KEY = re.compile(
    r"(?:sk-|[sr]k_live_|gsk_|hf_|gh[pos]_|github_pat_|xox[abp]-|xai-(?=\w{30})|A[KS]IA(?=[A-Z\d]{16})|AIza|ya29\.|eyJ)"
    r"(?=[\w.-]{0,40}[\dA-Z])[\w.-]{16,}"
    r"|Bearer(?: |%20)[\w.~+/=-]{16,}"
)
_WORD_BEFORE = re.compile(r"(?<!\\)[\w-]$|\\[^nrt]$")
"""An escaped line break, as JSON writes it, is no part of a word."""
# A value in quotes after a colon or in a pair, however often escaped, or any after an equals sign or a header's name.
_NAMED_VALUE = re.compile(
    r"""(?:[Kk](?:ey|EY)|oken|OKEN|ecret|ECRET|assword|ASSWORD|uthorization|ookie|redentials?)"""
    r"""(?:\\*["']: ?(?:\\*["']?\[)?\\*["']|=\\*["']?|(?<=[-_][Kk]ey): """
    r"""|\\*["'], ?b?\\*["'](?=[^"'\\]{8,}\\*["']\)))((?:Basic |Bearer |Token )?[^\s"'\\&]{8,})"""
)
_NAME_AT_THE_END = re.compile(r"""([\w.-]+)\\*["']?[:=,][ \[\\"'b]*$""")
_CUT_WORD = re.compile(r"(?<![^\s'\"])[^\s'\"]+?(?=…|\.\.\.)")
_PERSONAL = (mask_emails, mask_birth_dates, mask_addresses, mask_numbers, mask_names)
_PASSWORD_KEY = re.compile(r"(?i)(\w+_)?(pin(_?(code|number))?|pass_?(word|code|phrase)|pwd|cv[vc]|otp)")
_PERSONAL_KEYS = {
    "[birth date]": re.compile(r"(?i)(\w+_)?(dob|born|birth[_ ]?(day|date)|date[_ ]?of[_ ]?birth)"),
    "[name]": re.compile(r"(?i)(first|last|full|given|family|sur|customer|user|applicant)[_ ]?name"),
    "[address]": re.compile(r"(?i)(\w+_)?(address|street)(_?(line_?)?\d)?"),
}


def without_keys(text: str) -> str:
    """Strike out known secrets, keys in the providers' shapes, and values under a secret's name. JSON stays valid."""
    return _NAMED_VALUE.sub(_unless_a_setting, _PASTED_KEY.sub(_unless_within_a_word, redact(text)))


def _unless_within_a_word(found: re.Match[str]) -> str:
    if _WORD_BEFORE.search(found.string, max(found.start() - 2, 0), found.start()):
        return found[0]
    return f"Bearer {REDACTED}" if found[0].startswith("Bearer ") else REDACTED


def _unless_a_setting(found: re.Match[str]) -> str:
    named = _NAME_AT_THE_END.search(found.string, max(found.start() - 60, 0), found.start(1))
    name = re.sub(r"[.-]", "_", named[1]) if named else ""
    is_kept = not (name.lower().endswith("cookie") or is_secret(name, found[1]))
    return found[0] if is_kept else found[0].removesuffix(found[1]) + REDACTED


class Masker:
    """Masks text. Secrets are always masked, and personal details only if `personal` is set.

    It reads the environment's secrets when it is made, so reuse one for many texts.
    """

    def __init__(self, personal: bool = True) -> None:
        self._personal, self._strike_out = personal, redactor()

    def text(self, text: str) -> str:
        text = mask_passwords(_PASTED_KEY.sub(_unless_within_a_word, self._strike_out(text)))
        for mask in _PERSONAL if self._personal else ():
            text = mask(text)
        return text

    def start_of(self, text: str, length: int) -> str:
        """The text is masked before it is cut, since half an address would not be recognised."""
        return self.text(text[: length + READ_PAST_THE_CUT])[:length]

    def error(self, message: str) -> str:
        """An error may quote a record that was cut short already, so the word at each cut goes too."""
        return _CUT_WORD.sub("", self.text(message))

    def within(self, value: Any, key: str = "") -> Any:
        """Mask every text and long number inside a JSON value. A key such as `last_name` gives its value away."""
        if isinstance(value, dict):
            return {self.text(name): self.within(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.within(item, key) for item in value]
        if type(value) in (int, str) and value and _PASSWORD_KEY.fullmatch(key):
            return REDACTED
        if isinstance(value, int) and value > LARGEST_AMOUNT and self._personal:
            return self.text(str(value))
        if not (isinstance(value, str) and value):
            return value
        if is_secret(key, value):
            return REDACTED
        labels = (label for label, pattern in _PERSONAL_KEYS.items() if self._personal and pattern.fullmatch(key))
        masked = self.text(value)
        return masked if masked == "[email]" else next(labels, masked)
