"""Chooses and orders the cases of an evaluation, for the case list and its API route."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, BeforeValidator, ConfigDict

from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.reports.dossier import Dossier
from eco_eval.spec.validation import suggest
from eco_eval.web.case_index import evaluated_index

Limit = Annotated[float | None, BeforeValidator(lambda typed: None if typed == "" else typed)]


class Shown(BaseModel):
    """Which evaluation to show."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    evaluation: str | None = None
    """An evaluation's id. By default the one that the gate goes by."""
    against: str | None = None
    """The id of an evaluation to compare it with. By default the champion's."""


class CaseFilter(Shown):
    """The query parameters that choose and order an evaluation's cases."""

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
    """The metric that `below` and `at_least` apply to. By default the one that is sorted by, or the first."""
    below: Limit = None
    at_least: Limit = None
    sort: str | None = None
    """A metric, worst case first; with a minus before it, best first. By default newly broken cases come first."""
    q: str | None = None
    """Words that the case, its outputs or the scorers' reasons must hold."""
    page: int = 1

    def groups(self, dossier: Dossier) -> dict[str, list[Case]]:
        """The matching cases in order, under `all` and under each group that `show` can name."""
        if not dossier.table:
            return {"all": []}
        findings, cases = dossier.table.findings, evaluated_index(dossier).select(self.label, None)
        if self.cause and dossier.scorecard:
            cases = [case for case in cases if dossier.scorecard.case_causes.get(case.name) == self.cause]
        if self.table:
            chosen = dossier.table.cases_in(self.table, self.row, self.column)
            cases = [case for case in cases if case.name in chosen]
        if self.below is not None or self.at_least is not None:
            scores = _scores(dossier, self.limited_metric(dossier))
            low, high = self.at_least or 0, float("inf") if self.below is None else self.below
            cases = [case for case in cases if low <= scores.get(case.name, -1) < high]
        for word in dict.fromkeys((self.q or "").casefold().split()):
            asked, said = evaluated_index(dossier).texts, dossier.table.texts
            cases = [case for case in cases if word in asked[case.name] or word in said[case.name]]
        ordered = self._ordered(dossier, list(cases))
        members = {group: set(names) for group, names in dossier.groups.items()}
        if findings.unsupported:
            members["unsupported"] = findings.unsupported
        return {"all": ordered} | {group: [c for c in ordered if c.name in names] for group, names in members.items()}

    def limited_metric(self, dossier: Dossier) -> str:
        return self.metric or (self.sort or "").removeprefix("-") or dossier.case_metrics[0]

    def _ordered(self, dossier: Dossier, cases: list[Case]) -> list[Case]:
        """Cases without a score come last either way."""
        assert dossier.scorecard
        metric = (self.sort or "").removeprefix("-") or dossier.case_metrics[0]
        scores, best_first = _scores(dossier, metric), (self.sort or "").startswith("-")
        sign = -1 if best_first != dossier.scorecard.metrics[metric].lower_is_better else 1
        cases.sort(key=lambda case: sign * scores[case.name] if case.name in scores else 2)
        if not self.sort:
            rates, changes = dossier.scorecard.miss_rate, dossier.changes
            cases.sort(key=lambda case: -2 if changes.get(case.name) == "broken" else -rates[case.name])
        return cases


def _scores(dossier: Dossier, metric: str) -> dict[str, float]:
    assert dossier.table
    if metric not in dossier.case_metrics:
        raise BadInput(f"This evaluation has no metric {metric!r}. {suggest(metric, dossier.case_metrics)}")
    return dossier.table.findings.scores.get(metric, {})


ShownInQuery = Annotated[Shown, Query()]
FilterInQuery = Annotated[CaseFilter, Query()]
