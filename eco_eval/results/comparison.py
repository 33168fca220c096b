"""The figures of a challenger against a baseline, as they are stored and as `--json` prints them."""

import msgspec

from eco_eval.results.scorecard import Metric, Scorecard
from eco_eval.stats.better import Difference

CHAMPION = "the champion"


class Contrast(msgspec.Struct):
    """One metric's difference on a part of the evidence: a slice of the cases, the newest run, or both."""

    metric: str
    found: Difference
    label: str | None = None
    value: str | None = None
    newest_only: bool = False

    @property
    def name(self) -> str:
        name = slice_name(self.metric, self.label, self.value) if self.label else self.metric
        return f"in the newest run, {name}" if self.newest_only else name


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
    role: str = CHAMPION
    """What the baseline is, for messages."""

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


def bare_comparison(baseline: Scorecard, challenger: Scorecard) -> Comparison:
    """A comparison that names both sides, and has no figures yet."""
    same_system = challenger.measures_same_system(baseline)
    return Comparison(baseline.candidate, challenger.candidate, baseline.evaluation, same_system, challenger.cases)
