"""Runs an evaluation step by step, from the smoke gate to the decision."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from uuid import uuid4

from eco_eval.errors import CannotMeasure, JudgeChanged
from eco_eval.gate.assess import assess
from eco_eval.gate.auto import AutoStop, LiveRun
from eco_eval.gate.decision import Decision, keep_decision
from eco_eval.gate.evidence import Champion, setbacks_since
from eco_eval.gate.judge_check import JudgeChecker
from eco_eval.gate.runs import RunOptions, copy_trials, open_run
from eco_eval.gate.setbacks import record_if_set_back, record_worse_previews, run_smoke_gate, setback_on_error
from eco_eval.gate.tally import Tally
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Role
from eco_eval.results.metrics import tool_counter_for_ceilings
from eco_eval.results.opponent import OPPONENT, against_evaluation, opponent_id
from eco_eval.results.pairing import baseline_table
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.summary import write_scorecard
from eco_eval.results.table import Table, load_table
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.engine import Engine, Stream
from eco_eval.run.log import Batch, TrialLog
from eco_eval.run.records import JudgeStanding, Run, SmokeResult
from eco_eval.run.scoring import blamed_on_scoring, scores_key, stored_scores
from eco_eval.run.sources import Source, target_source
from eco_eval.run.spending import Spending
from eco_eval.store.keys import Lock


def evaluate(plan: Plan, archive: Archive, champion: Champion, options: RunOptions) -> Decision:
    """Measure the candidate, and decide whether it may ship. In Dagster, each of these steps is an asset."""
    with plan.ecosystem.code:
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
        self._meet_opponent()
        self.spending = Spending(plan, archive.store, archive.key(run.id, "usage"), invocation)
        self._checker = JudgeChecker(plan, archive, run)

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
                result = run_smoke_gate(self.plan, self.archive.store, session, self.run.id)
        self.archive.save_note(self.run.id, "smoke", result)
        return result

    def collect(self, champion: Champion, worker: int = 0, workers: int = 1) -> None:
        """Call the target for this worker's shards. Without shards, each output is also scored as it arrives.

        Under `auto`, the champion's scores say how far to go.
        """
        if self.archive.is_finished(self.run.id):
            return
        if (smoke := self.archive.note(self.run.id, "smoke", SmokeResult) or self.smoke()) and not smoke.passed:
            raise CannotMeasure(f"The smoke gate failed, so the target is not called: {smoke.reason}.")
        self._meet_opponent(champion)
        for shard in range(worker, self.run.shards, workers):
            with self.archive.store.lock(Lock.CALLING(self.plan.name, self.run.id, shard)):
                # A finished shard is never called again, since its outputs may already have been scored.
                if not self.archive.note(self.run.id, f"collected/{shard}", bool):
                    if self.run.rescores or self.run.shards > 1:
                        self._collect(shard)
                    else:
                        self._measure(champion)
                    self.archive.save_note(self.run.id, f"collected/{shard}", True)

    def score(self) -> None:
        """Apply the scorers that need no judge, unless that was done as the outputs arrived."""
        self._score(judged=False)

    def judge(self) -> JudgeStanding | None:
        """Check the judge, then apply the scorers that need it, unless that was done as the outputs arrived."""
        if self.plan.candidate.judge is None:
            return None
        with self.archive.store.lock(Lock.JUDGING(self.plan.name, self.run.id)):
            if not (standing := self._checker.standing()):
                with self._setback_on_error(), blamed_on_scoring(), self.spending.session() as session:
                    standing = self._checker.check_on_stored(session)
            with self._checker.forgotten_on_change():
                self._score(judged=True, judge_revision=standing.revision)
        return standing

    def scorecard(self) -> Scorecard:
        """Sum the run up, which finishes it."""
        self.plan.ecosystem.code.stop()  # what the system writes as it ends is part of what was measured
        is_new = not self.archive.is_finished(self.run.id)
        scorecard = write_scorecard(self.plan, self.archive, self.run, self.spending)
        if is_new:
            (record_worse_previews if self.run.rescores else record_if_set_back)(self.plan, self.archive, scorecard)
        return scorecard

    def decide(self, champion: Champion) -> Decision:
        """Compare with the champion and apply the gate's rules. The decision is kept for whoever started the run."""
        decision = assess(self.plan, self.archive, champion, self.run, may_score=True)
        keep_decision(self.archive, self.run.id, decision)
        return decision

    def _meet_opponent(self, champion: Champion | None = None) -> None:
        """A preference is scored against the first baseline. The run keeps to that one in all its steps."""
        if self.plan.preferences:
            opponent = self.archive.note(self.run.id, OPPONENT, str)
            for first in champion.baselines(self.archive)[:1] if champion and not opponent else ():
                self.archive.save_note(self.run.id, OPPONENT, opponent := opponent_id(first.archive, first.scorecard))
            self.plan = against_evaluation(self.plan, self.archive, opponent)

    def _setback_on_error(self) -> AbstractContextManager[None]:
        return setback_on_error(self.plan, self.archive.store, self.run.id)

    def _recording(self, calls: bool) -> AbstractContextManager[Callable[[], None]]:
        return DependencyLog(self.plan, self.archive.store).recording(self.run.id, calls=calls)

    def _smoke_failed_since(self) -> bool:
        later = setbacks_since(self.plan, self.archive.store, self.run.started)
        return any(setback.kind == "smoke" and setback.run != self.run.id for setback in later)

    def _source(self, session: Session) -> Source:
        session.replicates = None if self.run.preview else self.run.first_replicate + self.run.replicates
        return target_source(self.plan, session)

    def _collect(self, shard: int) -> None:
        """Shards share the files that scores are kept in, so they only call."""
        batch = self.archive.batch(self.run, self.plan.golden)
        if not self.run.rescores:
            with self._setback_on_error(), self.spending.session(self.run.shards) as session:
                engine = Engine(session, self._source(session))
                with self._recording(calls=True) as engine.before_storing, engine.stream() as stream:
                    stream.start(batch, shard=shard, shards=self.run.shards)
                    stream.finish()
        elif shard == 0:
            copy_trials(self.archive, self.run.rescores, batch.log)

    def _measure(self, champion: Champion) -> None:
        with self._setback_on_error(), self.spending.session() as session:
            source, checker = self._source(session), self._checker
            with self._recording(calls=True) as keep_up:
                session.judge_revision = checker.revision(session)
                try:
                    with checker.forgotten_on_change():
                        self._stream(champion, session, source, keep_up)
                except JudgeChanged:
                    if not checker.is_router(session):
                        raise
                    session.judge_revision = None
                    self._stream(champion, session, source, keep_up)

    def _stream(self, champion: Champion, session: Session, source: Source, keep_up: Callable[[], None]) -> None:
        batch = self.archive.batch(self.run, self.plan.golden)
        earlier = self.archive.batches(self.run.earlier, self.plan.golden)
        engine = Engine.of(self.plan, session, source, self.plan.scorers)
        engine.before_storing = keep_up

        def finish(stream: Stream) -> None:
            for each in earlier:
                stream.start(each, may_call=False)
            stream.finish()

        with engine.stream() as stream:
            stream.watchers.append(Tally(self.plan, self.archive, champion, session, batch.log, stream.task).add)
            self._checker.check_meanwhile(session, stream, batch.log)
            if self.run.auto:
                self._until_decided(champion, session, stream, batch.log, earlier, partial(finish, stream))
            else:
                stream.start(batch)
                finish(stream)
        if self.run.auto:
            self.archive.save_run(self.run)
        self.archive.save_note(self.run.id, "scored", list(engine.scorers))

    def _until_decided(
        self,
        champion: Champion,
        session: Session,
        stream: Stream,
        log: TrialLog,
        earlier: Sequence[Batch],
        finish: Callable[[], None],
    ) -> None:
        plan, run = self.plan, self.run
        count_tools = tool_counter_for_ceilings(plan)

        def whole(replicates: int) -> Table:
            finish()
            batches = [*earlier, log.batch(replicates=replicates)]
            return load_table(batches, stored_scores(plan, session.judge_revision), count_tools)

        def baselines() -> list[tuple[Role, Table]]:
            return [
                (each.role, baseline_table(plan, each.archive, each.scorecard, log.cases, session))
                for each in champion.baselines(self.archive)
            ]

        policy = AutoStop(plan, LiveRun(stream, log, list(plan.scorer_of), whole), baselines, champion.others_are_ready)
        stream.task.total = run.cases
        run.reached = policy.measure()
        self.archive.save_note(run.id, "rechecks", policy.rechecks)
        if policy.clear_no:
            run.preview, run.earlier = True, []
            run.stopped_early = f"the run stopped after {run.shape[0]} of {run.cases} cases, since {policy.clear_no}"

    def _score(self, judged: bool, judge_revision: str | None = None) -> None:
        scorers = [each for each in self.plan.scorers if each.judged == judged]
        scored = self.archive.note(self.run.id, "scored", list[str]) or []
        scorers = [each for each in scorers if scores_key(self.plan, each, judge_revision) not in scored]
        if not scorers or self.archive.is_finished(self.run.id):
            return
        runs = [*map(self.archive.run, self.run.earlier), self.run]
        with self._setback_on_error(), blamed_on_scoring(), self.spending.session() as session:
            session.judge_revision = judge_revision
            engine = Engine.of(self.plan, session, None, scorers)
            with self._recording(calls=False) as engine.before_storing:
                engine.run(self.archive.batch(run, self.plan.golden) for run in runs)
