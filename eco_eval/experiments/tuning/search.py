"""Proposes prompts, races them on the training cases, picks one on the validation cases, and tests it once."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from math import ceil

from eco_eval.errors import CannotMeasure
from eco_eval.experiments.race import Entrant, Race
from eco_eval.experiments.records import Attempt, Lift
from eco_eval.experiments.tuning.bench import Result, Run, column_of, pair
from eco_eval.experiments.tuning.splits import Splits, texts_in
from eco_eval.files.plain_text import folded
from eco_eval.golden.case import Case
from eco_eval.stats.better import is_really_ahead

FIRST_SHARE, FEWEST_FIRST = 1 / 8, 8
Propose = Callable[[Sequence[Attempt], Sequence[Result]], str]
"""Writes a prompt, given the served one and every attempt since, and the best one's failures."""
FIRST_ALPHA, SHRINK = 0.04, 0.2
"""4%, 0.8%, 0.16% and so on add up to 5%: searching again until lucky does not work."""
_NAME = r"[^\W\d][\w.-]*"
VARIABLE = re.compile(
    rf"\{{\{{ *{_NAME} *(?:\|[^{{}}]*)?\}}\}}"  # {{ name }}, {{ name | filter }}
    rf"|\$?\{{(?:{_NAME}|\d+)?(?:\[\w+\])*(?:![rsa])?(?::[^\s{{}}]*)?\}}"  # {name}, {0}, {name:.2f}, ${name}
    rf"|\$[A-Za-z_]\w*|%\({_NAME}\)[a-z]|\{{%[^{{}}]*%\}}"  # $name, %(name)s, {% tag %}
)
MOST_QUOTED, SHORTEST_QUOTE = 3, 12
LONGEST_PROMPT = 100_000
"""What MLflow's registry holds."""


def search(
    served: str, train: Sequence[Case], validation: Sequence[Case], run: Run, propose: Propose, rounds: int, width: int
) -> list[Attempt]:
    """Every attempt, in order. At most one is the winner."""
    guard = Guard(served, train)
    history = [Attempt(served, "finalist", score=Entrant(column_of(run(served, train)), None).mean, cases=len(train))]
    for _ in range(rounds):
        best = max((attempt for attempt in history if attempt.fate == "finalist"), key=_score)
        failures = [result for result in run(best.prompt, train) if result.value is not None and result.value < 1]
        if not failures:
            break
        for _ in range(width):
            prompt = propose(history, failures)
            why = guard.objection(prompt)
            history.append(Attempt(prompt, "rejected" if why else "dropped", why))
        _race(served, [attempt for attempt in history[-width:] if not attempt.why], train, run)
    _choose(served, [attempt for attempt in history[1:] if attempt.fate == "finalist"], train, validation, run)
    return history[1:]


def _race(served: str, field: list[Attempt], train: Sequence[Case], run: Run) -> None:
    """The best prompt that gets through all the training cases, ahead of the served one, is a finalist."""
    sizes, entrants = [max(FEWEST_FIRST, ceil(len(train) * FIRST_SHARE))], dict[int, Entrant]()
    while sizes[-1] < len(train):
        sizes.append(2 * sizes[-1])
    attempts = [Attempt(served, "finalist"), *field]
    entrants |= dict.fromkeys(range(len(attempts)), Entrant(column_of([]), None))
    race = Race(entrants.__getitem__, len(attempts), range(len(train)), replicates=1)
    for number, rows, _ in chain.from_iterable(race.halving(sizes)):
        entrants[number] = entrant = Entrant(column_of(run(attempts[number].prompt, train[: len(rows)])), None)
        if entrant.scores.is_scored:
            attempts[number].score, attempts[number].cases = entrant.mean, len(rows)
    attempts[race.leader()].fate = "finalist"


def _choose(served: str, finalists: list[Attempt], train: Sequence[Case], validation: Sequence[Case], run: Run) -> None:
    """A gain counts only as far as the validation cases allow, which a memorised one does not survive."""
    baseline = run(served, validation)

    def credible_gain(attempt: Attempt) -> float:
        results = run(attempt.prompt, validation)
        unseen = pair(baseline, results)
        overall = pair(run(served, train) + baseline, run(attempt.prompt, train) + results)
        # On the validation cases the gain is at most as far above its estimate as `worst_case` is below it.
        return min(overall.difference, 2 * unseen.gain + unseen.worst_case) if unseen and overall else 0

    if (winner := max(finalists, key=credible_gain, default=None)) and credible_gain(winner) > 0:
        winner.fate = "winner"


def _score(attempt: Attempt) -> float:
    return attempt.score or 0


def measure_lift(served: str, winner: str, splits: Splits, run: Run, earlier_readings: int = 0) -> Lift:
    """Scores are as the search has them: higher is better."""
    # An outage while the served prompt ran must not pass for a gain. The winner's failed calls stay misses.
    before = [replace(result, value=None) if result.call_failed else result for result in run(served, splits.test)]
    after = run(winner, splits.test)
    if not (paired := pair(before, after, splits.test_groups)):
        raise CannotMeasure("No test case was scored with both the served prompt and the winner.")
    both = [(old, new) for old, new in zip(before, after, strict=True) if None not in (old.value, new.value)]
    return Lift(
        cases=paired.cases,
        served=paired.baseline,
        proposed=paired.challenger,
        gain=paired.difference,
        interval=paired.interval,
        p_value=paired.p_better,
        p_needed=FIRST_ALPHA * SHRINK**earlier_readings,
        detectable=paired.detectable,
        fixed=sorted(old.case.name for old, new in both if old.missed and not new.missed),
        broken=sorted(old.case.name for old, new in both if new.missed and not old.missed),
    )


def is_real(lift: Lift | None, tolerance: float = 0.0) -> bool:
    return lift is not None and is_really_ahead(lift.gain, tolerance, lift.p_value, lift.p_needed)


def headline(metric: str, lift: Lift | None, attempts: Sequence[Attempt], tolerance: float) -> str:
    """The verdict and its reason, in one sentence."""
    if lift is None:
        if not attempts:
            return "No real lift: the served prompt already has a full score on every training case."
        if all(attempt.why for attempt in attempts):
            return f"No real lift: every proposal was rejected unscored, the first because {attempts[0].why}."
        return f"No real lift: none of {len(attempts)} proposals stayed ahead of the served prompt."
    change = f"takes {metric} from {lift.served:.3f} to {lift.proposed:.3f} on {lift.cases:,} unseen cases"
    if is_real(lift, tolerance):
        return f"Recommended: the new prompt {change} (p = {lift.p_value:.2g})."
    if is_real(lift):
        return f"No real lift: the best proposal {change}, which is within the tolerance of {tolerance:g}."
    return f"No real lift: the best proposal {change}, which shows no gain beyond noise (p = {lift.p_value:.2g})."


def variables_of(prompt: str) -> list[str]:
    """As they are spelt: the target decides what a template is, so no other spelling is safe."""
    return sorted(set(VARIABLE.findall(prompt)))


class Guard:
    """Checks proposed prompts. It remembers those that it has let through, to refuse repeats."""

    def __init__(self, served: str, train: Sequence[Case]) -> None:
        self._variables, self._seen = variables_of(served), {served.strip()}
        texts, already_there = (
            Counter(folded(text) for case in train for text in texts_in(case.asked)),
            folded(served),
        )
        # A text that several cases share is a category, which a prompt may well name.
        self._quotable = [
            text
            for text, count in texts.items()
            if count == 1 and len(text) >= SHORTEST_QUOTE and text not in already_there
        ]

    def objection(self, prompt: str) -> str:
        """Why the prompt is refused, or an empty text if it is not."""
        found, plain = variables_of(prompt), folded(prompt)
        if not plain:
            return "it is empty"
        if len(prompt) > LONGEST_PROMPT:
            return f"it is longer than {LONGEST_PROMPT:,} characters"
        if lost := [name for name in self._variables if name not in found]:
            return f"it lacks {', '.join(lost)}"
        if added := [name for name in found if name not in self._variables]:
            return f"it adds {', '.join(added)}, which nothing would fill in"
        if (copied := sum(text in plain for text in self._quotable)) > MOST_QUOTED:
            return f"it copies {copied} training cases"
        if prompt.strip() in self._seen:
            return "it was tried before"
        self._seen.add(prompt.strip())
        return ""
