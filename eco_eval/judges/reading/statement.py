"""A sentence, reduced to the terms that can be checked."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

from eco_eval.judges.reading.lexicon import Lexicon
from eco_eval.judges.reading.numbers import CLOCK, NUMBER, canonical, in_digits, spell_dates, time_of_day

HAN = "\u3400-\u9fff"
DENIAL_REACH = 2
"""A negator bears most on this many terms after it."""
LIST_ITEM = 3
"""An admission of a gap runs on over clauses no longer than this: "... fees, taxes or delivery times"."""
_TOKEN = re.compile(
    rf"(?P<clock>{CLOCK})|(?P<number>{NUMBER})(?:st|nd|rd|th|º|ª)?|(?P<han>[{HAN}]+)|"
    rf"(?P<word>[$€£¥]|°[CF]\b|[^\W\d_{HAN}]+)|(?P<stop>[,;:()—–。]| - )"
)
_HYPHEN = re.compile(r"(?<=[^\W\d])-(?=[^\W\d])")
_DOTTED = re.compile(r"\b(?:[A-Z]\.){2,}")
_LISTED = re.compile(r"(?<![\d.,])\d{1,2}(?:,\d{1,2}){2,}(?!\d)")
_DENIALS = re.compile(r"\b(?:ca|wo|sha)? ?n't\b|n't\b|\bnon ?-|\brather than\b|\binstead of\b", re.IGNORECASE)
# Citation marks, JSON keys and pointers such as "passage 2" are not part of what is claimed.
_POINTERS = re.compile(
    r'\[(?:[\d, ]{1,20}|[\w:#.-]{1,40})\](?![,}])|"\w{1,40}"\s?:'
    r"|\b(?:first|second|third|last) passage\b|\b\d+[ -]words?\b"
    r"|\b(?:passage|question|step|source|document|context|option|method|paso|pasaje|fuente|schritt|quelle)s? #?\d\b"
    r"(?:(?:, |,? and | & |,? or |-)\d\b)*",
    re.IGNORECASE,
)
_ATTRIBUTION = re.compile(
    r" ?\((?:passage|and|[ ,&])+\)|(?<=[\w.]) passage(?=[.\s]*$)"
    r"|(?:, ?)?\b(?:according to|based on|as (?:\w+ )?in) (?:\w+ ){0,4}(?:passages?|contexts?)\b(?: provided)?,?"
    r"|^(?:the )?passages?(?::| (?:also )?(?:states|says|mentions|suggests|notes|explains)(?: that)?)",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Term:
    """A content word, a name or a number."""

    text: str
    key: str
    kind: str
    """`word`, `name`, `number`, or the name of its group of contrasts. Terms of one kind can stand in for another."""
    firm: bool = False
    """A figure or a proper name: no paraphrase brings one in."""
    vague: bool = False
    """A paraphrase may bring it in without adding a fact."""
    clause: int = 0
    phrase: int = 0
    """Terms with no other word between them share it."""
    negated: bool = False
    """It stands in a clause with a negator."""
    denied: bool = False
    """It is what the negator bears on."""


@dataclass
class Statement:
    """A sentence as it was written, with the terms in it that can be checked."""

    text: str
    terms: list[Term]
    refers_back: bool = False
    """It has a pronoun, and so may speak of someone whom it does not name."""

    @property
    def denies(self) -> bool:
        return any(term.negated for term in self.terms)

    @property
    def ending(self) -> str:
        """Its last mark, such as the colon of a line that only announces what follows."""
        return self.text.rstrip('*_"”')[-1:]

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where each key stands among the terms."""
        places: dict[str, list[int]] = {}
        for place, term in enumerate(self.terms):
            places.setdefault(term.key, []).append(place)
        return places


def read_source(text: str, words: Lexicon) -> Statement:
    """A sentence of a context, or a question."""
    terms = [term for _, clause in _clauses(text, words) for term in clause]
    return Statement(text, terms, refers_back=not words.pronouns.isdisjoint(text.lower().split()))


def read_claim(text: str, words: Lexicon) -> Statement:
    """Read a sentence of an answer, leaving out a part such as "the passages do not mention fees"."""
    terms: list[Term] = []
    admitting = False
    for joiner, clause in _clauses(_POINTERS.sub(" ", text).strip() or text, words):
        listing = joiner not in words.turns and len(clause) <= LIST_ITEM and not any(term.firm for term in clause)
        admitting = (admitting and listing) or _admits_gap(clause, words)
        if not admitting:
            terms += [term for term in clause if term.key not in words.sources]
    return Statement(text, terms)


def without_pointers(text: str) -> str:
    """The claim without "(Passage 2)" or "According to the context,", which no context could entail."""
    return " ".join(_ATTRIBUTION.sub("", _POINTERS.sub("passage", text)).split())


def _admits_gap(clause: list[Term], words: Lexicon) -> bool:
    about_sources = any(term.negated and term.key in words.sources for term in clause[:2])
    return about_sources or any(term.denied and term.key in words.telling for term in clause)


def _clauses(text: str, words: Lexicon) -> Iterator[tuple[str, list[Term]]]:
    """Each clause, after the word or mark that opened it."""
    plain = _DENIALS.sub(" not ", unicodedata.normalize("NFKC", text).replace("’", "'").replace("−", "-"))
    plain = _DOTTED.sub(lambda initials: initials[0].replace(".", ""), plain)
    plain = _LISTED.sub(lambda numbers: numbers[0].replace(",", ", "), spell_dates(plain, words))
    plain = in_digits(_HYPHEN.sub(" ", words.idioms.sub(" ", plain)), words)
    telling = not words.capitalises_nouns and not text.istitle() and not text.isupper()
    clause: list[Term] = []
    negators: list[int] = []
    opening, joiner, count, terms = True, "", 0, 0
    for position, (kind, token) in enumerate([*_tokens(plain, words), ("stop", "")]):
        lower = token.lower()
        if kind == "stop" or lower in words.joiners:
            if clause:
                yield joiner, _mark(clause, count, negators)
            joiner = lower if clause or joiner not in words.turns else joiner
            clause, negators, count = [], [], count + 1
        elif lower in words.negators:
            negators.append(len(clause))
        elif term := _number(kind, token, text, words) or _word(token, words, telling and not opening):
            term.phrase, terms = position - terms, terms + 1
            clause.append(term)
        opening = kind == "stop" and token != ","


def _number(kind: str | None, token: str, text: str, words: Lexicon) -> Term | None:
    if kind != "number":
        return Term(token, time_of_day(token), "number", firm=True) if kind == "clock" else None
    figure = token in text and (len(token) > 2 or token.lstrip("-") in re.findall(r"\d+", text))
    return Term(token, canonical(token, words), "number", figure, vague=token == "1" and not figure)


def _word(token: str, words: Lexicon, telling_capital: bool) -> Term | None:
    stem = words.stem(token.lower())
    if contrast := words.contrasts.get(stem) or (telling_capital and words.contrasts.get(token)):
        return Term(token, contrast[1], contrast[0], vague=stem in words.vague)
    acronym = telling_capital and len(token) > 1 and token.isupper()  # "US" is not "us"
    if (token.lower() in words.filler and not acronym) or not token[0].isalpha():
        return None
    if token[0].isupper() and len(token) > 1 and (acronym or stem not in words.vague):
        return Term(token, stem, "name", firm=telling_capital and stem not in words.vague)
    return Term(token, stem, "word", vague=stem in words.vague)


def _mark(clause: list[Term], number: int, negators: list[int]) -> list[Term]:
    for term in clause:
        term.clause, term.negated = number, bool(negators)
    for place in negators:
        # A negator that ends its clause, as in German, bears on what came before.
        for term in clause[place : place + DENIAL_REACH] or clause[-DENIAL_REACH:]:
            term.denied = True
    return clause


def _tokens(text: str, words: Lexicon) -> Iterator[tuple[str | None, str]]:
    for match in _TOKEN.finditer(text):
        if match.lastgroup != "han":
            yield match.lastgroup, match[match.lastgroup or 0]
            continue
        # Chinese has no spaces: pairs of characters between its function words stand in for words.
        for run in filter(None, _han_breaks(words).split(match[0])):
            yield from (("word", piece) for piece in [a + b for a, b in pairwise(run)] or [run])


@cache
def _han_breaks(words: Lexicon) -> re.Pattern[str]:
    closed = words.filler | words.negators | words.joiners | set(words.contrasts)
    return re.compile(f"({'|'.join(word for word in closed if re.fullmatch(f'[{HAN}]', word)) or '$'})")
