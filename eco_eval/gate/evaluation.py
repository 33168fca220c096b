"""The steps of one run. Each can be repeated, in any process, and does only what is left to do."""

from collections.abc import Iterator
from itertools import islice

import msgspec

from eco_eval.errors import JudgeChanged
from eco_eval.judges import open_judge
from eco_eval.judges.check import Specimen, check_judge
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive, parts_of
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.summary import write_scorecard
from eco_eval.run.collect import collect_outputs
from eco_eval.run.records import JudgeStanding, Run, SmokeResult
from eco_eval.run.scoring import score_runs
from eco_eval.run.smoke import run_smoke
from eco_eval.run.spending import Spending

SPECIMENS = 250


class Steps:
    """In order: `smoke` and `collect`, then `score` and `judge`, then `scorecard`."""

    def __init__(self, plan: Plan, archive: Archive, run: Run, invocation: str = "") -> None:
        self.plan, self.archive, self.run = plan, archive, run
        self.spending = Spending(plan, archive, run.id, invocation)

    def smoke(self) -> SmokeResult | None:
        """An interrupted run tries a failed smoke gate again, as it does every failed call."""
        if self.plan.smoke is None:
            return None
        result = self.archive.note(self.run.id, "smoke", SmokeResult)
        if result and not (result.passed or self.archive.is_finished(self.run.id)):
            result = None
        if not result and self.run.rescores:
            source = self.archive.scorecard(self.run.rescores)
            result = None if "smoke set" in source.evaluated.changed_since(self.plan.candidate) else source.smoke
        if not result:
            with self.spending.session() as session:
                result = run_smoke(self.plan, session)
        self.archive.save_note(self.run.id, "smoke", result)
        return result

    def collect(self, worker: int = 0, workers: int = 1) -> None:
        """This worker's shards."""
        for shard in range(worker, self.run.shards, workers):
            collect_outputs(self.plan, self.archive, self.run, self.spending, shard)

    def score(self) -> None:
        """The scorers that need no judge."""
        self._score(judged=False)

    def judge(self) -> JudgeStanding | None:
        """Check the judge, then apply the scorers that need it."""
        if self.plan.candidate.judge is None:
            return None
        with self.archive.store.lock(f"{self.plan.name}/judging/{self.run.id}"):
            standing = self.archive.note(self.run.id, "judge", JudgeStanding)
            if not standing or not (standing.measured or self.archive.is_finished(self.run.id)):
                self.archive.save_note(self.run.id, "judge", standing := self._check_judge())
            try:
                self._score(judged=True, judge_revision=standing.revision)
            except JudgeChanged:
                self.archive.store.delete(self.archive.key(self.run.id, "judge.json"))
                raise
        return standing

    def scorecard(self) -> Scorecard:
        if not self.archive.note(self.run.id, "smoke", SmokeResult):
            self.smoke()  # a scorecard materialized on its own must not skip the smoke gate
        return write_scorecard(self.plan, self.archive, self.run, self.spending)

    def _score(self, judged: bool, judge_revision: str | None = None) -> None:
        if self.archive.is_finished(self.run.id):
            return
        scorers = [scorer for scorer in self.plan.scorers if scorer.judged == judged]
        with self.spending.session() as session:
            session.judge_revision = judge_revision
            score_runs(self.plan, self.archive, [*map(self.archive.run, self.run.earlier), self.run], scorers, session)

    def _check_judge(self) -> JudgeStanding:
        tasks = {task for scorer in self.plan.scorers for task in scorer.judge_tasks}
        with self.spending.session() as session:
            session.cache = None
            check = check_judge(
                open_judge(self.plan.ecosystem.judge, session),
                list(islice(self._specimens(), SPECIMENS)),
                support="support" in tasks,
                grade="grade" in tasks,
            )
        replied = session.meter.usage["judge"].models
        # A router that spreads one name over several models has no one revision to hold it to.
        revision = next(iter(replied)) if len(replied) == 1 else None
        return JudgeStanding(self.plan.ecosystem.judge.model, revision, check.passed, check.measured, check.reason)

    def _specimens(self) -> Iterator[Specimen]:
        fields = conventional_fields(self.plan.scorers)
        for part, cases in parts_of(self.archive.cases(self.run, self.plan.golden)):
            outputs = self.archive.outputs(self.run, part, cases)[:: self.run.replicates]
            for case, output in zip(cases, outputs, strict=True):
                contexts = [passage.text for passage in fields.contexts(msgspec.json.decode(output.output) or {})]
                yield Specimen(fields.question(case), fields.reference(case), contexts)
