"""The one place where a system is called and its outputs are scored.

Evaluation, the smoke gate, experiments, online scoring and calibration each choose cases, a source, scorers and a
stop policy. The engine looks after concurrency, timeouts, resuming, the budget and the check of the build.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from eco_eval.golden.case import Case
from eco_eval.judges import LOCAL_MODELS, open_judge
from eco_eval.judges.base import Judge
from eco_eval.masking import SecretMasker
from eco_eval.plan.plan import Plan
from eco_eval.progress import Task, track
from eco_eval.providers.session import Session, Usage
from eco_eval.run.freezes import FreezeGuard
from eco_eval.run.limits import require_uninterrupted
from eco_eval.run.log import Batch, OpenJournal, PartScores, TrialLog
from eco_eval.run.pool import Pool
from eco_eval.run.scoring import Scoring, scores_key
from eco_eval.run.sources import Source
from eco_eval.run.trial import Trial, trial_of
from eco_eval.scorers.base import Scorer
from eco_eval.secrets import redact, redactor
from eco_eval.spec.models import JudgeConfig
from eco_eval.store import home
from eco_eval.store.digest import digest
from eco_eval.store.memory import MemoryStore
from eco_eval.targets.base import Context
from eco_eval.user_code import contained

StopPolicy = Iterable[Batch]
"""Gives the next batch that is still needed, and ends when none is. It is asked after each batch has been scored, so
a generator can look at the results so far. A list is the policy that never stops early."""
_Job = tuple[Case, int, OpenJournal]


@dataclass
class Engine:
    """Calls a source and scores its outputs. It skips what is already stored, so running a batch again resumes it."""

    session: Session
    source: Source | None = None
    """None when the trials exist already, and only need scores."""
    scorers: dict[str, Scorer] = field(default_factory=dict)
    """Each scorer, by the key that its scores are stored under."""
    judge_config: JudgeConfig = field(default_factory=JudgeConfig)
    before_call: Callable[[], None] = lambda: None
    """Called before each call. It may raise an error, to stop at a limit of the caller's own."""
    before_storing: Callable[[], None] = lambda: None
    """Called before a trial or a score is stored, so that what it depended on can be stored first."""

    @classmethod
    def of(cls, plan: Plan, session: Session, source: Source | None, scorers: Iterable[Scorer]) -> "Engine":
        keyed = {scores_key(plan, scorer, session.judge_revision): scorer for scorer in scorers}
        return cls(session, source, keyed, plan.ecosystem.judge)

    def run(self, batches: StopPolicy, label: str = "Calling the target") -> None:
        for batch in batches:
            self.call(batch, label)
            self.score(batch)

    def call(self, batch: Batch, label: str = "Calling the target", shard: int = 0, shards: int = 1) -> None:
        """Make the trials that the batch lacks, or one shard's share of them. Each is stored as it arrives."""
        if (source := self.source) is None:
            return
        log, meter, strike_out = batch.log, self.session.meter, redactor()
        serving, build = msgspec.json.encode(log.serving), log.serving.get("build")
        interrupted: list[Trial] = []
        masker = SecretMasker()

        def attempt(job: _Job) -> Any:
            return source.call(job[0], Context(serving, job[0].name, log.first_replicate + job[1], source.run_mode))

        async def attempt_async(job: _Job) -> Any:
            return await attempt(job)

        def keep(job: _Job, result: Any, seconds: float) -> None:
            trial = trial_of(job[0], job[1], result, seconds, strike_out)
            if build is not None and not trial.interruption:
                _check_build(trial, str(build), source.run_mode)
            if trial.error is not None:
                trial.error = redact(trial.error)  # the call itself may have loaded a secret
            if trial.cost:
                meter.record("target", Usage(cost=trial.cost))
            if trial.interruption:
                interrupted.append(trial)
            if not trial.is_final:
                log.failed.add((trial.case, trial.replicate))
            trial.mask(masker, job[0])
            self.before_storing()
            job[2].add(trial)
            task.advance()

        call = attempt_async if source.is_async else attempt
        guard = FreezeGuard[_Job](lambda job: f"the target on case {job[0].name}", _freezes_of(log))
        pool = Pool(call, keep, self.session.concurrency, self.session.timeout, not source.keeps_time, guard)
        total = len(range(shard, len(batch), shards))
        with track(label, total) as task, ExitStack() as journals, contained(self.session.folder):
            pool.run(self._missing(batch, shard, shards, task, journals))
        require_uninterrupted(interrupted, total, source.max_error_rate)

    def score(self, batch: Batch) -> None:
        """Give every trial of the batch the scores that it lacks. Scores that ended in an error are tried again."""
        if not self.scorers:
            return
        with track("Judging" if self._judge else "Scoring", len(self.scorers) * len(batch)) as task:
            for part in batch.parts():
                pairs = [(case, trial) for (case, _), trial in zip(part.slots, part.trials(), strict=True)]
                for key, scorer in self.scorers.items():
                    earlier = part.scores(key) if batch.log.store.exists(part.scores_key(key)) else None
                    scores = self._scoring(scorer, task, _freezes_of(batch.log)).of(pairs, earlier)
                    if scores != earlier:
                        self.before_storing()
                        part.save_scores(key, scores)

    def score_recorded(self, scorer: Scorer, recorded: Sequence[tuple[Case, dict[str, Any]]]) -> PartScores:
        """Score outputs that were made elsewhere, such as in production. Nothing is stored."""
        encoded = (msgspec.Raw(msgspec.json.encode(output, enc_hook=str)) for _, output in recorded)
        pairs = [(case, Trial(case.name, 0, output)) for (case, _), output in zip(recorded, encoded, strict=True)]
        with track("Judging" if scorer.judged else "Scoring", len(pairs)) as task:
            return self._scoring(scorer, task, None).of(pairs)

    @cached_property
    def judge(self) -> Judge:
        return open_judge(self.judge_config, self.session)

    @property
    def _judge(self) -> Judge | None:
        return self.judge if any(scorer.judged for scorer in self.scorers.values()) else None

    def _scoring(self, scorer: Scorer, task: Task, freezes: Path | None) -> Scoring:
        stays_here = not scorer.judged or self.judge_config.model in LOCAL_MODELS
        return Scoring(scorer, self.session, self.judge if scorer.judged else None, task, stays_here, freezes)

    def _missing(self, batch: Batch, shard: int, shards: int, task: Task, journals: ExitStack) -> Iterator[_Job]:
        log, offset = batch.log, 0
        for part in batch.parts():
            mine, offset = part.slots[(shard - offset) % shards :: shards], offset + len(part.slots)
            done = {slot for slot, trial in log.trials_so_far(part.number).items() if trial.is_final}
            missing = [job for job in mine if (slot := (job[0].name, job[1])) not in done and slot not in log.failed]
            task.advance(len(mine) - len(missing))
            if missing:
                journal = OpenJournal(part, len(missing), journals)
                for case, replicate in missing:
                    self.session.meter.check_budget()
                    self.before_call()
                    yield case, replicate, journal


def _freezes_of(log: TrialLog) -> Path | None:
    """Where the calls that froze are listed, for a log that can be resumed."""
    return None if isinstance(log.store, MemoryStore) else home() / "frozen" / digest([log.store.url, log.prefix])


def _check_build(trial: Trial, build: str, run_mode: str) -> None:
    """Fail an output from another build than `serving.build`. Offline, a system need not report its build."""
    if trial.error is None and trial.build != build and (trial.build is not None or run_mode != "offline"):
        trial.wrong_build = True
        trial.error = f"serving.build is {build}, and the output reports {trial.build or 'no build'}"
