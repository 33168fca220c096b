"""Gathers what is known about a candidate, for the rules to read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from eco_eval.dependencies.present import Change
from eco_eval.dependencies.record import Dependencies
from eco_eval.errors import NotStored, StoreError
from eco_eval.plan.candidate import Candidate
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import CHAMPION, Comparison, Role
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.records import Setback, SmokeResult
from eco_eval.stats.better import Difference
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key

Peaks = dict[str, str]
"""For each metric or slice that has fallen within its tolerance, the evaluation that it fell from."""


class Commit(msgspec.Struct):
    """What the store knows of a git baseline, besides its run."""

    evaluation: str | None = None
    """It is set once the run is known to be sound."""
    systems: list[str] = []
    """The known systems that have the commit's files."""
    cases: int = 0
    """The size of its own golden set. It is also run on the cases that were added since."""
    changed_files: list[str] = []
    """Those that are no longer as they were in the commit."""
    changed_locks: list[str] = []
    """The lists of packages that have changed since, if it ran with today's packages."""
    repinned: list[str] = []
    """The installed packages whose lines in those lists have changed."""


class Baseline(NamedTuple):
    """An evaluation that a candidate may not be worse than."""

    role: Role
    archive: Archive
    scorecard: Scorecard
    peaks: Peaks | None = {}
    """None for a commit that this store has never gated, and that may have fallen from anywhere."""
    commit: Commit | None = None


class Withdrawn(NamedTuple):
    """A release that was rolled back."""

    version: int
    system: str
    serving: dict[str, Any]
    is_identifiable: bool = True
    """False if its `system` was hashed in a way that matches none today."""
    restored: dict[str, Any] | None = None
    """The serving config that the rollback put in its place."""


@dataclass(frozen=True)
class Champion:
    """The version that is in production, and the other baselines and rollbacks that a candidate is checked against."""

    promoted_on: str | None = None
    """The evaluation that the champion was promoted on. None when there is no champion."""
    serving: dict[str, Any] = field(default_factory=dict)
    terms: dict[str, str] = field(default_factory=dict)
    """The thresholds, metrics and rules at its promotion."""
    withdrawn: Sequence[Withdrawn] = ()
    others: Callable[[], Sequence[Baseline]] = tuple
    """Gives the baselines that were asked for besides the champion. It waits for one that is still being called."""
    others_are_ready: Callable[[], bool] = lambda: True
    peaks: Peaks = field(default_factory=dict)

    def evidence(self, archive: Archive) -> Scorecard | None:
        """The evaluation that the champion was promoted on. No later run takes its place."""
        try:
            return archive.scorecard(self.promoted_on) if self.promoted_on else None
        except NotStored as error:
            raise StoreError(f"The champion's evidence is gone: {error}. Restore it from a backup.") from error

    def baselines(self, archive: Archive) -> list[Baseline]:
        found = self.evidence(archive)
        return [Baseline(CHAMPION, archive, found, self.peaks), *self.others()] if found else [*self.others()]

    def forbids(self, candidate: Candidate, release: Withdrawn) -> bool:
        """Whether the candidate is the release that was rolled back.

        Usually that means the same serving config, whatever its build. If the champion has that config too, it means
        the same code.
        """
        trusted = [self.serving] if release.restored is None else [self.serving, release.restored]
        for view in (_without_build, digest):
            if view(release.serving) not in map(view, trusted):
                return view(candidate.serving) == view(release.serving)
        return candidate.system == release.system if release.is_identifiable else candidate.serving == release.serving


def _without_build(serving: dict[str, Any]) -> str:
    return digest({key: value for key, value in serving.items() if key != "build"})


@dataclass
class Evidence:
    """All that a rule may look at."""

    plan: Plan
    archive: Archive
    champion: Champion
    scorecard: Scorecard | None
    """With today's verdicts. None when no run of the candidate has finished."""
    smoke: SmokeResult | None
    setbacks: list[Setback]
    """What has gone wrong since the scorecard's calls were made, newest first."""
    comparisons: list[Comparison] = field(default_factory=list)
    """With each baseline, the champion first."""
    baselines: list[Baseline] = field(default_factory=list)
    """Those that it was compared with."""
    peaks: list[Comparison] = field(default_factory=list)
    """With the earlier evaluations that the baselines had fallen from."""
    changes_since: list[Change] = field(default_factory=list)
    """What the scorecard's run depended on that has changed already, perhaps while it was running."""
    rechecks: Mapping[str, Difference] = field(default_factory=dict)
    """What an `auto` run found when it repeated only the cases that could change the verdict."""


def setbacks_since(plan: Plan, store: Store, moment: datetime | None) -> list[Setback]:
    """The setbacks that still apply to the plan's candidate, newest first."""
    keys = store.keys(Key.SETBACK.folder(plan.name, plan.candidate.system))
    earliest = Key.SETBACK(plan.name, plan.candidate.system, moment) if moment else ""
    found = (store.load(key, Setback) for key in reversed(keys) if key >= earliest)
    log = DependencyLog(plan, store)
    return [
        setback
        for setback in found
        if setback.rests_on.items() <= plan.candidate.parts.items()
        and not log.present.changes(Dependencies(setback.dependencies))
    ]
