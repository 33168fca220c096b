"""A text as a list of words and amounts that can be compared."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from eco_eval.judges.correctness.vocabulary import Unit, Vocabulary
from eco_eval.judges.reading.statement import Term, read_claim
from eco_eval.judges.sentences import split_sentences

CONVERTED_WITHIN = 0.025
"""People round when they convert units: 10 miles is 16 km, and a month is 30 days."""
_YEARS = re.compile(r"\b(1\d|20)(\d\d) ?[-–—/] ?(\d\d)\b(?![-–/.]\d)")
_ROMAN = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII", "XIII", "XIV", "XV", "XVI"]
_REGNAL = re.compile(rf"(?<=[a-z] )(?:{'|'.join(_ROMAN[1:])})\b(?![.-]\w|\. [A-Z])|(?<=[a-z] )I(?=[.,;)]|$)")
_NUMBER_SIGN = re.compile(r"(?<=\w )No\. (?=\d)")
_RESPELLINGS = {
    re.compile(r"(?<=\d) ?m\b"): " metre",
    re.compile(r"(?<=\d) ?%"): " percent",
    # Answers that lost their markup have words run together, and footnote marks stuck to them: "byAda in 18431."
    re.compile(r"\b([a-z]{2,}|The)(?=[A-Z])"): r"\1 ",
    re.compile(r"(?<=\w{3})[⁰¹²³⁴-⁹]+"): "",
    re.compile(r"(\bin ?|\b\d\d?(?:th)?, )((?:1\d|20)\d\d)\d{1,3}(?=\.(?!\d))"): r"\1 \2",
}
_INITIALS = re.compile(r"\b(?:[A-Z]\.){2,}")
_HAN_SCALE = re.compile(r"(?<=\d) ?([万亿])")
_NUMERIC_DATE = re.compile(r"(?<![\d./])([0-3]?\d)([./])([0-3]?\d)\2([12]\d{3})\b")


@dataclass(slots=True)
class Word:
    """A content word or a name, or a number together with its unit."""

    term: Term
    key: str
    kind: str
    """`word`, `name`, a group of contrasts, or for a number, what it measures. Words of one kind are rivals."""
    value: float | None = None
    unit: Unit | None = None
    step: float = 0
    """The last digit of a number that may have been rounded: 100,000 in "1.5 million"."""
    unit_key: str = ""

    @property
    def is_number(self) -> bool:
        return self.term.kind == "number"

    @property
    def weight(self) -> float:
        """Names and figures tell the most, and words that any paraphrase may bring in tell the least."""
        if self.term.vague:
            return 0.3
        return 1 if self.is_number or self.kind == "name" else 0.6

    def is_same_amount(self, other: "Word") -> bool:
        """Two weeks are 14 days and not 2 days. A number with no unit takes the other's."""
        if self.value is None or other.value is None:
            return self.key == other.key
        if self.unit and other.unit and self.unit != other.unit:
            sizes = self.value * self.unit.size, other.value * other.unit.size
            return self.unit.measure == other.unit.measure and math.isclose(*sizes, rel_tol=CONVERTED_WITHIN)
        rounded = self.step != other.step and abs(self.value - other.value) <= max(self.step, other.step) / 2
        return rounded or self.key == other.key


@dataclass
class Wording:
    """A sentence, or a whole text."""

    text: str
    words: list[Word]

    @cached_property
    def keys(self) -> set[str]:
        return {word.key for word in self.words}

    @cached_property
    def unit_keys(self) -> set[str]:
        return {word.unit_key for word in self.numbers}

    @cached_property
    def numbers(self) -> list[Word]:
        distinct = {(word.key, word.unit): word for word in self.words if word.is_number}
        return list(distinct.values())

    @property
    def denies(self) -> bool:
        return any(word.term.negated for word in self.words)

    def holds(self, word: Word) -> bool:
        if word.is_number:
            return any(map(word.is_same_amount, self.numbers))
        return word.key in self.keys or word.key in self.unit_keys

    def beyond(self, other: "Wording") -> list[Word]:
        """The distinct words that the other text does not hold."""
        return [word for word in {word.key: word for word in self.words}.values() if not other.holds(word)]


@lru_cache(maxsize=4096)
def read_sentences(text: str, vocabulary: Vocabulary) -> list[Wording]:
    sentences = split_sentences(_NUMBER_SIGN.sub("No.", text), vocabulary.lexicon.dotted_ordinals)
    return [Wording(sentence, _summed(_words(sentence, vocabulary))) for sentence in sentences]


def read_whole(text: str, vocabulary: Vocabulary) -> Wording:
    return joined(read_sentences(text, vocabulary))


def joined(sentences: list[Wording]) -> Wording:
    return Wording("\n".join(each.text for each in sentences), [word for each in sentences for word in each.words])


def _words(sentence: str, vocabulary: Vocabulary) -> Iterator[Word]:
    terms = read_claim(_spelt_out(sentence, vocabulary), vocabulary.lexicon).terms[::-1]
    capital_may_only_open = len(terms) > 1 and terms[-2].kind != "name" and terms[-2].clause == terms[-1].clause
    while terms:
        term = terms.pop()
        if term.text in "$€£" and terms and terms[-1].kind == "number":
            yield _amount(terms.pop(), terms, vocabulary, vocabulary.unit(term.text))
        elif term.kind == "number":
            yield _amount(term, terms, vocabulary, None)
        elif term.kind == "name" and not term.firm and capital_may_only_open and sentence.startswith(term.text):
            yield Word(term, term.key, "word")
        else:
            yield Word(term, term.key, term.kind)


def _summed(words: Iterator[Word]) -> list[Word]:
    """The words, with "1 hour 30 minutes" as one amount."""
    summed: list[Word] = []
    for word in words:
        last = summed[-1] if summed else word
        if last.value and word.value and last.unit and word.unit and last.kind == word.kind:
            part = word.value * word.unit.size / last.unit.size
            if part < 1 and word.unit != last.unit and word.term.phrase - last.term.phrase <= 1 and last.value % 1 == 0:
                summed[-1] = replace(last, key=f"{last.value + part:.15g}", value=last.value + part)
                continue
        summed.append(word)
    return summed


def _spelt_out(text: str, vocabulary: Vocabulary) -> str:
    """Writes out short forms that the tokeniser does not read, such as 1632-53, U.S., Henry VIII and 20/05/2024."""

    def in_order(date: re.Match[str]) -> str:
        day, month = int(date[1]), int(date[3])
        if month > 12 or (day <= 12 and date[2] == "/" and vocabulary.language == "en"):
            day, month = month, day
        return f"{date[4]}-{month:02}-{day:02}"

    text = _YEARS.sub(lambda years: f"{years[1]}{years[2]}, {years[1]}{years[3]}", text)
    text = _INITIALS.sub(lambda initials: initials[0].replace(".", "") + " ", _NUMERIC_DATE.sub(in_order, text))
    text = _REGNAL.sub(lambda numeral: str(_ROMAN.index(numeral[0]) + 1), text)
    text = _HAN_SCALE.sub(lambda scale: f" x {10**4 if scale[1] == '万' else 10**8} ", text)
    for written, meant in _RESPELLINGS.items():
        text = written.sub(meant, text)
    return text


def _amount(number: Term, following: list[Term], vocabulary: Vocabulary, unit: Unit | None) -> Word:
    """Takes the number's scale ("million") and unit off `following`, whose last term comes next."""
    if not re.fullmatch(r"-?\d{1,30}(\.\d{1,30})?", number.key):
        return Word(number, number.key, "number")
    value, decimals = float(number.key), len(number.key.partition(".")[2])
    step = 10.0**-decimals if decimals else 0
    if _follows(following, number) and following[-1].key == "x" and len(following) > 1:
        following.pop()
    if _follows(following, number) and re.fullmatch("10{3,12}", following[-1].key):
        scale = int(following.pop().key)
        value, step = value * scale, step * scale
    unit_key = ""
    if _follows(following, number) and (named := vocabulary.unit(following[-1].text)) and unit in (None, named):
        unit, unit_key = named, following.pop().key
    kind = unit.measure if unit else "year" if re.fullmatch(r"(1\d|20)\d\d", number.text) else "number"
    return Word(number, f"{value:.15g}", kind, value, unit, step, unit_key)


def _follows(following: list[Term], number: Term) -> bool:
    """Whether the next term stands right after the number, as "days" does in "30 days" and not in "30 a day"."""
    return bool(following) and following[-1].phrase == number.phrase
