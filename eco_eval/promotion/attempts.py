"""Counts the attempts to beat a champion. Each further one needs a clearer lead, so that retrying does not win."""

from datetime import UTC, datetime

import msgspec

from eco_eval.results.archive import Archive
from eco_eval.store import Store
from eco_eval.store.keys import Key

FIRST_LEVEL, LEAST_LEVEL, USUAL_TRIES = 0.04, 0.003, 20


def level_for(attempt: int) -> float:
    """The chance that this attempt may have of winning by luck."""
    return max(FIRST_LEVEL / attempt**3, LEAST_LEVEL * min(1, USUAL_TRIES / attempt) ** 2)


def count_as_attempts(store: Store, ecosystem: str, count: int) -> None:
    """Record attempts that were not runs, such as the variants that a sweep's winner was picked from."""
    with store.journal(Key.ATTEMPTS(ecosystem)) as append:
        append(msgspec.json.encode([datetime.now(UTC), count]) + b"\n")


def attempt_number(archive: Archive, champion: str, challenger: str) -> int:
    """How many full runs of challengers there have been between these two evaluations, the challenger's included.

    Runs are numbered, so one that was pruned still counts.
    """
    first, last = sorted((champion, challenger))
    reigning, configured = archive.scorecard(champion), archive.run(champion).candidate.system
    between = [archive.run(run_id) for run_id in archive.run_ids() if first < run_id <= last and run_id != champion]
    no_attempts = sum(
        (run.preview and not run.stopped_early)
        or run.newest_replicates is not None  # it rescores or completes an earlier run
        or not archive.is_finished(run.id)
        or (run.candidate.system == configured and archive.scorecard(run.id).measures_same_system(reigning))
        for run in between
    )
    others, until = (
        archive.store.replay(Key.ATTEMPTS(archive.ecosystem), tuple[datetime, int]),
        archive.run(last).started,
    )
    swept = sum(count for at, count in others if archive.run(first).started < at < until)
    return max(_number(last) - _number(first) - no_attempts, 1) + swept


def _number(run_id: str) -> int:
    return int(run_id.partition("-")[0])
