"""The answer to "may this ship?"."""

from typing import Literal

import msgspec

from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard

FindingKind = Literal[
    "unmeasured", "no_evaluation", "smoke", "judge", "threshold", "regression", "no_comparison", "withdrawn"
]


class Finding(msgspec.Struct):
    """One reason not to ship."""

    kind: FindingKind
    text: str


class Gate(msgspec.Struct):
    mode: str
    decision: Literal["pass", "warn", "block", "unmeasured"]
    allow_deploy: bool
    reasons: list[str]
    findings: list[Finding]

    @property
    def exit_code(self) -> int:
        return 0 if self.allow_deploy else 3 if self.decision == "unmeasured" else 1


class Decision(msgspec.Struct):
    """The answer to "may this ship?", with its evidence."""

    scorecard: Scorecard | None
    gate: Gate
    comparison: Comparison | None = None
    headline: str = ""
    """The verdict and its reason, in one sentence."""
