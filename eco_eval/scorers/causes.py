"""Why a case of a RAG system was missed. A scorer that can tell puts the cause in its score's details."""

from collections.abc import Iterable

from msgspec.structs import replace

from eco_eval.scorers.base import Score

SHOULD_HAVE_REFUSED = "should have refused"
NOT_RETRIEVED = "not retrieved"
WRONGLY_REFUSED = "wrongly refused"
ANSWERED_WRONGLY = "retrieved but answered wrongly"
UNSUPPORTED = "unsupported"
CAUSES = (SHOULD_HAVE_REFUSED, NOT_RETRIEVED, WRONGLY_REFUSED, ANSWERED_WRONGLY, UNSUPPORTED)
"""In the order in which to fix them: a system that did not retrieve the answer could only refuse or be wrong."""


def caused_by(cause: str | None, score: Score) -> Score:
    return replace(score, details=(score.details or {}) | {"cause": cause}) if cause else score


def cause_of(scores: Iterable[Score]) -> str | None:
    """The cause of an output's miss. If its scorers name several, it is the one to fix first."""
    named = [score.details.get("cause") for score in scores if score.details]
    return next((cause for cause in CAUSES if cause in named), None)
