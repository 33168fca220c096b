"""What a yes must admit: lost classes and fields, and falls that were tolerated or could not be seen."""

from collections.abc import Iterator, Sequence
from math import ceil

from eco_eval.gate.decision import Caveat
from eco_eval.gate.evidence import Baseline, Evidence
from eco_eval.judges import KEYLESS_SIGHT, LOCAL_MODELS
from eco_eval.plan.plan import Plan
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.scorers.field_scorer import shown
from eco_eval.wording import counted, some

LARGE_FALL = 0.1
"""As a share of the answers."""


def caveats_on(evidence: Evidence) -> list[Caveat]:
    plan, comparisons = evidence.plan, evidence.comparisons + evidence.peaks
    return [
        *_lost_classes(evidence.scorecard),
        *_unopposed(plan, comparisons),
        *_unseen(plan, comparisons),
        *_tolerated(comparisons),
        *_borrowed_packages(evidence.baselines),
    ]


def _borrowed_packages(baselines: Sequence[Baseline]) -> Iterator[Caveat]:
    for locks in (each.commit.changed_locks for each in baselines if each.commit and each.commit.changed_locks):
        text = f"{some(locks)} changed, but the baseline ran with today's packages, so they were not compared."
        yield Caveat("packages", f"{text} To compare them, have `setup` install the commit's own.")


def _lost_classes(scorecard: Scorecard | None) -> Iterator[Caveat]:
    for name, metric in scorecard.metrics.items() if scorecard else ():
        lost = sorted((-each.cases, label) for label, each in metric.classes.items() if not each.recall)
        if named := [f"{shown(label)} ({counted(ceil(-cases), 'case')})" for cases, label in lost]:
            yield Caveat("lost_class", f"On {name}, it never recognises {some(named, 4)}.")
        if fields := [shown(path) for path, each in metric.fields.items() if each.recall == 0]:
            yield Caveat("lost_class", f"On {name}, it never gets {some(fields, 4)} right.")


def _unopposed(plan: Plan, comparisons: Sequence[Comparison]) -> Iterator[Caveat]:
    for name in () if comparisons else plan.preferences:
        yield Caveat("unopposed", f"{name} does not count here, since there is no baseline to compare with.")


def _tolerated(comparisons: Sequence[Comparison]) -> Iterator[Caveat]:
    for comparison in comparisons:
        for each in comparison.tolerated_to_tell:
            text = f"{each.name} is {-each.found.gain:.3f} worse than {comparison.role}, within its tolerance"
            yield Caveat("tolerated", f"{text} of {each.found.tolerance:g}.")


def _unseen(plan: Plan, comparisons: Sequence[Comparison]) -> Iterator[Caveat]:
    """An answer whose words are the same cannot have got worse, so no more could hide than were reworded."""
    for name, scorer in plan.scorer_of.items() if plan.candidate.judge in LOCAL_MODELS else ():
        if not (scorer.gated and scorer.judged and (sight := KEYLESS_SIGHT.get(scorer.measure(name)))):
            continue
        compared = (each for each in comparisons if name in each.metrics and not each.same_system)
        falls = ((min(each.metrics[name].detectable / sight, each.reworded), each.reworded) for each in compared)
        hidden, reworded = max(falls, default=(0.0, 0.0))
        if hidden >= LARGE_FALL:
            yield Caveat(
                "unseen",
                f"The wording of {reworded:.0%} of the answers changed, and the keyless judge could have missed a "
                f"fall in {name} on up to {hidden:.0%} of the cases. An LLM judge could see that: name one in "
                "evaluation.judge, such as `{model: gpt-4.1}`.",
                "rescore",
            )
