"""Checks each sentence of an answer against the contexts. A small fitted network weighs a model's reading of it."""

import math
import re
from collections.abc import Iterator
from importlib.resources import files
from itertools import groupby, pairwise
from typing import NamedTuple

import msgspec

from eco_eval.judges.base import Claim
from eco_eval.judges.local.amounts import has_other_unit
from eco_eval.judges.local.words import (
    TELLING,
    Sentence,
    Source,
    Word,
    is_record,
    language_in,
    prose,
    read,
    read_sentences,
    share,
    source_of,
    spelt_like,
    weight,
)
from eco_eval.providers.entailment import MULTILINGUAL, Entailment, EntailmentModel
from eco_eval.providers.language import language_of
from eco_eval.providers.local_embedder import LocalEmbedder


class Network(msgspec.Struct):
    """One hidden layer. Fitting fixes the direction of most signs, so that more evidence never lowers a chance."""

    weights: dict[str, list[float]]
    """Each sign's weight in each unit."""
    biases: list[float]
    outputs: list[float]
    intercept: float

    def chance(self, signs: dict[str, float]) -> float:
        units = (
            math.tanh(bias + sum(signs[name] * weights[unit] for name, weights in self.weights.items()))
            for unit, bias in enumerate(self.biases)
        )
        return 1 / (1 + math.exp(-self.intercept - sum(map(math.prod, zip(units, self.outputs, strict=True)))))


class Weights(msgspec.Struct):
    """All that is fitted. benchmarks/fit_judge.py writes it."""

    support: Network
    correctness: Network
    paraphrases: dict[str, int]
    """For an English stem, the number of sources whose faithful answers brought it in."""


WEIGHTS = msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=Weights)


def log_odds(chance: float) -> float:
    return math.log((chance + 0.002) / (1.002 - chance))


FRAGMENT = 3
"""An answer of no more words than this, such as "308" or "Yes", is a claim only together with its question."""
SMALL_TALK = (
    "The passages do not mention it.",
    "The provided context does not contain enough information to answer the question.",
    "Let me know if you need anything else.",
    "I hope this helps!",
    "Feel free to ask.",
    "Certainly!",
    "Sure, I am happy to help.",
    "Thank you for your question.",
    "I am sorry to hear that.",
    "Here is a summary of the article.",
    "Here are the steps to follow.",
)
"""Sentences that claim nothing. They are matched by meaning, and so in any language."""
ONLY_SMALL_TALK, SURELY_SMALL_TALK = 0.6, 0.85
CURRENCIES = "$€£¥"
RULED_OUT = 0.3
WORDS_SHOWN = 6
# No context could entail a pointer to itself, such as "(Passage 2)" or "According to the context,".
_SOURCE = r"(?:passage|context|document|source)s?(?: #?\d\b(?:(?:, |,? and | & |-)\d\b)*)?"
_POINTERS = re.compile(
    rf"(?i) ?[(\[](?:from |see )?(?:{_SOURCE}(?:[,;]| and)? ?){{1,5}}[)\]]| ?\[[\w:#.-]{{1,40}}\](?!\()"
    rf"|(?:, ?)?\b(?:according to|based on|as (?:\w+ )?in) (?:\w+ ){{0,4}}{_SOURCE}(?: provided)?(?!\w),?"
    rf"|^(?:the )?{_SOURCE}(?::| (?:also )?\w+s that)|(?:(?<=passage)|(?<=step)) \d\b|\b\d+[ -]words?\b"
    rf"|,? but the (?:\w+ )?{_SOURCE} do(?:es)?(?: not|n't) [^,;.]{{0,80}}"
)
_CLAUSES = re.compile(r";| (?:but|while|although|though) ")
_FLAG = re.compile(r"([\w ]{1,60}): (yes|no|unknown)$")
DENIAL = re.compile(r"(?i)\b(?:no|not|never|without|nor|cannot|unknown)\b|n't\b")


class Reading(NamedTuple):
    """A claim beside what the contexts say on its subject."""

    claim: Sentence
    evidence: Sentence | None
    missing: list[Word]
    signs: dict[str, float]
    """Empty for a copy."""


def check_claims(
    question: str, answer: str, contexts: tuple[str, ...], language: str, model: EntailmentModel, cut_off: float
) -> list[Claim]:
    """A verdict on each sentence that claims something. It is supported when its confidence reaches the cut-off."""
    source, claims = source_of(contexts, language), []
    if foreign := _other_language(contexts, language):
        return _check_translation(read_sentences(answer, language), source_of(contexts, foreign), cut_off)
    paraphrases = WEIGHTS.paraphrases if language == "en" else None
    for claim, evidence, missing, signs in read_claims(question, answer, source, language, model):
        confidence = _confidence(signs | oddness(missing, paraphrases), language) if signs else 1.0
        reason = "" if confidence >= cut_off else _objection(missing, signs)
        if reason or not _claims_nothing(signs):
            claims.append(Claim(claim.text, not reason, evidence.text if evidence else "", reason, confidence))
    return claims


def read_claims(question: str, answer: str, source: Source, language: str, model: EntailmentModel) -> Iterator[Reading]:
    asked, sentences = read(question[-500:], language), read_sentences(answer, language)
    for sentence in sentences:
        bare = read(_POINTERS.sub("", sentence.text).strip(), language)
        claim = bare._replace(text=sentence.text) if bare.words else sentence
        is_fragment = len(sentences) == 1 and len(claim.words) <= FRAGMENT
        # Beside other sentences, a "Sure." or a "No." has nothing to check.
        if len(sentences) == 1 or len(claim.words) > 2 or weight(claim.words) > 0.45:
            yield _read_claim(claim, asked, is_fragment, source, language, model)


def _read_claim(
    claim: Sentence, asked: Sentence, is_fragment: bool, source: Source, language: str, model: EntailmentModel
) -> Reading:
    near = [source.sentences[index] for index in source.nearest(claim.words)]
    if copied := next((each for each in near if _spelling(each) == _spelling(claim)), None):
        return Reading(claim, copied, [], {})
    premise = source.premise(claim.words + asked.words if is_fragment else claim.words)
    claim = spelt_like(claim, prose(premise), asked, language)
    if source.is_record and source.holders.keys().isdisjoint(
        CURRENCIES
    ):  # a record seldom has the sign of its currency
        claim = read(re.sub(f"[{CURRENCIES}]", "", claim.plain), language)._replace(text=claim.text)
    quoted = next((each for each in [*premise, *near] if _spelling(claim) in _spelling(each)), None)
    # What stands around a quotation may deny it. Outside English, only the model can tell.
    is_whole = quoted and len(DENIAL.findall(quoted.plain)) == len(DENIAL.findall(claim.plain))
    if is_whole and claim.telling and (is_fragment or language == "en"):
        return Reading(claim, quoted, [], {})
    hypothesis = f"{asked.plain} {claim.plain}" if is_fragment else claim.plain
    # What the question said is no news, unless the claim says nothing else.
    news = claim.beyond(asked) if weight(claim.beyond(asked)) > 0.2 else claim.beyond()
    missing = [word for word in news if word.key not in source.holders]
    announces = claim.plain.endswith((":", "?"))
    entailment = Entailment(0.05, 0.05) if announces else model.read(prose(premise), hypothesis)
    closest = max(premise, key=lambda each: share(claim.words, each.keys), default=None)
    signs = _word_signs(claim, missing, premise, source) | {
        "entailed": log_odds(entailment.entailed),
        "contradicted": log_odds(entailment.contradicted),
        "announces": announces,
        "asks": claim.plain.endswith("?"),
        "fragment": is_fragment,
        "other_unit": has_other_unit(claim.plain, prose(premise)),
        "small_talk": small_talk(claim, source, language) if missing else 0,
    }
    return Reading(claim, closest, missing, signs)


def _confidence(signs: dict[str, float], language: str) -> float:
    """The network is lenient, as real answers need. Where the words and the model agree, the claim fails anyway."""
    new_share, odd = (0.55, 0.9) if language == "en" else (0.3, 0.4)  # the network was fitted on English alone
    is_foreign = signs["new_share"] > new_share and signs["odd"] > odd and signs["entailed"] < -1
    is_invented = is_foreign and signs["small_talk"] < 0.45 and not signs["announces"]
    is_edited = signs["contradicted"] > (0 if signs["new_figures"] else 3 if signs["in_one_sentence"] > 0.7 else 9)
    is_idle = signs["asks"] or signs["small_talk"] >= SURELY_SMALL_TALK
    slips_in = signs["new_figures"] or signs["new_names"]
    chance = max(WEIGHTS.support.chance(signs), 0.9 if is_idle and not slips_in else 0)
    return round(chance * (RULED_OUT if is_invented or is_edited or signs["other_unit"] else 1), 4)


def oddness(missing: list[Word], paraphrases: dict[str, int] | None) -> dict[str, float]:
    """A new word counts for less the more often faithful answers bring it in. That was counted in English alone."""
    usual = (
        0 if w.is_name or w.is_figure else paraphrases.get(w.key, 0) if paraphrases is not None else 1 for w in missing
    )
    weights = [word.weight / (1 + count / 2) for word, count in zip(missing, usual, strict=True)]
    return {"odd": math.log1p(sum(weights)), "oddest": max(weights, default=0)}


def _claims_nothing(signs: dict[str, float]) -> bool:
    """A question, a line that announces a list, or small talk. It counts only if it slips in an invention."""
    return bool(signs and (signs["announces"] or (signs["small_talk"] >= ONLY_SMALL_TALK and signs["entailed"] < 0)))


def _objection(missing: list[Word], signs: dict[str, float]) -> str:
    words = ", ".join([word.text for word in missing if word.weight >= TELLING][:WORDS_SHOWN])
    if signs["contradicted"] > 0 or signs["other_unit"]:
        return "the contexts say otherwise" + f", and do not have: {words}" * bool(words)
    return f"not in the contexts: {words}" if words else "the contexts have these words, but do not say this"


def _other_language(contexts: tuple[str, ...], language: str) -> str | None:
    """The contexts' language, if they are all clearly in another one than the answer."""
    prose_only = not any(map(is_record, contexts))
    if prose_only and all(language_of(context, [language]) != language for context in contexts if context.strip()):
        return language_in("", max(contexts, key=len, default=""))
    return None


def _check_translation(sentences: list[Sentence], source: Source, cut_off: float) -> list[Claim]:
    """Words cannot be matched across languages, so the model alone reads the sentences that are closest in meaning."""
    embedder, claims = LocalEmbedder(multilingual=True), []
    vectors = embedder.embed([each.plain for each in source.sentences])
    for claim in sentences:
        own, *idle = embedder.embed([claim.plain, *SMALL_TALK])
        if not claim.plain.endswith((":", "?")) and max(each @ own for each in idle) < ONLY_SMALL_TALK:
            closest = [source.sentences[index] for index in (-vectors @ own).argsort()[:2]]
            chance = round(MULTILINGUAL.read(prose(closest), claim.plain).entailed ** 0.5, 4)
            reason = "" if chance >= cut_off else "the contexts, in their own language, do not say this"
            claims.append(Claim(claim.text, not reason, closest[0].text if closest else "", reason, chance))
    return claims


def _word_signs(claim: Sentence, missing: list[Word], premise: list[Sentence], source: Source) -> dict[str, float]:
    keys, telling, lacking = [word.key for word in claim.words], claim.telling, {word.key for word in missing}
    shown = {key for sentence in premise for key in sentence.keys}
    runs = (weight(run) for is_new, run in groupby(telling, lambda word: word.key in lacking) if is_new)
    held = [source.holders[word.key] for word in telling if word.key in source.holders]
    closest = max(premise, key=lambda each: share(claim.words, each.keys), default=claim)
    denied = [each for each in premise if DENIAL.search(each.plain)]
    return {
        "size": math.log1p(weight(claim.words)),
        "new": math.log1p(weight(missing)),
        "new_share": share(claim.words, lacking),
        "rarest_new": max((word.weight for word in missing), default=0),
        "new_run": math.log1p(max(runs, default=0)),
        "new_names": min(weight(word for word in missing if word.is_name), 2),
        "new_figures": min(sum(word.is_figure for word in missing), 2),
        "stray_figures": min(sum(w.is_figure and w.key not in closest.keys | lacking for w in claim.words), 2),
        "in_premise": share(claim.words, shown),
        "in_one_sentence": share(claim.words, closest.keys),
        "same_pairs": sum(pair in source.pairs for pair in pairwise(keys)) / max(len(keys) - 1, 1),
        "never_together": sum(one.isdisjoint(other) for one, other in pairwise(held)) / (len(held) + 1),
        "denies": bool(DENIAL.search(claim.plain)),
        "premise_denies": max((share(each.telling, claim.keys) for each in denied), default=0),
        "against_field": source.is_record and _goes_against_field(claim, source),
        "from_record": source.is_record,
        "source_size": math.log1p(min(len(source.holders), 300)),
    }


def _goes_against_field(claim: Sentence, source: Source) -> bool:
    """Whether it affirms a field that a record has as "no", denies one that is "yes", or speaks of an unknown one."""
    for clause in _CLAUSES.split(claim.plain):
        keys = read(clause, "en").keys
        for field in (source.sentences[index] for index in source.nearest(read(clause, "en").words, 30)):
            if (flag := _FLAG.search(field.plain)) and (name := read(flag[1], "en").telling) and name[-1].key in keys:
                stances = {"yes": False, "no": True}
                if stances.get(flag[2]) != bool(DENIAL.search(clause)):
                    return True
    return False


def small_talk(claim: Sentence, source: Source, language: str) -> float:
    """How like small talk the claim is, once the words of its subject are taken out."""
    rest = " ".join(word.text for word in claim.words if word.weight < 0.3 or word.key not in source.holders)
    vectors = LocalEmbedder(multilingual=language != "en").embed([rest, *SMALL_TALK])
    return round(float(max(vectors[1:] @ vectors[0])), 3)


def _spelling(sentence: Sentence) -> str:
    return f" {' '.join(word.text.casefold() for word in sentence.words)} "
