"""Each ecosystem in a line: its gate, champion and drift."""

from datetime import date

import msgspec

from eco_eval.errors import BadInput, EcoEvalError
from eco_eval.gate.decision import Gate
from eco_eval.monitoring.history import History
from eco_eval.monitoring.records import Status
from eco_eval.promotion.ledger import read_ledger
from eco_eval.secrets import redact
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.web.workspace import Workspace


class Glance(msgspec.Struct):
    """`gate` is null when no answer can be given, and `headline` then says why."""

    id: str
    headline: str = ""
    gate: Gate | None = None
    candidate: str | None = None
    champion: str | None = None
    champion_version: int | None = None
    monitored: bool = False
    drift: Status | None = None
    drift_day: date | None = None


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
    """The gate goes last: what is in production is worth showing when the candidate is broken."""
    if champion := read_ledger(workspace.store, ecosystem.name).champion:
        glance.champion, glance.champion_version = champion.candidate, champion.version
    glance.monitored = ecosystem.config.monitoring is not None
    for report in History(workspace.store, ecosystem.name).drift_reports(last=1):
        glance.drift, glance.drift_day = report.status, report.day
    plan = workspace.plan(ecosystem) if ecosystem.config.evaluation else None
    glance.candidate = plan.candidate.key if plan else None
    assessment = workspace.gate(plan) if plan else workspace.assess(ecosystem)
    glance.gate, glance.headline = assessment.gate, assessment.headline
