"""Where an ecosystem's evaluations are kept."""

from eco_eval.plan.plan import Plan
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.archive import RunArchive


class Archive(RunArchive):
    """The runs, and the scorecard of each that has finished."""

    def scorecard(self, evaluation: str) -> Scorecard:
        return self.store.load(self.scorecard_key(evaluation), Scorecard)

    def latest(self, plan: Plan) -> Scorecard | None:
        """The scorecard that the gate decides on for this candidate, if there is one."""
        run = self.latest_run(plan)
        return self.scorecard(run.id) if run else None
