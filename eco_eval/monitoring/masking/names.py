"""Finds people's names, by the words that introduce them and by the Faker library's lists of names."""

import re
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple

LOCALES = ("en", "en_IN", "en_NG", "de_DE", "es_ES", "fr_FR", "it_IT", "pt_BR", "nl_NL", "pl_PL", "tr_TR", "sv_SE")
MOST_WORDS = 4
_WORD = re.compile(r"(?<![\w\[])[^\W\d_]++(?:[-'’](?!s\b)[^\W\d_]++)*+")
_SURELY_A_NAME_NEXT = re.compile(
    r"(?i)\b(?:my (?:\w+ )?name(?: is|'s|’s)|name:|me llamo|mi nombre es|ich hei(?:ß|ss)e|mein name ist|je m'appelle"
    r"|mi chiamo|meu nome é|mrs?\.?|herrn?|frau|señora?|sra?\.) $"
)
_PERHAPS_A_NAME_NEXT = re.compile(
    r"(?i)\b(?:i am|i'm|i’m|this is|soy|ich bin|je suis|call me|named|the name(?: of)?|ms\.?|dr\.?|regards,|thanks,"
    r"|sincerely,|my (?:wife|husband|son|daughter|mother|father|sister|brother|partner|friend),?)\s$"
)
_PARTICLES = frozenset(["van", "von", "der", "den", "de", "del", "da", "di", "la", "bin", "al"])
_NOT_PEOPLE = frozenset(
    _WORD.findall(
        """monday tuesday wednesday thursday friday saturday sunday january february march april may june july august
        september october november december san santa saint new los las i street station airport park bank city island
        beach river valley university college hotel express tower bridge square card pro und y et"""
    )
)


class _Lists(NamedTuple):
    first: frozenset[str]
    last: frozenset[str]
    common: frozenset[str]
    """Everyday words, some of which are names too."""


def mask_names(text: str) -> str:
    words = list(_WORD.finditer(text))
    parts, done = [], 0
    for index, word in enumerate(words):
        if word.start() >= done and (count := _name_length(text, words[index : index + MOST_WORDS])):
            parts += [text[done : word.start()], "[name]"]
            done = words[index + count - 1].end()
    return "".join(parts) + text[done:]


def _name_length(text: str, words: list[re.Match[str]]) -> int:
    """How many of the words make a name that begins with the first."""
    lists, first, start = _lists(), words[0][0], words[0].start()
    if (folded := first.lower()) in _NOT_PEOPLE:
        return 0
    is_known, is_common, is_capital = folded in lists.first, folded in lists.common, _is_capitalised(first)
    before = text[max(start - 30, 0) : start]
    if _SURELY_A_NAME_NEXT.search(before) and (is_capital or not is_common):
        return 1 + _surnames(text, words, lower_case_too=not is_capital)
    if not (is_known or is_capital):
        return 0
    surnames = _surnames(text, words, lower_case_too=not is_capital)
    if _PERHAPS_A_NAME_NEXT.search(before) and (surnames if is_common or not is_known else True):
        return 1 + surnames
    if surnames and (is_known or not is_common) and words[surnames][0].lower() in lists.last:
        return 1 + surnames if is_capital or not is_common else 0
    return 1 + surnames if surnames and is_known and is_capital and not is_common else 0


def _surnames(text: str, words: list[re.Match[str]], lower_case_too: bool) -> int:
    """How many words after the first belong to the same name."""
    lists, count = _lists(), 0
    for index, (earlier, word) in enumerate(pairwise(words), 1):
        gap, folded = text[earlier.end() : word.start()], word[0].lower()
        if not (gap == " " or (gap == ". " and len(earlier[0]) == 1)) or folded in _NOT_PEOPLE:
            break
        if _is_capitalised(word[0]) or (lower_case_too and folded in lists.last and folded not in lists.common):
            count = index
        elif folded not in _PARTICLES and not (len(folded) == 1 and word[0].isupper()):
            break
    return count


def _is_capitalised(word: str) -> bool:
    return word[0].isupper() and not word.isupper()


@cache
def _lists() -> _Lists:
    people = [import_module(f"faker.providers.person.{locale}").Provider for locale in (*LOCALES, "en_US", "en_GB")]
    languages = [import_module(f"faker.providers.lorem.{locale}").Provider for locale in ("en_US", "de_DE", "es_ES")]
    return _Lists(
        frozenset(name.lower() for provider in people for name in provider.first_names),
        frozenset(name.lower() for provider in people for name in provider.last_names),
        frozenset(word.lower() for provider in languages for word in provider.word_list),
    )
