"""The figures of a challenger against a baseline, as they are stored and as `--json` prints them."""

from math import sqrt

import msgspec

from eco_eval.results.scorecard import Metric, Scorecard
from eco_eval.stats import ALPHA
from eco_eval.stats.better import deviations, is_really_ahead

CHAMPION = "the champion"


class Difference(msgspec.Struct):
    """One metric, challenger minus baseline, on the cases that both scored."""

    cases: int
    baseline: float
    challenger: float
    difference: float
    band: float
    interval: tuple[float, float] | None
    p_value: float
    """Two-sided."""
    p_better: float
    p_worse: float
    worst_case: float
    """With 95% confidence, the challenger is no more than this much worse."""
    detectable: float
    improved: bool
    regressed: bool = False
    """Only a gated metric regresses, after the correction across them."""
    lower_is_better: bool = False
    noise: float | None = None
    """The standard deviation of the difference from rerunning alone. None when neither side has replicates."""
    gains: float = 0.0
    losses: float = 0.0
    """How much the cases that got better, and those that got worse, moved, on the scale of `noise`."""
    tolerance: float = 0.0
    """A difference no larger than this is neither a regression nor a win."""
    tolerated: bool = False
    """It would have regressed, but for the tolerance."""

    @property
    def gain(self) -> float:
        """The difference, with better as positive."""
        return -self.difference if self.lower_is_better else self.difference

    def worst_case_at(self, level: float) -> float:
        """`worst_case` with more confidence. Its allowance for kinds of case that were not drawn stays as it is."""
        error = (self.interval[1] - self.interval[0]) / 2 / deviations(0.025) if self.interval else 0.0
        further = (deviations(level) ** 2 - deviations(ALPHA) ** 2) * error**2
        return sqrt((self.worst_case + self.gain) ** 2 + further) - self.gain

    def is_gain(self, level: float) -> bool:
        band = max(self.band, self.tolerance)
        return is_really_ahead(self.gain, band, self.p_better, level, noise=self.noise, contrary=self.losses)

    def is_loss(self, level: float, max_band: float, usual_level: float = ALPHA) -> bool:
        """Whether the challenger is really worse. Noise excuses a drop of at most `max_band`, however wide the band."""
        band, noise = max(min(self.band, max_band), self.tolerance), self.noise
        return is_really_ahead(
            -self.gain, band, self.p_worse, level, noise=noise, contrary=self.gains, usual_level=usual_level
        )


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
