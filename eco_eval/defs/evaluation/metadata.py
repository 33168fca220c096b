"""What the Dagster UI shows for each asset. Numbers plot across candidates; users' text goes only in plain fields."""

from collections import Counter
from typing import Any

import dagster as dg

from eco_eval.gate.decision import Decision
from eco_eval.gate.evaluation import Evaluation
from eco_eval.plan.plan import Plan
from eco_eval.reports.tables import Rows, comparison_rows, filled_columns, metric_rows
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.records import JudgeStanding, SmokeResult

Metadata = dict[str, Any]
SHOWN = 20


def table(rows: Rows) -> dg.MetadataValue[Any]:
    return (
        dg.MetadataValue.table([dg.TableRecord(dict(row)) for row in rows]) if rows else dg.MetadataValue.text("none")
    )


def figures(rows: Rows, outcome: str) -> dg.MetadataValue[Any]:
    """Dagster wraps a cell at every space and cuts a wide table off, so the outcome stands next to the metric."""
    columns = dict.fromkeys(["metric", outcome, *filled_columns(rows)])
    return table([{name: row[name].replace(" ", "\N{NO-BREAK SPACE}") for name in columns} for row in rows])


def of_golden_set(plan: Plan) -> Metadata:
    cases = plan.golden.cases
    coverage = {
        label: Counter(value for case in cases for value in case.label_values(label)) for label in plan.settings.slices
    }
    counts = {label: dict(values.most_common(SHOWN)) for label, values in coverage.items() if values}
    return {"cases": len(cases), "version": plan.golden.version, "source": plan.golden.source, "coverage": counts}


def of_smoke(smoke: SmokeResult | None) -> Metadata:
    if smoke is None:
        return {"result": "no smoke set"}
    failures = [{"case": name, "why": why} for name, why in smoke.failures.items()]
    return {"result": "passed" if smoke.passed else "failed", "score": smoke.score, "failures": table(failures[:SHOWN])}


def of_run(steps: Evaluation) -> Metadata:
    run = steps.run
    stored_at = f"{steps.archive.store.url}/{steps.archive.key(run.id, 'outputs')}"
    return {"cases": run.cases, "replicates": run.replicates, "preview": run.preview, "stored at": stored_at}


def of_scorers(plan: Plan, judged: bool) -> Metadata:
    return {"metrics": ", ".join(name for name, by in plan.scorer_of.items() if by.judged == judged) or "none"}


def of_judge(judge: JudgeStanding | None) -> Metadata:
    return {"judge": judge.revision or judge.model, "judge check": judge.reason} if judge else {}


def of_scorecard(scorecard: Scorecard) -> Metadata:
    measured = {} if scorecard.preview else scorecard.metrics | scorecard.resources
    return {
        "scores": figures(metric_rows(scorecard), "verdict"),
        **{f"median {name}": metric.median for name, metric in measured.items() if metric.median is not None},
        "flaky cases": len(scorecard.flaky),
        "target errors": scorecard.target_errors,
        "evaluation": scorecard.evaluation,
        "notes": " ".join(scorecard.notes) or "none",
    }


def of_comparison(decision: Decision) -> Metadata:
    if not (comparison := decision.comparison):
        return {"verdict": decision.headline}
    return {
        "verdict": decision.headline,
        "champion": comparison.baseline,
        "differences": figures(comparison_rows(comparison), "finding"),
        **{f"change in {name}": found.difference for name, found in comparison.metrics.items()},
        "newly broken": comparison.broken[:SHOWN],
        "removed or edited cases": (comparison.removed + comparison.edited)[:SHOWN],
    }
