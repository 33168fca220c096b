"""Gets a run's outputs into the store, each as it arrives."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import msgspec

from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.progress import Task, track
from eco_eval.results.archive import Archive, parts_of
from eco_eval.run.calls import Job, call_target
from eco_eval.run.records import Run
from eco_eval.run.spending import Spending
from eco_eval.run.trial import Trial
from eco_eval.store.base import Append

_lines = msgspec.json.Encoder().encode_lines


def collect_outputs(plan: Plan, archive: Archive, run: Run, spending: Spending, shard: int) -> None:
    """Call the target for what this shard still lacks. Errors of an interrupted attempt are tried again."""
    with archive.store.lock(f"{plan.name}/outputs/{run.id}-{shard}"):
        # Scores rest on the outputs of a finished shard, so those never change.
        if archive.note(run.id, f"collected/{shard}", bool):
            return
        cases = archive.cases(run, plan.golden)
        if not run.rescores:
            total = len(range(shard, run.cases * run.replicates, run.shards))
            with spending.session(run.shards) as session, track("Calling the target", total) as task:
                journals = _Journals(archive, run, task, session.closing)
                jobs = journals.missing(cases, shard)
                call_target(plan.target, session, plan.ecosystem.serving, plan.settings.run_mode, jobs, journals.add)
        elif shard == 0:
            _copy_outputs(archive, run, run.rescores, cases)
        archive.save_note(run.id, f"collected/{shard}", True)


@dataclass
class _OpenPart:
    append: Append
    closing: ExitStack
    awaited: int


class _Journals:
    """Keeps a part's journal open from its first call to its last output."""

    def __init__(self, archive: Archive, run: Run, task: Task, closing: ExitStack) -> None:
        self._archive, self._run, self._task, self._closing = archive, run, task, closing
        self._part_of: dict[str, _OpenPart] = {}
        self._turn = threading.Lock()

    def missing(self, cases: Sequence[Case], shard: int) -> Iterator[Job]:
        run, offset = self._run, 0
        for part, members in parts_of(cases):
            jobs = [(case, replicate) for case in members for replicate in range(run.replicates)]
            mine, offset = jobs[(shard - offset) % run.shards :: run.shards], offset + len(jobs)
            stored = self._archive.outputs_so_far(run.id, part)
            done = {slot for slot, output in stored.items() if output.error is None}
            missing = [job for job in mine if (job[0].name, job[1]) not in done]
            self._task.advance(len(mine) - len(missing))
            if missing:
                closing = self._closing.enter_context(ExitStack())
                append = closing.enter_context(self._archive.output_journal(run.id, part))
                self._part_of |= dict.fromkeys(
                    (case.name for case in members), _OpenPart(append, closing, len(missing))
                )
                yield from missing

    def add(self, output: Trial) -> None:
        part = self._part_of[output.case]
        part.append(_lines((output,)))
        with self._turn:
            self._task.advance()
            part.awaited -= 1
            last = not part.awaited
        if last:
            part.closing.close()


def _copy_outputs(archive: Archive, run: Run, evaluation: str, cases: Sequence[Case]) -> None:
    part_of = {case.name: part for part, members in parts_of(cases) for case in members}
    first_replicate = 0
    for source in map(archive.run, archive.scorecard(evaluation).runs):
        for source_part, members in parts_of(archive.cases(source)):
            by_part: dict[int, list[Trial]] = {}
            for output in archive.outputs(source, source_part, members):
                if output.case in part_of:
                    output.replicate += first_replicate
                    by_part.setdefault(part_of[output.case], []).append(output)
            for part, outputs in by_part.items():
                with archive.output_journal(run.id, part) as append:
                    append(_lines(outputs))
        first_replicate += source.replicates
