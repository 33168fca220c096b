"""What a yes must admit: the falls that it tolerated, and those that its judge could not have seen."""

from collections.abc import Iterator, Sequence

from eco_eval.gate.decision import Caveat
from eco_eval.judges import LOCAL_MODELS
from eco_eval.judges.limits import KEYLESS_SIGHT
from eco_eval.plan.plan import Plan
from eco_eval.results.comparison import Comparison

LARGE_FALL = 0.1
"""As a share of the answers."""


def caveats_on(plan: Plan, comparisons: Sequence[Comparison]) -> list[Caveat]:
    return [*_unseen(plan, comparisons), *_tolerated(comparisons)]


def _tolerated(comparisons: Sequence[Comparison]) -> Iterator[Caveat]:
    for comparison in comparisons:
        for name, found in comparison.metrics.items():
            if found.tolerated:
                text = f"{name} is {-found.gain:.3f} worse than {comparison.role}, within its tolerance"
                yield Caveat("tolerated", f"{text} of {found.tolerance:g}.")


def _unseen(plan: Plan, comparisons: Sequence[Comparison]) -> Iterator[Caveat]:
    """An answer whose words are the same cannot have got worse, so no more could hide than were reworded."""
    for name in plan.gated if plan.candidate.judge in LOCAL_MODELS else ():
        scorer = plan.scorer_of[name]
        if not (scorer.judged and (sight := KEYLESS_SIGHT.get(scorer.measure(name)))):
            continue
        compared = (each for each in comparisons if name in each.metrics and not each.same_system)
        falls = ((min(each.metrics[name].detectable / sight, each.reworded), each.reworded) for each in compared)
        hidden, reworded = max(falls, default=(0.0, 0.0))
        if hidden >= LARGE_FALL:
            yield Caveat(
                "unseen",
                f"The wording of {reworded:.0%} of the answers changed, and the keyless judge could have missed a "
                f"fall in {name} on up to {hidden:.0%} of the cases. An LLM judge could see that: name one in "
                "evaluation.judge, such as `{model: gpt-4.1}`, and use `eco-eval run --rescore`.",
            )
