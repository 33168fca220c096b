"""What the local judge knows of each language."""

import re
import threading
import tomllib
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files

import Stemmer

_TABLES = tomllib.loads(files(__package__).joinpath("lexicons.toml").read_text(encoding="utf-8"))
LANGUAGES = tuple(_TABLES)
_stemming = threading.Lock()


class Lexicon:
    """One table of lexicons.toml. Open classes are held as stems, closed ones as written."""

    def __init__(self, language: str) -> None:
        table = _TABLES[language]
        self.language = language
        self.capitalises_nouns = self.dotted_ordinals = language == "de"
        self.decimal_point = language in ("en", "zh")
        self._stemmer = None if language == "zh" else Stemmer.Stemmer(language)
        self.stem = lru_cache(maxsize=50_000)(self._stem)
        self.filler, self.negators, self.joiners = (
            set(table[key].split()) for key in ("filler", "negators", "joiners")
        )
        self.sources, self.telling = (set(map(self.stem, table[key].split())) for key in ("sources", "telling"))
        self.pronouns = set(table["pronouns"].split())
        self.no_name = re.compile(table.get("no_name", "$^"))
        self.turns = set(table["turns"].split())
        self.joiners |= self.turns
        self.vague = set(map(self.stem, [*self.filler, *table.get("vague", "").split()])) | self.sources | self.telling
        self.idioms, self.asks, self.retells = (self._phrases(table[key]) for key in ("idioms", "asks", "retells"))
        self.no: str = table["negators"].split()[0]
        self.months: list[str] = [month.partition("/")[0] for month in table["months"].split()]
        self.bare_answers: dict[str, bool] = {table["agree"]: True, table["disagree"]: False}
        self.contrasts = {
            word if word.istitle() else self.stem(word): (f"contrast {group}", side)
            for group, line in enumerate([table["months"], *table["contrasts"].splitlines()])
            for side in line.split()
            for word in side.split("/")
        }
        """A word's group, and its side within the group."""

    def _phrases(self, choices: str) -> re.Pattern[str]:
        return re.compile(choices if self.language == "zh" else rf"\b(?:{choices})\b", re.IGNORECASE)

    def _stem(self, word: str) -> str:
        if self._stemmer:
            with _stemming:
                word = self._stemmer.stemWord(word)
        return "".join(char for char in unicodedata.normalize("NFD", word) if not unicodedata.combining(char))


lexicon = cache(Lexicon)
