"""Where an ecosystem's runs, outputs, scores and scorecards are kept."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from eco_eval.errors import StoreError
from eco_eval.golden.case import Case, GoldenSet, load_version
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.records import Run
from eco_eval.run.trial import Trial
from eco_eval.scorers.base import Score
from eco_eval.store import Store
from eco_eval.store.base import Append
from eco_eval.store.digest import digest

PART_SIZE = 250
"""Cases in each file: a run of any size is handled a part at a time, and one case opens quickly."""
PartScores = list[tuple[Score, ...]]
"""One scorer's scores for each output of a part, by case and then by replicate."""
T = TypeVar("T")


def parts_of(cases: Sequence[Case]) -> Iterator[tuple[int, Sequence[Case]]]:
    for start in range(0, len(cases), PART_SIZE):
        yield start // PART_SIZE, cases[start : start + PART_SIZE]


def choose_cases(golden: GoldenSet, count: int) -> list[Case]:
    """In name order. A preview takes an even, repeatable sample, since files are often sorted by kind."""
    cases = golden.cases
    if count < len(cases):
        cases = sorted(cases, key=lambda case: digest(case.name))[:count]
    return sorted(cases, key=lambda case: case.name)


class Archive:
    """A run's id is `<number>-<candidate hash>`; its scorecard, the evaluation, has the same id."""

    def __init__(self, store: Store, ecosystem: str) -> None:
        self.store, self.ecosystem = store, ecosystem

    def run_ids(self, candidate_hash: str = "") -> list[str]:
        """Newest first."""
        return self._ids("runs", candidate_hash)

    def evaluation_ids(self, candidate_hash: str = "") -> list[str]:
        """Newest first."""
        return self._ids("scorecards", candidate_hash)

    def run(self, run_id: str) -> Run:
        return self.store.load(f"{self.ecosystem}/runs/{run_id}.json", Run)

    def save_run(self, run: Run) -> None:
        self.store.save(f"{self.ecosystem}/runs/{run.id}.json", run)

    def scorecard_key(self, evaluation: str) -> str:
        return f"{self.ecosystem}/scorecards/{evaluation}.json"

    def scorecard(self, evaluation: str) -> Scorecard:
        return self.store.load(self.scorecard_key(evaluation), Scorecard)

    def is_finished(self, run_id: str) -> bool:
        return self.store.exists(self.scorecard_key(run_id))

    def full_evaluations(self, candidate_hash: str = "") -> Iterator[Run]:
        """The finished runs that are not previews, newest first."""
        return (run for run in map(self.run, self.evaluation_ids(candidate_hash)) if not run.preview)

    def latest(self, candidate_hash: str) -> Scorecard | None:
        """The evaluation that counts for this candidate."""
        run = next(self.full_evaluations(candidate_hash), None)
        return self.scorecard(run.id) if run else None

    def cases(self, run: Run, at_hand: GoldenSet | None = None) -> list[Case]:
        """The run's cases as they were then, in the order of its parts."""
        if not at_hand or at_hand.version != run.candidate.golden:
            at_hand = load_version(self.store, self.ecosystem, run.candidate.golden)
        return choose_cases(at_hand, run.cases)

    def last_part(self, run: Run) -> int:
        return (run.cases - 1) // PART_SIZE

    def output_journal(self, run_id: str, part: int) -> AbstractContextManager[Append]:
        return self.store.journal(self.key(run_id, f"outputs/{part:05d}"))

    def outputs_so_far(self, run_id: str, part: int) -> dict[tuple[str, int], Trial]:
        """One for each case and replicate: the first that succeeded, or else the last error."""
        found: dict[tuple[str, int], Trial] = {}
        for output in self.store.replay(self.key(run_id, f"outputs/{part:05d}"), Trial):
            known = found.get(slot := (output.case, output.replicate))
            if known is None or known.error is not None:
                found[slot] = output
        return found

    def outputs(self, run: Run, part: int, cases: Sequence[Case]) -> list[Trial]:
        """Every output of a part, by case and then by replicate."""
        found = self.outputs_so_far(run.id, part)
        try:
            return [found[case.name, replicate] for case in cases for replicate in range(run.replicates)]
        except KeyError as missing:
            raise StoreError(
                f"{self.store.url}/{self.key(run.id, 'outputs')} has no output for {missing}: "
                "the run is unfinished, or its files were damaged."
            ) from None

    def scores_key(self, run_id: str, scoring: str, part: int) -> str:
        return self.key(run_id, f"scores/{scoring}/{part:05d}.json")

    def scores(self, run_id: str, scoring: str, part: int) -> PartScores:
        return self.store.load(self.scores_key(run_id, scoring, part), PartScores)

    def save_note(self, run_id: str, name: str, record: object) -> None:
        """A small record that belongs to a run, such as its smoke result."""
        self.store.save(self.key(run_id, f"{name}.json"), record)

    def note(self, run_id: str, name: str, kind: type[T]) -> T | None:
        return self.store.find(self.key(run_id, f"{name}.json"), kind)

    def refreshes(self, promoted_on: str) -> dict[str, str]:
        """For each version of the golden set, the evaluation that has since taken the place of a promoted one."""
        return self.note(promoted_on, "refreshes", dict[str, str]) or {}

    def refresh(self, promoted_on: str, scorecard: Scorecard) -> None:
        with self.store.lock(f"{self.ecosystem}/refreshes"):
            latest = {scorecard.evaluated.golden: scorecard.evaluation}
            self.save_note(promoted_on, "refreshes", self.refreshes(promoted_on) | latest)

    def key(self, run_id: str, name: str) -> str:
        return f"{self.ecosystem}/results/{run_id}/{name}"

    def delete(self, run_id: str) -> None:
        """The scorecard goes first, so that an interrupted deletion leaves none without its evidence."""
        self.store.delete(self.scorecard_key(run_id))
        self.store.delete(f"{self.ecosystem}/results/{run_id}")
        self.store.delete(f"{self.ecosystem}/runs/{run_id}.json")

    def _ids(self, folder: str, candidate_hash: str) -> list[str]:
        names = (key.rpartition("/")[2].removesuffix(".json") for key in self.store.keys(f"{self.ecosystem}/{folder}"))
        return sorted((name for name in names if name.endswith(candidate_hash)), reverse=True)
