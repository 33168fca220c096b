"""Runs an evaluation step by step, from the smoke gate to the decision."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from uuid import uuid4

import msgspec

from eco_eval.errors import CannotMeasure, JudgeChanged
from eco_eval.gate.assess import assess
from eco_eval.gate.auto import AutoStop, Shape, looks
from eco_eval.gate.bad_news import record_bad_news, record_worse_previews, smoke_on_record, stop_recorded
from eco_eval.gate.decision import Decision
from eco_eval.gate.evidence import Champion
from eco_eval.judges import open_judge
from eco_eval.judges.check import Specimen, check_judge
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive
from eco_eval.results.pairing import scored_table
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.summary import write_scorecard
from eco_eval.results.table import Table, load_table
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.engine import Engine
from eco_eval.run.log import TrialLog
from eco_eval.run.records import JudgeStanding, Run, SmokeResult
from eco_eval.run.rescore import copy_trials
from eco_eval.run.runs import RunOptions, open_run
from eco_eval.run.scoring import stored_scores
from eco_eval.run.setbacks import setbacks_since
from eco_eval.run.sources import Source, target_source
from eco_eval.run.spending import Spending

SPECIMENS = 250


def evaluate(plan: Plan, archive: Archive, champion: Champion, options: RunOptions) -> Decision:
    """Measure the candidate, and decide whether it may ship. In Dagster, each of these steps is an asset."""
    evaluation = Evaluation(plan, archive, open_run(plan, archive, options), uuid4().hex)
    smoke = evaluation.smoke()
    if smoke is None or smoke.passed:
        evaluation.collect(champion)
        evaluation.score()
        evaluation.judge()
        evaluation.scorecard()
    return evaluation.decide(champion)


class Evaluation:
    """The steps of one run. Each can be repeated, in any process, and does only what is left to do."""

    def __init__(self, plan: Plan, archive: Archive, run: Run, invocation: str = "") -> None:
        self.plan, self.archive, self.run = plan, archive, run
        self.spending = Spending(plan, archive.store, archive.key(run.id, "usage"), invocation)

    def smoke(self) -> SmokeResult | None:
        """Run the smoke gate, unless this run has passed it. None when there is no smoke set."""
        if self.plan.smoke is None:
            return None
        result = self.archive.note(self.run.id, "smoke", SmokeResult)
        if result and (self.archive.is_finished(self.run.id) or (result.passed and not self._smoke_failed_since())):
            return result
        source = self.archive.scorecard(self.run.rescores) if self.run.rescores else None
        if source and source.smoke and "smoke set" not in source.evaluated.changed_since(self.plan.candidate):
            result = source.smoke
        else:
            with self.spending.session() as session:
                result = smoke_on_record(self.plan, self.archive.store, session, self.run.id)
        self.archive.save_note(self.run.id, "smoke", result)
        return result

    def collect(self, champion: Champion, worker: int = 0, workers: int = 1) -> None:
        """Call the target for this worker's shards. Under `auto`, the champion's scores say how far to go."""
        if self.archive.is_finished(self.run.id):
            return
        if (smoke := self.archive.note(self.run.id, "smoke", SmokeResult) or self.smoke()) and not smoke.passed:
            raise CannotMeasure(f"The smoke gate failed, so the target is not called: {smoke.reason}.")
        for shard in range(worker, self.run.shards, workers):
            with self.archive.store.lock(f"{self.plan.name}/outputs/{self.run.id}-{shard}"):
                # A finished shard is never called again, since its outputs may already have been scored.
                if not self.archive.note(self.run.id, f"collected/{shard}", bool):
                    if self.run.auto:
                        self._collect_until_decided(champion)
                    else:
                        self._collect(shard)
                    self.archive.save_note(self.run.id, f"collected/{shard}", True)

    def score(self) -> None:
        """Apply the scorers that need no judge."""
        self._score(judged=False)

    def judge(self) -> JudgeStanding | None:
        """Check the judge, then apply the scorers that need it."""
        if self.plan.candidate.judge is None:
            return None
        with self.archive.store.lock(f"{self.plan.name}/judging/{self.run.id}"), self._checked_judge() as standing:
            self._score(judged=True, judge_revision=standing.revision if standing else None)
        return standing

    def scorecard(self) -> Scorecard:
        """Sum the run up, which finishes it."""
        is_new = not self.archive.is_finished(self.run.id)
        scorecard = write_scorecard(self.plan, self.archive, self.run, self.spending)
        if is_new:
            (record_worse_previews if self.run.rescores else record_bad_news)(self.plan, self.archive, scorecard)
        return scorecard

    def decide(self, champion: Champion) -> Decision:
        """Compare with the champion and apply the gate's rules. The decision is kept for whoever started the run."""
        decision = assess(self.plan, self.archive, champion, self.run, may_score=True)
        self.archive.save_note(self.run.id, "decision", decision)
        return decision

    def _stop_recorded(self, in_scoring: bool = False) -> AbstractContextManager[None]:
        return stop_recorded(self.plan, self.archive.store, self.run.id, in_scoring)

    def _recording(self, calls: bool) -> AbstractContextManager[Callable[[], None]]:
        return DependencyLog(self.plan, self.archive.store).recording(self.run.id, calls=calls)

    def _smoke_failed_since(self) -> bool:
        later = setbacks_since(self.plan, self.archive.store, self.run.started)
        return any(setback.kind == "smoke" and setback.run != self.run.id for setback in later)

    def _source(self, session: Session) -> Source:
        session.replicates = None if self.run.preview else self.run.first_replicate + self.run.replicates
        return target_source(self.plan, session)

    def _collect(self, shard: int) -> None:
        batch = self.archive.batch(self.run, self.plan.golden)
        if not self.run.rescores:
            with self._stop_recorded(), self.spending.session(self.run.shards) as session:
                engine = Engine(session, self._source(session))
                with self._recording(calls=True) as engine.before_storing:
                    engine.call(batch, shard=shard, shards=self.run.shards)
        elif shard == 0:
            copy_trials(self.archive, self.run.rescores, batch.log)

    def _collect_until_decided(self, champion: Champion) -> None:
        run, log = self.run, self.archive.batch(self.run, self.plan.golden).log
        run.reached = next(looks(run.cases)), 1
        with self._stop_recorded(), self.spending.session() as session, self._recording(calls=True) as keep_up:
            source = self._source(session)
            # The judge is checked on these first outputs.
            Engine(session, source, before_storing=keep_up).call(log.sample(*run.reached))
            with self._checked_judge() as judge:
                session.judge_revision = judge.revision if judge else None
                engine = Engine.of(self.plan, session, source, self.plan.scorers)
                engine.before_storing = keep_up
                policy = self._auto_stop(engine, log, champion)
                engine.run(log.sample(*shape) for shape in policy.shapes())
        run.reached = policy.reached
        if policy.clear_no:
            run.preview, run.earlier = True, []
            run.stopped_early = f"the run stopped after {run.shape[0]} of {run.cases} cases, since {policy.clear_no}"
        self.archive.save_run(run)

    def _auto_stop(self, engine: Engine, log: TrialLog, champion: Champion) -> AutoStop:
        plan, archive, session = self.plan, self.archive, engine.session
        earlier = archive.batches(self.run.earlier, plan.golden)
        for batch in earlier:
            engine.score(batch)

        def scores_of(shape: Shape) -> Table:
            batches = [*(earlier if shape[0] == self.run.cases else ()), log.sample(*shape)]
            return load_table(batches, stored_scores(plan, session.judge_revision))

        tables = [
            (each.role, scored_table(plan, each.archive, each.scorecard, log.cases, session))
            for each in champion.baselines(archive)
        ]
        return AutoStop(plan, tables, scores_of)

    @contextmanager
    def _checked_judge(self) -> Iterator[JudgeStanding | None]:
        """The result of the judge check, which is made once. It is forgotten if another model begins to answer."""
        standing = self.archive.note(self.run.id, "judge", JudgeStanding)
        is_known = standing and (standing.measured or self.archive.is_finished(self.run.id))
        if self.plan.candidate.judge and not is_known:
            self.archive.save_note(self.run.id, "judge", standing := self._check_judge())
        try:
            yield standing
        except JudgeChanged:
            self.archive.store.delete(self.archive.key(self.run.id, "judge.json"))
            raise

    def _score(self, judged: bool, judge_revision: str | None = None) -> None:
        if self.archive.is_finished(self.run.id):
            return
        runs = [*map(self.archive.run, self.run.earlier), self.run]
        with self._stop_recorded(in_scoring=True), self.spending.session() as session:
            session.judge_revision = judge_revision
            engine = Engine.of(self.plan, session, None, (each for each in self.plan.scorers if each.judged == judged))
            with self._recording(calls=False) as engine.before_storing:
                engine.run(self.archive.batch(run, self.plan.golden) for run in runs)

    def _check_judge(self) -> JudgeStanding:
        tasks = {task for scorer in self.plan.scorers for task in scorer.judge_tasks}
        with self._stop_recorded(in_scoring=True), self.spending.session() as session:
            session.cache = None
            check = check_judge(
                open_judge(self.plan.ecosystem.judge, session),
                list(islice(self._specimens(), SPECIMENS)),
                tasks,
            )
        replied = session.meter.usage["judge"].models
        # A router that spreads one name over several models has no single revision that could be checked.
        revision = next(iter(replied)) if len(replied) == 1 else None
        return JudgeStanding(self.plan.ecosystem.judge.model, revision, check.passed, check.measured, check.reason)

    def _specimens(self) -> Iterator[Specimen]:
        fields = conventional_fields(self.plan.scorers)
        for part in self.archive.batch(self.run, self.plan.golden).log.sample(self.run.shape[0], 1).parts():
            for (case, _), trial in zip(part.slots, part.trials(), strict=True):
                contexts = [passage.text for passage in fields.contexts(msgspec.json.decode(trial.output) or {})]
                yield Specimen(fields.question(case), fields.reference(case), contexts)
