"""One language's part of words.toml."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from eco_eval.judges.reading.lexicon import lexicon

_TABLES = tomllib.loads(files(__package__).joinpath("words.toml").read_text(encoding="utf-8"))


class Unit(NamedTuple):
    """A week is `Unit("time", 604800)`."""

    measure: str
    size: float


class Vocabulary:
    """The words that join lists, hedge, say yes or no, and name units."""

    def __init__(self, language: str) -> None:
        table, self.lexicon, self.language = _TABLES[language], lexicon(language), language
        edge = "" if language == "zh" else r"\b"
        self.conjunction, self.alternative, self.hedge, self.asks_figure = (
            re.compile(rf"{edge}(?:{table[key]}){edge}", re.IGNORECASE)
            for key in ("and", "or", "hedges", "asks_figure")
        )
        self._stance = re.compile(rf"\W*(?:({table['yes']})|{table['no']})[*_]*\s*(?:[,.;:!，。！—–\n]|- |$)", re.I)
        self._units = {
            self.lexicon.stem(name): Unit(measure, float(unit.partition("=")[2]))
            for measure, units in [*_TABLES["symbols"].items(), *table["units"].items()]
            for unit in units.split()
            for name in unit.partition("=")[0].split("/")
        }

    def unit(self, word: str) -> Unit | None:
        # Stemmers leave the plurals of short words, such as "días", as they are.
        stem = self.lexicon.stem(word.lower())
        return self._units.get(stem) or (self._units.get(stem[:-1]) if len(stem) > 3 and stem[-1] == "s" else None)

    def stance(self, text: str) -> tuple[bool | None, str]:
        """Whether the text opens with a yes or a no, and the rest of it. "No fee is due" opens with neither."""
        opening = self._stance.match(text)
        return (bool(opening[1]), text[opening.end() :].strip()) if opening else (None, text)


vocabulary = cache(Vocabulary)
