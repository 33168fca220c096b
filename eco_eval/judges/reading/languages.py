"""Picks the language in which to read a sample, or declines it by name."""

from collections.abc import Sequence

from eco_eval.errors import CallFailed
from eco_eval.judges.reading.lexicon import LANGUAGES
from eco_eval.providers.language import language_name, language_of

PROSE = 6
"""With fewer lower-case words than this, an answer may be a name or a title, which says nothing of its language."""


def answer_language(question: str, answer: str, contexts: Sequence[str]) -> str:
    """A short answer that the contexts hold is in their language; any other is read together with the question."""
    if sum(word.islower() for word in answer[:400].split()) >= PROSE:
        return readable(answer)
    quoted = answer.strip(" \n.。").casefold()
    holder = next((context for context in contexts if quoted in context.casefold()), "")
    return readable(holder if len(holder) > len(question) else f"{question[:200]} {answer}")


def readable(text: str) -> str:
    """Its language, or `CallFailed` if the local judge has no word lists for it."""
    if (language := language_of(text, LANGUAGES)) not in LANGUAGES:
        raise CallFailed(f"the local judge does not read {language_name(language)}; an LLM judge can")
    return language


def other_languages(contexts: Sequence[str], language: str) -> dict[str, str]:
    """The contexts that are clearly in another language, each with its own."""
    return {context: own for context in contexts if (own := language_of(context, [language])) != language}
