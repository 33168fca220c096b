"""The figures of a challenger against a baseline, as they are stored and as `--json` prints them."""

from collections.abc import Callable
from typing import Literal

import msgspec

from eco_eval.results.scorecard import Metric, Scorecard
from eco_eval.stats.better import Difference

Role = Literal[
    "the champion", "the baseline", "an earlier champion", "an earlier baseline", "its earlier run", "the other run"
]
"""What a baseline is. These are stored, and so are names that cannot be reworded."""
CHAMPION: Role = "the champion"


class Contrast(msgspec.Struct):
    """One metric's difference on a part of the evidence: a slice of the cases, the newest run, or both."""

    metric: str
    found: Difference
    label: str | None = None
    value: str | None = None
    newest_only: bool = False
    never_right: bool = False
    """The slice is a class or a field that the baseline got right, and the challenger never does."""

    @property
    def name(self) -> str:
        name = slice_name(self.metric, self.label, self.value) if self.label else self.metric
        return f"in the newest run, {name}" if self.newest_only else name

    @property
    def how_far(self) -> str:
        """How it fell. A lost class is not found by the paired test, so that test's p-value would mislead."""
        if self.never_right:
            return "and now misses every case"
        return f"by {-self.found.gain:.3f} (p = {self.found.p_value:.2g})"


def slice_name(metric: str, label: str, value: str | None) -> str:
    return f"{metric} for {label} {value}"


class Comparison(msgspec.Struct):
    """A challenger against a baseline, usually the champion."""

    baseline: str
    challenger: str
    baseline_evaluation: str
    same_system: bool
    cases: int
    added: int = 0
    removed: list[str] = []
    edited: list[str] = []
    obstacle: str | None = None
    """Why there is no comparison."""
    metrics: dict[str, Difference] = {}
    unpaired: dict[str, str] = {}
    """Metrics that could not be compared, and why."""
    broken: list[str] = []
    fixed: list[str] = []
    parts: list[Contrast] = []
    """Each slice, and the newest run by itself where earlier runs are counted too."""
    sliced_by: list[str] | None = None
    marks: dict[str, float] | None = None
    """The thresholds that decided which cases are broken or fixed."""
    tolerances: dict[str, float] | None = None
    preferences: dict[str, Metric] = {}
    """The challenger's figures on each `preference` metric, against this baseline."""
    reworded: float = 0.0
    """The share of the shared cases whose answer has other words. It is counted only under the keyless judge."""
    role: Role = CHAMPION
    vanished: list[str] = []
    """Those of the `unpaired` metrics that apply to the baseline's outputs, and to hardly any of the challenger's."""
    needs_scores: bool = False
    """Whether the obstacle is only that the baseline's outputs have not been scored with today's metrics."""

    def add(self, contrast: Contrast) -> None:
        if contrast.label or contrast.newest_only:
            self.parts.append(contrast)
        else:
            self.metrics[contrast.metric] = contrast.found

    @property
    def is_with_itself_as_champion(self) -> bool:
        return self.same_system and self.role == CHAMPION

    @property
    def contrasts(self) -> list[Contrast]:
        """Everything that is checked for regression."""
        return [*(Contrast(name, found) for name, found in self.metrics.items()), *self.parts]

    @property
    def regressions(self) -> list[str]:
        """The metrics that regressed, as a whole or in a part."""
        return list(dict.fromkeys(each.metric for each in self.contrasts if each.found.regressed))

    @property
    def regressions_to_tell(self) -> list[Contrast]:
        return self._to_tell(lambda found: found.regressed)

    @property
    def tolerated_to_tell(self) -> list[Contrast]:
        return self._to_tell(lambda found: found.tolerated)

    def _to_tell(self, fell: Callable[[Difference], bool]) -> list[Contrast]:
        """Each fall once. The slices of a metric that fell as a whole are left out."""
        told: dict[tuple[str, str | None, str | None], Contrast] = {}
        for each in sorted(self.contrasts, key=lambda each: bool(each.label)):
            if fell(each.found) and (each.metric, None, None) not in told:
                told.setdefault((each.metric, each.label, each.value), each)
        return list(told.values())


def bare_comparison(baseline: Scorecard, challenger: Scorecard) -> Comparison:
    """A comparison that names both sides, and has no figures yet."""
    same_system = challenger.measures_same_system(baseline)
    return Comparison(baseline.candidate, challenger.candidate, baseline.evaluation, same_system, challenger.cases)
