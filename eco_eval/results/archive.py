"""Where an ecosystem's runs are kept."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from eco_eval.golden.case import Case, GoldenSet, load_version
from eco_eval.plan.plan import Plan
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.log import Batch, TrialLog, sample_of
from eco_eval.run.records import Run
from eco_eval.store import Store
from eco_eval.store.keys import Key

T = TypeVar("T")


class Archive:
    """Reads and writes the runs and scorecards of one ecosystem.

    A run's id is `<number>-<candidate hash>`. A run is finished once it has a scorecard, which has the same id.
    """

    def __init__(self, store: Store, ecosystem: str) -> None:
        self.store, self.ecosystem = store, ecosystem
        self._cases: dict[tuple[str, int], list[Case]] = {}

    def run_ids(self, candidate_hash: str = "") -> list[str]:
        """The ids of all runs, or of one candidate's, newest first."""
        return self._ids(Key.RUN, candidate_hash)

    def evaluation_ids(self, candidate_hash: str = "") -> list[str]:
        """The ids of the finished runs, newest first."""
        return self._ids(Key.SCORECARD, candidate_hash)

    def run(self, run_id: str) -> Run:
        return self.store.load(Key.RUN(self.ecosystem, run_id), Run)

    def save_run(self, run: Run) -> None:
        self.store.save(Key.RUN(self.ecosystem, run.id), run)

    def scorecard(self, evaluation: str) -> Scorecard:
        return self.store.load(self.scorecard_key(evaluation), Scorecard)

    def scorecard_key(self, evaluation: str) -> str:
        return Key.SCORECARD(self.ecosystem, evaluation)

    def is_finished(self, run_id: str) -> bool:
        return self.store.exists(self.scorecard_key(run_id))

    def full_evaluations(self, candidate_hash: str = "") -> Iterator[Run]:
        """The finished runs that are not previews, newest first."""
        return (run for run in map(self.run, self.evaluation_ids(candidate_hash)) if not run.preview)

    def runs_of(self, plan: Plan) -> Iterator[Run]:
        """The runs that are evidence about the plan's candidate as it is now, newest first."""
        log = DependencyLog(plan, self.store)
        for run_id in self.run_ids(plan.candidate.hash):
            if not log.changes_since(run_id):
                yield self.run(run_id)

    def latest_run(self, plan: Plan) -> Run | None:
        """The newest finished run that is not a preview. The gate decides on this one."""
        return next((run for run in self.runs_of(plan) if not run.preview and self.is_finished(run.id)), None)

    def latest(self, plan: Plan) -> Scorecard | None:
        """That run's scorecard."""
        run = self.latest_run(plan)
        return self.scorecard(run.id) if run else None

    def fingerprint(self, plan: Plan) -> str:
        """A hash of the files and variables that the newest run used, as they are now.

        It is empty if none has changed.
        """
        log = DependencyLog(plan, self.store)
        stale = (run_id for run_id in self.run_ids(plan.candidate.hash)[:1] if log.changes_since(run_id))
        return "".join(log.present.fingerprint(log.of(run_id)) for run_id in stale)

    def counted_runs(self, evaluation: str) -> list[str]:
        """The runs whose replicates an evaluation adds up, oldest first."""
        return self.scorecard(evaluation).runs

    def cases(self, run: Run, at_hand: GoldenSet | None = None) -> list[Case]:
        """The run's cases as they were then, in name order. If `at_hand` is that version, they need not be read."""
        if (key := (run.candidate.golden, run.cases)) not in self._cases:
            if not at_hand or at_hand.version != run.candidate.golden:
                at_hand = load_version(self.store, self.ecosystem, run.candidate.golden)
            self._cases[key] = sample_of(at_hand.cases, run.cases)
        return self._cases[key]

    def batch(self, run: Run, at_hand: GoldenSet | None = None) -> Batch:
        """All the trials of a run."""
        prefix = Key.RESULTS(self.ecosystem, run.id)
        log = TrialLog(self.store, prefix, run.candidate.serving, self.cases(run, at_hand), run.replicates)
        log.first_replicate = run.first_replicate
        return log.sample(*run.shape)

    def batches(self, run_ids: Iterable[str], at_hand: GoldenSet | None = None) -> list[Batch]:
        """All the trials of each of these runs."""
        return [self.batch(self.run(run_id), at_hand) for run_id in run_ids]

    def save_note(self, run_id: str, name: str, record: object) -> None:
        """Keep a small record that belongs to a run, such as its smoke result."""
        self.store.save(self.key(run_id, f"{name}.json"), record)

    def note(self, run_id: str, name: str, kind: type[T]) -> T | None:
        return self.store.find(self.key(run_id, f"{name}.json"), kind)

    def key(self, run_id: str, name: str) -> str:
        return f"{Key.RESULTS(self.ecosystem, run_id)}/{name}"

    def delete(self, run_id: str) -> None:
        """The scorecard goes first, so that an interrupted deletion leaves none without its evidence."""
        self.store.delete(self.scorecard_key(run_id))
        self.store.delete(Key.RESULTS(self.ecosystem, run_id))
        self.store.delete(Key.RUN(self.ecosystem, run_id))

    def _ids(self, kind: Key, candidate_hash: str) -> list[str]:
        names = (key.rpartition("/")[2].removesuffix(".json") for key in self.store.keys(kind.folder(self.ecosystem)))
        return sorted((name for name in names if name.endswith(candidate_hash)), reverse=True)
