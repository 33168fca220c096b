"""Says which language a text is in, so that no model is given one that it cannot read."""

import threading
from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

SAMPLE = 400
"""This many characters tell a language."""
ODDS = 30
"""How much likelier than the expected languages another must be. Names and single words seldom get that far."""
DIALECTS = {"wuu": "zh", "yue": "zh", "pcm": "en", "ary": "ar", "arz": "ar", "nn": "no", "ext": "es"}
NO_LANGUAGE = "zxx"
NAMES = {
    "am": "Amharic", "ar": "Arabic", "bn": "Bengali", "ca": "Catalan", "cs": "Czech", "da": "Danish", "de": "German",
    "el": "Greek", "en": "English", "es": "Spanish", "fa": "Persian", "fi": "Finnish", "fr": "French", "he": "Hebrew",
    "hi": "Hindi", "hu": "Hungarian", "id": "Indonesian", "it": "Italian", "ja": "Japanese", "ko": "Korean",
    "nl": "Dutch", "no": "Norwegian", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "ru": "Russian",
    "sv": "Swedish", "sw": "Swahili", "ta": "Tamil", "te": "Telugu", "th": "Thai", "tl": "Tagalog", "tr": "Turkish",
    "uk": "Ukrainian", "ur": "Urdu", "vi": "Vietnamese", "yo": "Yoruba", "zh": "Chinese",
}  # fmt: skip
_loading = threading.Lock()


def language_of(text: str, expected: Collection[str]) -> str:
    """The ISO 639 code of the likeliest `expected` language, or of another if the text is clearly in that one."""
    chances = _chances(text[:SAMPLE])
    best, known = max(chances, key=chances.__getitem__), max(expected, key=lambda code: chances.get(code, 0))
    return best if chances[best] > ODDS * chances.get(known, 0) else known


def language_name(code: str) -> str:
    """The language as it is named in messages, such as `Thai (th)`."""
    return f"{NAMES[code]} ({code})" if code in NAMES else f"the language {code!r}"


@lru_cache(maxsize=4096)
def _chances(text: str) -> dict[str, float]:
    with _loading:
        identifier = _identifier()
    chances: dict[str, float] = {}
    for code, chance in identifier.rank(text):
        if code != NO_LANGUAGE:
            chances.setdefault(DIALECTS.get(code, code), chance)
    return chances


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
