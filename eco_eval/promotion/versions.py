"""Writes promotions and rollbacks on MLflow's model versions. What a version says is added to, and never rewritten."""

from typing import Any

import msgspec

from eco_eval.gate.decision import Decision
from eco_eval.promotion.ledger import Ledger, Move
from eco_eval.promotion.review import mlflow_key, review_of, verdict_line, version_tags
from eco_eval.wording import markdown_text

LONGEST_DESCRIPTION = 5000
"""MLflow's column holds no more on Postgres."""
LONGEST_REVIEW = 3500
"""It leaves room for what happens to the version later."""
CUT_SHORT = "\n\n*Cut short. The whole text is review.md, in the run that promoted this version.*"


def register(client: Any, mlflow: Any, ledger: Ledger, move: Move, decision: Decision) -> int:
    """Log the evidence in the active MLflow run, and give the candidate its one model version."""
    scorecard, name, run_id = decision.scorecard, ledger.name, mlflow.active_run().info.run_id
    assert scorecard is not None
    tags, review = version_tags(move, scorecard, decision.comparison), review_of(move, decision, ledger.champion)
    mlflow.set_tags(tags | {"mlflow.runName": f"{scorecard.candidate} to {move.stage}"})
    mlflow.log_params({"cases": scorecard.cases, "replicates": scorecard.replicates})
    measured = scorecard.metrics | scorecard.resources
    mlflow.log_metrics({mlflow_key(key): each.median for key, each in measured.items() if each.median is not None})
    mlflow.log_dict(scorecard.evaluated.serving, "serving_config/config.json")
    mlflow.log_dict(msgspec.to_builtins(decision), "assessment.json")
    mlflow.log_text(review, "review.md")
    review = _cut(review, LONGEST_REVIEW)
    # A promotion that died after creating its version must find that version again.
    namesakes = client.search_model_versions(f"name = '{name}' and tags.config_hash = '{tags['config_hash']}'")
    if found := [each for each in namesakes if each.tags.get("system") in (None, tags["system"])]:
        version = min(int(each.version) for each in found)
        if move.stage != "prod" and version in ledger.has_held_prod:
            _add(client, name, version, after=f"On {move.at:%Y-%m-%d} it was tried again. {verdict_line(move)}")
        else:
            _add(client, name, version, before=review, tags=tags)
        return version
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name, description="Serving configs. Move the aliases with eco-eval alone.")
    source = f"runs:/{run_id}/serving_config"
    return int(client.create_model_version(name, source, run_id, tags, description=review).version)


def mark_rollback(client: Any, name: str, move: Move, withdrawn: list[int]) -> None:
    """Note the rollback on each withdrawn version, and on the restored one."""
    when = f"{move.at:%Y-%m-%d %H:%M} UTC by {markdown_text(move.by)}"
    for version in withdrawn:
        text = f"Withdrawn on {when}, in a rollback to version {move.version}."
        _add(client, name, version, before=text, tags={"verdict": "withdrawn", "withdrawn": when})
    if withdrawn and move.version:
        _add(client, name, move.version, after=f"Restored to prod on {when}.")


def _add(
    client: Any, name: str, version: int, before: str = "", after: str = "", tags: dict[str, str] | None = None
) -> None:
    known = client.get_model_version(name, str(version))
    earlier = known.description or ""
    if not (earlier.startswith(before) and earlier.endswith(after)):
        text = _cut(
            f"{before}\n\n---\n\n**Earlier:** {earlier}" if before else earlier,
            LONGEST_DESCRIPTION - len(after[:1000]) - 2,
        )
        client.update_model_version(name, str(version), f"{text}\n\n{after[:1000]}".strip())
    for key, value in (tags or {}).items():
        client.set_model_version_tag(name, str(version), key, value)
    if tags and tags["verdict"] == "prod" and "withdrawn" in known.tags:
        client.delete_model_version_tag(name, str(version), "withdrawn")


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - len(CUT_SHORT)] + CUT_SHORT
