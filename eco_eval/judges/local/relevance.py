"""Does an answer address its question? Judged by meaning and by shared words, with no LLM to guess the question."""

from collections.abc import Sequence

from eco_eval.judges.base import Relevance
from eco_eval.judges.local.evidence import ContextIndex, evidence_in
from eco_eval.judges.reading.lexicon import Lexicon
from eco_eval.judges.reading.statement import Statement, read_claim, read_source
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.local_embedder import LocalEmbedder

REPEATS = 0.9
UNRELATED, ANSWERING = 0.1, 0.6
"""The cosines with a question that are typical of a sentence on another subject, and of one that answers it."""


def relevance(
    question: str, answer: str, contexts: Sequence[str], words: Lexicon, embedder: LocalEmbedder
) -> Relevance:
    """Half for the sentence that answers best, and half for the answer's sentences on average."""
    claims = [read_claim(sentence, words) for sentence in split_sentences(answer, words.dotted_ordinals)]
    asked, evidence = read_source(question[-2000:], words), evidence_in(tuple(contexts), words)
    if answer.strip(" \n.!¡。").lower() in words.bare_answers:
        claims = [Statement(answer, asked.terms)]
    if not (claims := [claim for claim in claims if claim.terms]):
        return Relevance(0.0, evasive=True, reason="the answer says nothing")
    if all(claim.text.endswith(("?", "？")) for claim in claims) or claims[0].text.rstrip(".") == question.rstrip(" ?"):
        return Relevance(0.0, evasive=True, reason="the answer only asks a question")
    if words.asks.search(question) and _only_repeats(claims, asked):
        return Relevance(0.0, evasive=True, reason="the answer only repeats the question")
    texts = [claim.text for claim in claims]
    quoted = _quoted_from(claims[0], asked, evidence) if len(claims) == 1 else None
    vectors = embedder.embed([question, *texts, *([quoted] if quoted else [])])
    values = ((vectors[1:] @ vectors[0] - UNRELATED) / (ANSWERING - UNRELATED)).clip(0, 1)
    if quoted:
        return Relevance(round(float(values.max()), 3), reason=f"read in its sentence: {quoted}")
    return Relevance(round(float(values.max() + values.mean()) / 2, 3))


def _only_repeats(claims: Sequence[Statement], asked: Statement) -> bool:
    """It has nearly all of the question and nothing else. An answer that picks one of its options has less."""
    said = {key for claim in claims for key in claim.places}
    return said <= asked.places.keys() and len(said) >= REPEATS * len(asked.places)


def _quoted_from(claim: Statement, asked: Statement, evidence: ContextIndex) -> str | None:
    """The sentence that a fragment such as "308" was taken from: alone, it resembles no question."""
    near = evidence.nearest(Statement("", [*claim.terms, *asked.terms]), 30) + evidence.nearest(claim)
    keys = {term.key for term in claim.terms if not term.vague} or claim.places.keys()
    holder = next((sentence for sentence in near if keys <= sentence.places.keys()), None)
    return holder.text if holder and len(keys) < 0.8 * len(holder.places) else None
