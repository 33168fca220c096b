from dataclasses import dataclass

import pytest

from eco_eval.gate.decision import Decision
from eco_eval.results.results import Results
from eco_eval_tests.toy import Toy


@dataclass
class Outcome:
    decision: Decision
    trials: dict
    """Each case's first replicate."""

    @property
    def scorecard(self):
        return self.decision.scorecard


class Agent(Toy):
    """An ecosystem whose target is `app:reply`, unless another is given."""

    def __init__(self, lay_out, app, cases, metrics, target=None, serving=None, files=None, **settings):
        evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "metrics": metrics, **settings}
        config = {"name": "toy", "target": target or {"python": "app:reply"}, "serving": serving or {}}
        self.folder = lay_out(
            config | {"evaluation": evaluation}, {"app.py": app, "cases.jsonl": cases, **(files or {})}
        )

    def run(self, **options):
        decision = self.evaluate(**options)
        results = Results(self.archive, decision.scorecard)
        return Outcome(decision, {result.case.name: result.attempts[0] for result in results})


@pytest.fixture
def agent(lay_out):
    return lambda *arguments, **settings: Agent(lay_out, *arguments, **settings)
