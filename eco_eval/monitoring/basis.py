"""Names what a day is compared with, so that a check made under other settings does not count."""

from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key

_OPTIONAL_IN_REFERENCE_ID = ("messages", "release", "latency", "cost", "error")
"""These count only when they are mapped, so that references which were pinned without them are still found."""


def reference_id(settings: MonitoringConfig) -> str:
    """Identifies the reference. It changes with the dates, and with the way the files are read."""
    identity = settings.model_dump(mode="json", include={"reference", "fields", "timezone", "sample", "mask"})
    for name in _OPTIONAL_IN_REFERENCE_ID:
        if identity["fields"][name] == name:
            del identity["fields"][name]
    return digest(identity)


def reference_prefix(ecosystem: str, settings: MonitoringConfig) -> str:
    return Key.DRIFT_REFERENCE(ecosystem, reference_id(settings))


def online_settings(ecosystem: Ecosystem) -> EvaluationConfig | None:
    """The evaluation's settings, if online evaluation is on."""
    evaluation = ecosystem.config.evaluation
    return evaluation if evaluation and evaluation.online and evaluation.online.enabled else None


def rules_id(evaluation: EvaluationConfig) -> str:
    return digest(evaluation.model_dump(mode="json", include={"online", "thresholds", "metrics"}))
