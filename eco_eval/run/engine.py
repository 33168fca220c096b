"""The one place where a system is called and its outputs are scored.

Evaluation, the smoke gate, experiments, online scoring and calibration each choose cases, a source and scorers. The
engine looks after concurrency, timeouts, resuming, the budget and the check of the build.

Its stream moves each trial on as soon as it can: call, store, score. Other threads only wait for calls and judgements.
The thread that owns the stream does all else, so nothing is locked.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import msgspec

from eco_eval.golden.case import Case
from eco_eval.judges import LOCAL_MODELS, open_judge
from eco_eval.judges.base import Judge
from eco_eval.plan.plan import Plan
from eco_eval.progress import Task, track
from eco_eval.providers.session import Session
from eco_eval.run.calling import Calling, Slot
from eco_eval.run.log import Batch, OpenPart, Part, PartScores, TrialLog
from eco_eval.run.pool import Handler, Pool
from eco_eval.run.scoring import Scores, Scoring, blamed_on_scoring, scores_key, waits
from eco_eval.run.sources import Source
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Scorer
from eco_eval.spec.models import JudgeConfig

MOST_UNFINISHED = 2000
"""Trials wait for their scores in memory, so the calls pause when the scoring is this far behind."""
Watcher = Callable[[TrialLog, Case, Trial, Scores], None]
"""Is told of each trial once it has a score on every metric, in the scorers' order. Resumed trials count too."""


class Stream:
    """A stop policy calls `start` for the trials that it wants, and `advance` or `finish` to get them.

    A call that the system failed is a result, and is never made again. An interrupted trial is, and so is a score that
    ended in an error, but only by a later stream. When the stream is left, what has not begun is dropped.
    """

    def __init__(
        self,
        pool: Pool,
        calling: Calling | None,
        scoring: Scoring,
        scorers: dict[str, Scorer],
        before_storing: Callable[[], None],
        task: Task,
    ) -> None:
        self._pool, self._calling, self._scoring, self._scorers = pool, calling, scoring, scorers
        self._before_storing, self.task = before_storing, task
        self._waiting = {key for key, scorer in scorers.items() if waits(scorer)}
        self.watchers: list[Watcher] = []
        self._started: dict[TrialLog, dict[str, int]] = {}
        """How many replicates of each case have been asked for."""
        self._asked: deque[tuple[Part, bool]] = deque()
        self._open: dict[tuple[TrialLog, int], OpenPart] = {}
        self._trials = self._unfinished = 0

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with ExitStack() as journals:
            for part in self._open.values():
                journals.callback(part.close_journal)
            if kind is None or issubclass(kind, Exception):  # Ctrl-C waits for nothing
                self._pool.stop()
                while self._pool.under_way:
                    self._collect()
                self._close_finished_parts()
            for part in self._open.values() if kind is None else ():
                self._save_scores(part)

    def start(self, batch: Batch, *, may_call: bool = True, shard: int = 0, shards: int = 1) -> None:
        """Ask for the batch's trials, or for one shard's share of them, after those asked for already."""
        started, offset = self._started.setdefault(batch.log, {}), 0
        for part in batch.parts():
            mine, offset = part.slots[(shard - offset) % shards :: shards], offset + len(part.slots)
            if new := [slot for slot in mine if slot[1] >= started.get(slot[0].name, 0)]:
                self._asked.append((Part(batch.log, part.number, new), may_call))
                self._trials += len(new)
                started.update((case.name, replicate + 1) for case, replicate in new)
        self.task.total = max(self.task.total or 0, self._trials)

    def also(self, work: Callable[[], object]) -> None:
        """Do other work meanwhile. `finish` waits for it, and an error in it stops the stream."""
        handler = Handler(read=lambda _, result, seconds: result, keep=lambda _, result: None)
        self._pool.lane(1).submit(work, self._pool.expect(handler, None))

    def advance(self) -> None:
        """Start what there is room for, wait a moment, and pass on what has arrived."""
        calling = self._calling
        while self._asked and self._unfinished < MOST_UNFINISHED and not self._pool.is_stopping:
            if calling and len(calling.waiting) >= max(calling.free_slots + calling.ahead, 1):
                break
            self._take_up(*self._asked.popleft())
            self._close_finished_parts()
        if calling and not self._pool.is_stopping:
            calling.start_calls()
        if self._pool.under_way or not self._asked:
            self._collect()
        self._close_finished_parts()
        if self._pool.error:
            raise self._pool.error

    def finish(self) -> None:
        """Wait until all that was asked for is scored and stored."""
        while self._asked or self._unfinished or self._pool.under_way:
            self.advance()
        if self._calling:
            self._calling.require_uninterrupted(self._trials)

    @property
    def has_idle_slots(self) -> bool:
        """Whether more calls could be under way, had they been asked for."""
        return bool(self._calling and not self._asked and self._calling.free_slots > len(self._calling.waiting))

    def _take_up(self, part: Part, may_call: bool) -> None:
        opened = self._open.get(key := (part.log, part.number)) or OpenPart(part, self._scorers)
        self._open[key] = opened
        opened.unfinished += len(part.slots)
        self._unfinished += len(part.slots)
        calling, missing = self._calling if may_call else None, []
        for case, replicate in part.slots:
            slot, trial = Slot(opened, case, replicate), opened.stored.pop((case.name, replicate), None)
            if calling and (trial is None or trial.interruption):
                missing.append(slot)
            elif trial:
                self._score(slot, trial)
            else:
                raise part.lacks(case.name, replicate)
        if calling and missing:
            opened.expect_trials(len(missing))
            calling.waiting.extend(missing)

    def _collect(self) -> None:
        self._pool.collect()
        if self._calling and self._calling.ahead and not self._pool.is_stopping:
            self._calling.start_calls()  # a worker makes the next instant calls while these are scored
        while self._calling and self._calling.made:
            part, made = self._calling.made.popitem()
            self._before_storing()
            part.add([trial for _, trial in made])
            for slot, trial in made:
                self._score(slot, trial)

    def _score(self, slot: Slot, trial: Trial) -> None:
        part = slot.part
        place = part.log.place(slot.case, slot.replicate)
        for key, stored in part.scores.items():
            if stored[place] and not any(score.error for score in stored[place]):
                continue
            if key not in self._waiting:
                stored[place] = self._scoring.at_once(self._scorers[key], slot.case, trial)
                part.rescored.add(key)
                continue
            slot.unscored += 1
            if not self._pool.is_stopping:
                self._scoring.start(self._scorers[key], slot.case, trial, partial(self._keep, slot, trial, place, key))
        if not slot.unscored:
            self._pass_on(slot, trial, place)

    def _keep(self, slot: Slot, trial: Trial, place: int, key: str, scores: Scores) -> None:
        slot.part.scores[key][place] = scores
        slot.part.rescored.add(key)
        slot.unscored -= 1
        if not slot.unscored:
            self._pass_on(slot, trial, place)

    def _pass_on(self, slot: Slot, trial: Trial, place: int) -> None:
        slot.part.unfinished -= 1
        self._unfinished -= 1
        self.task.done += 1
        scores: Scores = ()
        for of_scorer in slot.part.scores.values():
            scores += of_scorer[place]
        for watch in self.watchers:
            watch(slot.part.log, slot.case, trial, scores)

    def _close_finished_parts(self) -> None:
        """Parts are closed in order, so that the last one's scores show that a batch has been scored."""
        while self._open and not (part := self._open[first := next(iter(self._open))]).unfinished:
            self._save_scores(part)
            del self._open[first]

    def _save_scores(self, part: OpenPart) -> None:
        if part.rescored:
            self._before_storing()
            part.save_scores()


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

    def run(self, batches: Iterable[Batch], label: str = "") -> None:
        """Make and score every trial of these batches."""
        if self.source or self.scorers:
            with self.stream(label) as stream:
                for batch in batches:
                    stream.start(batch)
                stream.finish()

    @contextmanager
    def stream(self, label: str = "") -> Iterator[Stream]:
        """For a stop policy, which starts more trials as it sees the results."""
        label = label or ("Calling the target" if self.source else _scoring_label(self.scorers.values()))
        with Pool() as pool, track(label, 0) as task:
            calling = Calling(pool, self.session, self.source, self.before_call) if self.source else None
            scoring = self._scoring(pool, self.scorers.values())
            with Stream(pool, calling, scoring, self.scorers, self.before_storing, task) as stream:
                yield stream

    def score_recorded(self, scorer: Scorer, recorded: Sequence[tuple[Case, dict[str, Any]]]) -> PartScores:
        """Score outputs that were made elsewhere, such as in production. Nothing is stored."""
        found: PartScores = [()] * len(recorded)
        self.score_each([(scorer, case, output) for case, output in recorded], found.__setitem__)
        return found

    def score_each(
        self, recorded: Sequence[tuple[Scorer, Case, dict[str, Any]]], keep: Callable[[int, Scores], None]
    ) -> None:
        """The same for several scorers at once. `keep` gets each place and its scores, also if the work is stopped."""
        scorers = [scorer for scorer, _, _ in recorded]

        def arrive(place: int, scores: Scores) -> None:
            keep(place, scores)
            task.advance()

        with Pool() as pool, track(_scoring_label(scorers), len(recorded)) as task:
            scoring = self._scoring(pool, scorers)
            for place, (scorer, case, output) in enumerate(recorded):
                trial = Trial(case.name, 0, msgspec.Raw(msgspec.json.encode(output, enc_hook=str)))
                scoring.start(scorer, case, trial, partial(arrive, place))
            pool.finish()

    @cached_property
    def judge(self) -> Judge:
        with blamed_on_scoring():
            return open_judge(self.judge_config, self.session)

    def _scoring(self, pool: Pool, scorers: Iterable[Scorer]) -> Scoring:
        judge = self.judge if any(scorer.judged for scorer in scorers) else None
        return Scoring(pool, self.session, judge, self.judge_config.model not in LOCAL_MODELS)


def _scoring_label(scorers: Iterable[Scorer]) -> str:
    return "Judging" if any(scorer.judged for scorer in scorers) else "Scoring"
