"""Summarises each ecosystem in one line: its gate, champion and drift."""

from datetime import date

import msgspec

from eco_eval.errors import BadInput, EcoEvalError
from eco_eval.gate.decision import Gate
from eco_eval.messages import IN_THE_TERMINAL, Steps
from eco_eval.monitoring.records import ProductionStatus
from eco_eval.monitoring.state import production_state
from eco_eval.promotion.ledger import read_ledger
from eco_eval.reports.scorecard import RunVerdict
from eco_eval.secrets import redact
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.web.workspace import Workspace


class Summary(msgspec.Struct):
    """One ecosystem's summary. `gate` is null when it cannot be decided, and `headline` then says why."""

    id: str
    verdict: str = ""
    """The headline's first words, such as `May ship`."""
    headline: str = ""
    gate: Gate | None = None
    candidate: str | None = None
    champion: str | None = None
    champion_version: int | None = None
    monitored: bool = False
    drift: ProductionStatus | None = None
    """`ok` only when every day up to yesterday was checked, and passed."""
    drift_label: str = ""
    drift_day: date | None = None
    """The last day that was checked."""


def summaries(workspace: Workspace, steps: Steps = IN_THE_TERMINAL) -> list[Summary]:
    found = []
    for id, ecosystem in workspace.ecosystems():
        found.append(summary := Summary(id))
        try:
            if isinstance(ecosystem, BadInput):
                raise ecosystem
            _fill(summary, workspace, ecosystem, steps)
        except EcoEvalError as error:
            summary.headline = redact(error.worded(steps))
    return found


def _fill(summary: Summary, workspace: Workspace, ecosystem: Ecosystem, steps: Steps) -> None:
    """The gate is read last, so that production's state is still shown when the candidate is broken."""
    if champion := read_ledger(workspace.store, ecosystem.name).champion:
        summary.champion, summary.champion_version = champion.candidate, champion.version
    if state := production_state(ecosystem, workspace.store):
        checked = [day.day for day in state.days if day.status != "unchecked"]
        summary.monitored, summary.drift_day = True, max(checked, default=None)
        summary.drift, summary.drift_label = state.status, state.label
    plan = workspace.plan(ecosystem) if ecosystem.config.evaluation else None
    summary.candidate = plan.candidate.key if plan else None
    decision = workspace.gate(plan) if plan else workspace.assess(ecosystem)
    summary.gate, summary.verdict = decision.gate, decision.verdict
    summary.headline = RunVerdict(decision).headline(steps)
