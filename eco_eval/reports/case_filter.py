"""Chooses and orders the cases of an evaluation, for the terminal, the pages, the REST API and reports."""

from functools import cache, partial
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.reports.run_view import RunView
from eco_eval.results.where import Field, Test, comparison
from eco_eval.spec.validation import suggest

Limit = Annotated[float | None, BeforeValidator(lambda typed: None if typed == "" else typed)]


class Shown(BaseModel):
    """Which evaluation to show."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    evaluation: str | None = None
    """An evaluation's id. By default the one that the gate goes by."""
    against: str | None = None
    """The id of an evaluation to compare it with. By default the champion's."""


class CaseFilter(Shown):
    """`where` is the filter. The other keys are shorthands for parts of one, and a case must fit them all."""

    where: str | None = None
    """A filter, such as `accuracy < 1 and language = de`."""
    show: Literal["all", "failed", "flaky", "broken", "fixed", "unsupported"] = "all"
    label: str | None = None
    """NAME=VALUE."""
    cause: str | None = None
    """Why the case went wrong, such as `not retrieved`."""
    table: str | None = None
    """A metric that has a confusion matrix or a table of fields. `row` and `column` choose among its cells."""
    row: str = ""
    """An expected label, or a field's path."""
    column: str | None = None
    """The label that was answered; for a field, `right`, `wrong`, `missed` or `invented`. By default any."""
    metric: str | None = None
    """The metric that `below` and `at_least` apply to. By default the one that is sorted by, or the quality metric."""
    below: Limit = None
    at_least: Limit = None
    sort: str | None = None
    """A metric, worst case first; with a minus before it, best first. By default newly broken cases come first."""
    q: str | None = None
    """Words that the case, its outputs or the scorers' reasons must hold."""
    page: int = 1

    def select(self, run: RunView) -> list[Case]:
        return self.groups(run).get(self.show, [])

    def groups(self, run: RunView) -> dict[str, list[Case]]:
        """The matching cases in order, under `all` and under each group that `show` can name."""
        if not run.scorecard:
            return {"all": []}
        fields = _fields(run)
        tests: list[Test] = [comparison(_mean(run, metric), sign, limit) for metric, sign, limit in self.limits(run)]
        if self.cause:
            tests.append(comparison(fields["cause"], "=", self.cause))
        if self.table:
            in_cell = run.index.cases_in(self.table, self.row, self.column)
            tests.append(lambda case: case.name in in_cell)
        cases = run.index.asked.select(self.label, self.q, self.where, fields)
        for test in tests:
            cases = list(filter(test, cases))
        self._sort(run, cases)
        groups = {group: [case for case in cases if case.name in names] for group, names in run.groups.items()}
        return {"all": cases, **groups}

    @property
    def sorted_by(self) -> str:
        return (self.sort or "").removeprefix("-")

    def limits(self, run: RunView) -> list[tuple[str, str, str]]:
        """`at_least` and `below` as comparisons."""
        # Not the metric that leads, since a query must not change its meaning with the verdict.
        scored = [name for stored in run.card.scores for name in stored.metrics]
        quality = run.plan.ecosystem.config.promotion.quality
        metric = self.metric or self.sorted_by or (quality if quality in scored else scored[0])
        limits = {">=": self.at_least, "<": self.below}
        return [(metric, sign, str(limit)) for sign, limit in limits.items() if limit is not None]

    def _sort(self, run: RunView, cases: list[Case]) -> None:
        """Cases without a score come last either way."""
        mean = _mean(run, metric := self.sorted_by or run.case_metrics[0])
        sign = -1 if (self.sort or "").startswith("-") != run.card.metrics[metric].lower_is_better else 1
        cases.sort(key=lambda case: 2 if (score := mean(case)) is None else sign * score)
        if not self.sort:
            rates, broken = run.card.miss_rate, run.groups.get("broken", ())
            cases.sort(key=lambda case: -2 if case.name in broken else -rates[case.name])


def reported_cases(run: RunView, where: str | None) -> list[Case]:
    """Those that fit the filter, or without one those that missed. Newly broken cases come first."""
    return CaseFilter(where=where, show="all" if where else "failed").select(run)


def _fields(run: RunView) -> dict[str, Field]:
    """What an evaluation adds to the fields of its cases."""
    lines = cache(lambda: {view.case.name: view.line for view in run.cases()})

    def of_line(name: str, case: Case) -> Any:
        return getattr(lines()[case.name], name)

    def is_in(group: str, case: Case) -> bool:
        return case.name in run.groups.get(group, ())

    return {
        "text": lambda case: run.index.texts[case.name],
        "miss_rate": lambda case: run.card.miss_rate[case.name],
        "cause": lambda case: run.card.case_causes.get(case.name),
        **{group: partial(is_in, group) for group in ("failed", "flaky", "broken", "fixed", "unsupported")},
        **{name: partial(of_line, name) for name in ("latency", "cost", "error", "why", "output")},
        **{metric: _mean(run, metric) for metric in run.case_metrics},
    }


def _mean(run: RunView, metric: str) -> Field:
    if metric not in run.case_metrics:
        raise BadInput(f"This evaluation has no metric {metric!r}. {suggest(metric, run.case_metrics)}")
    means = run.index.scored.means.get(metric, {})
    return lambda case: means.get(case.name)
