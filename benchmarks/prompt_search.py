"""How often the prompt search is right, by seeded simulation of its own loop and test.

Each of 600 cases has a difficulty. The served prompt gets the easiest 70% right, and a better one the easiest 80%.
`churn` is the share of cases on which a prompt draws a difficulty of its own: at 1, prompts have no mistakes in common.
"""

import numpy as np

from eco_eval.experiments.tuning.bench import Result
from eco_eval.experiments.tuning.search import is_real, measure_lift, search
from eco_eval.experiments.tuning.splits import split_cases
from eco_eval.golden.case import Case
from eco_eval.spec.config import OptimizeConfig

CASES, SERVED_SCORE, GAIN = 600, 0.7, 0.1
DEFAULTS = OptimizeConfig()
PROPOSALS = DEFAULTS.rounds * DEFAULTS.proposals
SPLITS = split_cases([Case(str(number), {"number": number}) for number in range(CASES)], lambda case: 0)


def trial(rng, churn, better):
    """Whether a prompt was recommended, whether it truly is better, and the share of the exhaustive calls made."""
    gains = np.append(0, rng.permutation([GAIN] * better + [0] * (PROPOSALS - better)))
    shape = (PROPOSALS + 1, CASES)
    difficulty = np.where(rng.random(shape) < churn, rng.random(shape), rng.random(CASES))
    right, called = (difficulty < SERVED_SCORE + gains[:, None]).tolist(), {}

    def run(prompt, cases):
        known, scores = called.setdefault(prompt, {}), right[int(prompt)]
        for case in cases:
            if case.name not in known:
                known[case.name] = Result(case, float(scores[int(case.name)]))
        return [known[case.name] for case in cases]

    def propose(history, failures):
        return str(len(history))

    attempts = search("0", SPLITS.train, SPLITS.validation, run, propose, DEFAULTS.rounds, DEFAULTS.proposals)
    winner = next((attempt.prompt for attempt in attempts if attempt.fate == "winner"), None)
    recommended = winner is not None and is_real(measure_lift("0", winner, SPLITS, run))
    calls = sum(map(len, called.values()))
    return recommended, recommended and gains[int(winner)] > 0, calls / (PROPOSALS * len(SPLITS.train))


def simulate(trials, churn, better):
    """The share recommended, the share found, and the most calls. Calls count all three splits."""
    rng = np.random.default_rng(0)
    recommended, found, calls = np.array([trial(rng, churn, better) for _ in range(trials)]).T
    return recommended.mean(), found.mean(), calls.max()


if __name__ == "__main__":
    print("| Churn | None is better: recommended | 1 of 32 is: found | 4 of 32 are: found | Most calls |")
    print("|---|---|---|---|---|")
    for churn in (0.1, 0.25, 0.5, 1):
        none, one, four = (simulate(1000, churn, better) for better in (0, 1, 4))
        calls = max(none[2], one[2], four[2])
        print(f"| {churn:.0%} | {none[0]:.1%} | {one[1]:.1%} | {four[1]:.1%} | {calls:.0%} |", flush=True)
