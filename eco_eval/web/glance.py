"""Summarises each ecosystem in one line: its gate, champion and drift."""

from datetime import date

import msgspec

from eco_eval.errors import BadInput, EcoEvalError
from eco_eval.gate.decision import Gate
from eco_eval.monitoring.records import ProductionStatus
from eco_eval.monitoring.state import production_state
from eco_eval.promotion.ledger import read_ledger
from eco_eval.secrets import redact
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.web.workspace import Workspace


class Glance(msgspec.Struct):
    """One ecosystem's summary. `gate` is null when it cannot be decided, and `headline` then says why."""

    id: str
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


def glances(workspace: Workspace) -> list[Glance]:
    found = []
    for id, ecosystem in workspace.ecosystems():
        found.append(glance := Glance(id))
        try:
            if isinstance(ecosystem, BadInput):
                raise ecosystem
            _fill(glance, workspace, ecosystem)
        except EcoEvalError as error:
            glance.headline = redact(str(error))
    return found


def _fill(glance: Glance, workspace: Workspace, ecosystem: Ecosystem) -> None:
    """The gate is read last, so that production's state is still shown when the candidate is broken."""
    if champion := read_ledger(workspace.store, ecosystem.name).champion:
        glance.champion, glance.champion_version = champion.candidate, champion.version
    if state := production_state(ecosystem, workspace.store):
        checked = [day.day for day in state.days if day.status != "unchecked"]
        glance.monitored, glance.drift_day = True, max(checked, default=None)
        glance.drift, glance.drift_label = state.status, state.label
    plan = workspace.plan(ecosystem) if ecosystem.config.evaluation else None
    glance.candidate = plan.candidate.key if plan else None
    decision = workspace.gate(plan) if plan else workspace.assess(ecosystem)
    glance.gate, glance.headline = decision.gate, decision.headline
