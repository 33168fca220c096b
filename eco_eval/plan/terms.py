"""Lists the thresholds, metrics and rules that a candidate is judged on, and which changed since the last promotion."""

from typing import Any

from eco_eval.files.lookup import as_text
from eco_eval.plan.plan import Plan

RULES = {"gate", "replicates", "max_band", "max_error_rate", "max_age", "slices", "cluster_by", "run_mode"}


def terms_of(plan: Plan) -> dict[str, str]:
    """Every threshold, metric and rule, by its name in the config."""
    settings, terms = plan.settings, dict[str, Any]()
    terms |= {f"threshold of {name}": least for name, least in settings.thresholds.items()}
    terms |= {f"tolerance of {name}": most for name, most in settings.tolerance.items()}
    for name, labels in settings.slice_thresholds.items():
        terms |= {f"threshold of {name} for each {label}": least for label, least in labels.items()}
    for name, by_k in settings.pass_k_thresholds.items():
        terms |= {f"threshold of {name} passing {k} times running": least for k, least in by_k.items()}
    for scorer in plan.scorers:
        options = scorer.model_dump(mode="json", exclude={"id"}, exclude_defaults=True, by_alias=True)
        terms[f"metric {scorer.id}"] = {"scorer": type(scorer).__name__} | options
    terms |= settings.model_dump(mode="json", include=RULES) | {"judge": plan.candidate.judge}
    terms["simulator"] = plan.simulator.identity() if plan.simulator else None
    terms["ignore"] = plan.ecosystem.config.ignore or None
    terms["judge.min_agreement"] = plan.ecosystem.judge.min_agreement
    terms |= {f"promotion.{key}": value for key, value in plan.ecosystem.config.promotion.model_dump().items()}
    return {name: as_text(value) for name, value in terms.items() if value is not None}


def changed_terms(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """A sentence for each term that differs."""
    changes = []
    for name in before | now:
        if name not in now:
            changes.append(f"{name} was removed (it was {before[name]})")
        elif name not in before:
            changes.append(f"{name} was added: {now[name]}")
        elif before[name] != now[name]:
            changes.append(f"{name} changed from {before[name]} to {now[name]}")
    return changes
