"""A small index of an evaluation's outputs, from which samples for labelling are drawn and weighted."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from eco_eval.plan.labels import LabelStore
from eco_eval.results.results import Results
from eco_eval.scorers.base import Sample
from eco_eval.scorers.labelling import Labelling, text_hash
from eco_eval.store.digest import digest

PASSED = ""
"""The stratum of the outputs that the judge passed on every metric."""


class JudgedOutput(msgspec.Struct, array_like=True, gc=False):
    """One trial's score on one metric. Its texts are hashes."""

    case: str
    score: float
    first: bool
    """Only a case's first trial is offered for labelling, so that the labelled outputs are independent."""
    key: str = ""
    """Identifies all that a person is shown. It is empty when the score was given by rule, without the judge."""
    question: str = ""
    answer: str = ""
    contexts: str = ""
    stratum: str = PASSED
    """The metric on which the judge failed it, or the rarest one of several."""
    lot: str = ""
    """Its place in the random order."""


def judged_outputs(results: Results, wanted: Sequence[Labelling]) -> dict[str, list[JudgedOutput]]:
    """Each metric's outputs. An output stays in the stratum where it was first drawn, even if the judge changes."""
    archive, scorecard = results.archive, results.scorecard
    name = f"judged/{digest([scorecard.created, scorecard.scores, [each.metric for each in wanted]])}"
    if (index := archive.note(scorecard.evaluation, name, dict[str, list[JudgedOutput]])) is None:
        archive.save_note(scorecard.evaluation, name, index := _index(results, wanted))
    strata = LabelStore(archive.store, archive.ecosystem).strata()
    for outputs in index.values() if strata else ():
        for output in outputs:
            output.stratum = strata.get(output.key, output.stratum)
    return index


def by_stratum(outputs: Iterable[JudgedOutput]) -> dict[str, list[JudgedOutput]]:
    """The outputs that can be offered, each stratum in a random order that depends on the cases' names alone."""
    offered = {output.case: output for output in outputs if output.first and output.key}
    strata: dict[str, list[JudgedOutput]] = {}
    for output in sorted(offered.values(), key=lambda output: output.lot):
        strata.setdefault(output.stratum, []).append(output)
    return strata


def in_drawing_order(outputs: Iterable[JudgedOutput]) -> list[JudgedOutput]:
    """The order to label in. Each stratum comes up about equally often, and the order hides the judge's verdict."""
    strata = by_stratum(outputs)
    lots, total = [], sum(map(len, strata.values()))
    for name, members in strata.items():
        rate, chance = max(1 / len(strata), min(len(members) / total, 0.5)), random.Random(name + members[0].case)
        lots += [((rank + 2 * chance.random()) / rate, rank, name) for rank in range(len(members))]
    queues = {name: iter(members) for name, members in strata.items()}
    return [next(queues[name]) for _, _, name in sorted(lots)]


def _index(results: Results, wanted: Sequence[Labelling]) -> dict[str, list[JudgedOutput]]:
    index: dict[str, list[JudgedOutput]] = {each.metric: [] for each in wanted}
    failures: list[tuple[list[str], list[JudgedOutput]]] = []
    for result in results:
        for number, attempt in enumerate(result.attempts):
            failed, judged = [], []
            for each in wanted:
                if (score := attempt.scores[each.metric].value) is None or not each.covers(result.case):
                    continue
                index[each.metric].append(output := JudgedOutput(result.case.name, score, first=number == 0))
                if attempt.output is not None and each.is_judged(attempt.output, attempt.scores):
                    _identify(output, each, Sample(result.case, attempt.output, None))
                    judged.append(output)
                    failed += [each.metric] if score < each.yes_from else []
            failures += [(failed, judged)] if failed else []
    counts = Counter(metric for failed, _ in failures for metric in failed)
    for failed, judged in failures:
        for output in judged:
            output.stratum = min(failed, key=counts.__getitem__)
    return index


def _identify(output: JudgedOutput, labelling: Labelling, sample: Sample) -> None:
    fields = labelling.fields
    output.key, output.lot = digest([output.case, labelling.exhibit(sample)]), digest(output.case)
    output.question, output.answer = text_hash(fields.question(sample.case)), text_hash(fields.answer(sample.output))
    output.contexts = text_hash(*(passage.text for passage in fields.contexts(sample.output)))
