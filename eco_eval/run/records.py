"""What a run keeps beside its trials."""

from datetime import datetime
from typing import Literal

import msgspec

from eco_eval.dependencies.record import Dependency
from eco_eval.plan.candidate import Candidate

SetbackKind = Literal["smoke", "unmeasured", "worse"]


class Run(msgspec.Struct):
    """One pass of the target over cases × replicates. It is finished once it has a scorecard."""

    id: str
    ecosystem: str
    candidate: Candidate
    started: datetime
    cases: int
    replicates: int
    preview: bool
    shards: int = 1
    earlier: list[str] = []
    """The runs of this candidate that its replicates are added to."""
    rescores: str | None = None
    """The evaluation whose outputs it copies, in place of calling the target."""
    newest_replicates: int | None = None
    """How many of the last replicates must also pass by themselves. None means the run's own replicates."""
    first_replicate: int = 0
    """It is above 0 when the run adds the replicates that an `auto` run left out."""
    commit: str | None = None
    """The git commit that was checked out, with `-dirty` after it if a tracked file was edited."""
    interpreter: str | None = None
    """The Python that ran the ecosystem's own functions."""
    auto: bool = False
    """Whether it stops as soon as the verdict is known. If so, `cases` and `replicates` are the most it may try."""
    reached: tuple[int, int] | None = None
    """The cases and replicates that an `auto` run has got to."""
    stopped_early: str | None = None
    """Why it did not try every case."""

    @property
    def shape(self) -> tuple[int, int]:
        """The cases and replicates that it tried."""
        return self.reached or (self.cases, self.replicates)


class SmokeResult(msgspec.Struct):
    """The result of the smoke gate."""

    passed: bool
    score: float
    cases: int
    failures: dict[str, str]

    @property
    def reason(self) -> str:
        first = next((f" ({name}: {why})" for name, why in self.failures.items()), "")
        return f"{len(self.failures)} of {self.cases} smoke cases failed{first}"


class Setback(msgspec.Struct):
    """A failed smoke gate, a run that ended unmeasured, or some cases that scored really worse than before."""

    kind: SetbackKind
    text: str
    run: str | None
    """The run that met it. None for a smoke gate that was run by itself."""
    rests_on: dict[str, str]
    """The parts of the candidate, besides the system, that may have caused it. It lapses when one of them changes."""
    at: datetime
    dependencies: list[Dependency] = []
    """What the system was using then. It lapses when one of these changes, too."""

    @property
    def concerns_scoring(self) -> bool:
        """Whether scoring failed, which new scores of old outputs can put right. They cannot undo bad outputs."""
        return self.kind == "unmeasured" and "metrics" in self.rests_on


class JudgeStanding(msgspec.Struct):
    """Which judge was used, and whether it passed the check that it can tell bad answers from good ones."""

    model: str
    revision: str | None
    """The model that actually replied."""
    passed: bool
    measured: bool
    reason: str


class StoredScores(msgspec.Struct):
    """Where one scorer's scores are kept, and which metrics they hold."""

    key: str
    metrics: tuple[str, ...]
