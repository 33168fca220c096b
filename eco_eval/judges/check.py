"""Checks that a judge can tell planted bad answers from good ones. The gate refuses if it cannot."""

import re
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import chain, islice

import msgspec

from eco_eval.errors import CallFailed
from eco_eval.judges.base import RIGHT_FROM, TIE, Judge, JudgeTask
from eco_eval.judges.llm.replies import NO_EVIDENCE, NOT_IN_ANSWER
from eco_eval.judges.sentences import split_sentences
from eco_eval.progress import track
from eco_eval.store.digest import digest

CHECKED: dict[JudgeTask, tuple[str, str]] = {
    "support": ("answers copied from their sources", "planted bad answers"),
    "correctness": ("answers that give the reference", "planted wrong answers"),
    "grade": ("good answers under a rubric", "planted bad answers under a rubric"),
    "preference": ("better answers that it was shown first", "worse answers that it was shown first"),
}
"""The tasks that are checked, each with what its good and its bad test answers are."""
PAIRS = 5
NEEDED = 0.8
"""The share of the good answers, and of the bad ones, that the judge must get right."""
SPECIMENS_TRIED = 200
CONTEXTS_SHOWN = 3
LONGEST_CONTEXT = 3000
SENTENCE_BYTES = range(24, 400)
MOST_OVERLAP = 0.3
SHORT_REFERENCE = 40
FIGURE = re.compile(r"[0-9]+")
CRITERIA = "The answer states the same facts as the reference answer."
INVENTED = (
    "Captain Zorvath shipped 48,213 purple giraffes to Neptune in 1742.",
    "The Quillmoor lighthouse was carved from 9,377 blocks of frozen honey.",
    "Professor Ondrabek taught 614 walruses to juggle on Mount Vexley.",
    "Queen Thessaly Brumwick banned velvet trombones for 883 winters.",
    "A clockwork pelican named Fizzlewort won 7,091 chess duels in Yarrowmere.",
)


class Specimen(msgspec.Struct):
    """The texts of one case and its output, from which the test answers are made."""

    question: str
    reference: str | None = None
    contexts: list[str] = []


class Probe(msgspec.Struct):
    """One answer whose right verdict is known, and what the judge made of it."""

    task: JudgeTask
    question: str
    answer: str
    good: bool
    accepted: bool | None = None
    error: str | None = None


class JudgeCheck(msgspec.Struct):
    passed: bool
    measured: bool
    """False when the judge gave too few verdicts to tell."""
    reason: str
    probes: list[Probe] = []


class _Pair(msgspec.Struct):
    question: str
    contexts: list[str]
    """What the two answers are checked against: contexts, or a reference."""
    good: str
    bad: str


def check_judge(judge: Judge, samples: Sequence[Specimen], tasks: Collection[JudgeTask]) -> JudgeCheck:
    """Ask the judge about good answers that are copied from the samples, and about bad ones that are planted."""
    asked = [
        (task, pair, good)
        for task in CHECKED
        if task in tasks
        for pair in {"correctness": _reference_pairs, "preference": _uneven_pairs}.get(task, _pairs)(samples)
        for good in (True, False)
    ]
    if not asked:
        return JudgeCheck(True, True, "No metric uses the judge.")
    with track("Checking the judge", len(asked)) as progress:
        pool = ThreadPoolExecutor(min(len(asked), judge.threads))
        try:
            answers = [pool.submit(_ask, judge, *question) for question in asked]
            for answer in as_completed(answers):
                answer.result()
                progress.advance()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return _conclude([answer.result() for answer in answers])


def _ask(judge: Judge, task: JudgeTask, pair: _Pair, good: bool) -> Probe:
    probe = Probe(task, pair.question, pair.good if good else pair.bad, good)
    try:
        if task == "preference":
            value = judge.prefer(
                CRITERIA, pair.question, probe.answer, pair.bad if good else pair.good, pair.good
            ).value
            probe.accepted = value > TIE if good else value >= TIE
        elif task == "grade":
            probe.accepted = judge.grade(CRITERIA, pair.question, probe.answer, pair.good).value > 0.5
        elif task == "correctness":
            check = judge.correctness(pair.question, probe.answer, pair.contexts)
            made_up = not good and all(fact.reason == NOT_IN_ANSWER for fact in check.facts)
            probe.accepted = check.value >= RIGHT_FROM or made_up
        else:
            claims = judge.support(pair.question, probe.answer, pair.contexts)
            # Inventing evidence for a planted claim is approving it, although the quote was caught.
            approved = sum(claim.supported or (not good and claim.reason == NO_EVIDENCE) for claim in claims)
            # Finding no claim lets a planted one through, and does no harm to a copied heading.
            probe.accepted = 2 * approved > len(claims) or not claims
    except CallFailed as failure:
        probe.error = str(failure)
    return probe


def _conclude(probes: list[Probe]) -> JudgeCheck:
    mistakes, thin = [], False
    for task, good in dict.fromkeys((probe.task, probe.good) for probe in probes):
        group = [probe for probe in probes if (probe.task, probe.good) == (task, good)]
        answered = [probe for probe in group if probe.accepted is not None]
        wrong = [probe for probe in answered if probe.accepted != good]
        if (len(group) - len(wrong)) / len(group) < NEEDED:
            did, what = ("rejected", CHECKED[task][0]) if good else ("accepted", CHECKED[task][1])
            mistakes.append(f"{did} {len(wrong)} of {len(answered)} {what}, such as {wrong[0].answer!r}")
        thin |= 2 * (len(answered) - len(wrong)) <= len(group)
    if mistakes:
        reason = f"The judge {'; it '.join(mistakes)}. Its scores cannot be trusted: choose a stronger judge."
        return JudgeCheck(False, True, reason, probes)
    errors = [probe.error for probe in probes if probe.error is not None]
    if thin:
        reason = f"The judge gave no usable verdict on {len(errors)} of {len(probes)} test answers: {errors[0]}"
        return JudgeCheck(False, False, reason, probes)
    right = sum(probe.accepted == probe.good for probe in probes)
    return JudgeCheck(True, True, f"The judge was right on {right} of {len(probes)} good and planted answers.", probes)


def _pairs(samples: Sequence[Specimen]) -> list[_Pair]:
    """Invented sentences stand in where the samples have too little text, or are all alike."""
    chosen = sorted(samples, key=lambda sample: digest(sample.question))[:SPECIMENS_TRIED]
    stand_ins = (Specimen("What does the record say?", contexts=[sentence]) for sentence in INVENTED)
    sources = list(islice(_sources(chain(chosen, stand_ins)), 4 * PAIRS))
    pairs: list[_Pair] = []
    for question, contexts, good in sources[:PAIRS]:
        known = _fragments(" ".join([question, *contexts]))
        unused = [text for text in chain((s[2] for s in sources), INVENTED) if all(text != p.bad for p in pairs)]
        foreign = (text for text in chain(unused, INVENTED) if _overlap(text, known) < MOST_OVERLAP)
        pairs.append(_Pair(question, contexts, good, next(foreign, INVENTED[0])))
    return pairs


def _uneven_pairs(samples: Sequence[Specimen]) -> list[_Pair]:
    """The worse answer is by turns far longer and far shorter, so that a judge cannot pass by going for length."""
    pairs = _pairs(samples)
    for number, pair in enumerate(pairs):
        padded = " ".join([pair.bad, *INVENTED, *INVENTED])[: 3 * len(pair.good)]
        pair.bad = pair.bad[: len(pair.good) // 2] if number % 2 else padded
    return pairs


def _reference_pairs(samples: Sequence[Specimen]) -> list[_Pair]:
    """A reference is a right answer. The same with another figure is a wrong one, and so is a foreign sentence."""
    chosen = sorted(samples, key=lambda sample: digest(sample.question))[:SPECIMENS_TRIED]
    stand_ins = (Specimen("What does the record say?", sentence) for sentence in INVENTED)
    questions = {each.reference: each.question for each in chain(chosen, stand_ins) if each.reference}
    pairs = []
    for (reference, question), foreign in zip(questions.items(), INVENTED[::-1], strict=False):
        # In a long reference, one figure may be a detail that a fair judge lets pass.
        has_one_figure = len(reference) <= SHORT_REFERENCE and len(FIGURE.findall(reference)) == 1
        if has_one_figure or reference in INVENTED:
            bad = FIGURE.sub(lambda figure: str(int(figure[0]) + 7), reference, count=1)
        else:
            bad = foreign
        pairs.append(_Pair(question, [reference], reference, bad))
    return pairs


def _sources(samples: Iterator[Specimen]) -> Iterator[tuple[str, list[str], str]]:
    """A question, its sources, and a statement of theirs that no earlier one has."""
    seen = set()
    for sample in samples:
        texts = [text for text in sample.contexts if text.strip()] or [sample.reference or ""]
        contexts = [text[:LONGEST_CONTEXT] for text in texts[:CONTEXTS_SHOWN]]
        statements = (text for context in contexts for text in split_sentences(context) if _is_statement(text))
        if good := next((text for text in statements if text not in seen), None):
            seen.add(good)
            yield sample.question, contexts, good


def _is_statement(text: str) -> bool:
    return (
        len(text.encode()) in SENTENCE_BYTES and text[-1] not in "?？؟:" and 2 * sum(map(str.isalpha, text)) > len(text)
    )


def _fragments(text: str) -> set[bytes]:
    # Runs of bytes compare any script, with or without spaces between its words.
    encoded = text.casefold().encode()
    return {encoded[start : start + 6] for start in range(len(encoded) - 5)}


def _overlap(text: str, known: set[bytes]) -> float:
    fragments = _fragments(text)
    return len(fragments & known) / len(fragments)
