"""The figures of a challenger against a baseline, as they are stored and as `--json` prints them."""

import msgspec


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
    """With 95% confidence the challenger is no more than this much worse."""
    detectable: float
    improved: bool
    regressed: bool = False
    """Only a gated metric regresses, after the correction across them."""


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

    @property
    def regressions(self) -> list[str]:
        return [name for name, difference in self.metrics.items() if difference.regressed]
