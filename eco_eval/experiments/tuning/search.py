"""Proposes prompts, races them on the training cases, and picks one on the validation cases."""

from collections.abc import Callable, Sequence
from itertools import chain
from math import ceil

from eco_eval.experiments.race import Entrant, Race
from eco_eval.experiments.tuning.guards import Guard
from eco_eval.experiments.tuning.records import Attempt
from eco_eval.experiments.tuning.results import Result, Run, column_of, mean_score, pair
from eco_eval.golden.case import Case

FIRST_SHARE, FEWEST_FIRST = 1 / 8, 8
Propose = Callable[[Sequence[Attempt], Sequence[Result]], str]
"""Writes a prompt, given the served one and every attempt since, and the best one's failures."""


def search(
    served: str, train: Sequence[Case], validation: Sequence[Case], run: Run, propose: Propose, rounds: int, width: int
) -> list[Attempt]:
    """Every attempt, in order. At most one is the winner."""
    guard = Guard(served, train)
    history = [Attempt(served, "finalist", score=mean_score(run(served, train)), cases=len(train))]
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
