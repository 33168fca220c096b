"""Finds the passwords and PINs that people type into a chat."""

import re

from eco_eval.secrets import REDACTED

_PASSWORD = r"pass ?(?:word|code|phrase)|passw(?:d|ort)|pwd?|kennwort|wachtwoord|contraseña|senha|mot de passe"
_CODE = r"pin|cv[vc]|otp|(?:security|verification|one-time|access) code"
_ANY_NAME = re.compile(rf"(?i)\b(?:{_PASSWORD}|{_CODE})s?\b")
_TOLD = re.compile(
    rf"(?i)\b((?:{_PASSWORD})(?:(?: (?:for|on|to|of)(?: \w+){{1,3}})? (?:is|was|ist|lautet|es|est|é|è):? |\s?[:=]\s?))"
    r"""(?:(?:now|still|just) )?(["'“][^"'”\n]{1,80}["'”]|[^\s"'“]\S{0,80}?(?=[.,;?]*(?:\s|$)))"""
)
_STATE = re.compile(
    r"(?i)\w+(?:ed|ing|ly)|not?|n't|an?|the|my|your|it|i|in|on|for|so|too|very|also|always|never|wrong|right|fine|ok"
    r"|(?:in)?(?:correct|valid)|weak|strong|short|long|old|new|lost|gone|stolen|forgotten|reset|sent|set|safe|secure"
    r"|case|due|about|at|different|how|what|where|can|please|help|nicht|zu|falsch|abgelaufen|ungültig"
    r"|incorrecta|inválida|muy|demasiado|faux|trop|expiré|errada|incorreta|sbagliata|\[.*"
)
"""What people say of a password. Any other word after "my password is" is taken for the password."""
_TOLD_CODE = re.compile(rf"(?i)\b((?:{_PASSWORD}|{_CODE})\b[^\d.?!\n]{{0,30}})\d(?:[ -]?\d){{2,7}}\b")
_WORD = re.compile(r"""[^\s"'“”(),;:=.?]++(?:\.[^\s"'“”(),;:=.?]++)*+""")
_LINK = re.compile(r"/|@[\w-]+\.|\[")


def mask_passwords(text: str) -> str:
    """In a text that mentions a password, any word that mixes letters with digits may be it."""
    is_mentioned = bool(_ANY_NAME.search(text))
    if is_mentioned:
        text = _TOLD.sub(lambda told: told[0] if _STATE.fullmatch(told[2]) else told[1] + REDACTED, text)
        text = _TOLD_CODE.sub(rf"\1{REDACTED}", text)
    elif not re.search(r"\d", text):
        return text
    return _WORD.sub(lambda word: REDACTED if _could_be_one(word[0], is_mentioned) else word[0], text)


def _could_be_one(word: str, is_mentioned: bool) -> bool:
    """With no mention, as in the reply to "What is your password?", it has to meet the usual rules for one."""
    kinds = (r"[^\W\d_]", r"\d|\w[!@#$%^&*]+\w") if is_mentioned else ("[a-z]", "[A-Z]", r"\d", "[!@#$%^&*]")
    return 6 <= len(word) <= 64 and all(re.search(kind, word) for kind in kinds) and not _LINK.search(word)
