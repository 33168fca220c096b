"""Logs a promotion's evidence in an MLflow run: the model with its metrics, the golden set, and the review's files."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from eco_eval.promotion.description import LONGEST_REVIEW, cut, review_text
from eco_eval.promotion.ledger import Move
from eco_eval.promotion.review import Review
from eco_eval.results.archive import Archive
from eco_eval.results.scorecard import Scorecard
from eco_eval.secrets import redactor

NAMES_IN_A_DESCRIPTION = 10
SERVING_CONFIG = "serving_config"


class Logged(NamedTuple):
    run_id: str
    model_id: str
    description: str
    tags: dict[str, str]
    """The few that people filter versions by."""


def log_evidence(client: Any, run: Any, archive: Archive, move: Move, review: Review) -> Logged:
    """`run` is the `RunInfo` of a run that has been started for it."""
    from mlflow.entities import LoggedModelOutput, RunTag

    scorecard, files = review.decision.scorecard, f"#/experiments/{run.experiment_id}/runs/{run.run_id}/artifacts"
    description = cut(review_text(move, review, files, NAMES_IN_A_DESCRIPTION), LONGEST_REVIEW)
    tags = {
        "candidate": move.candidate,
        "evaluation": move.evaluation,
        "quality": f"{move.quality:.3f}",
        "golden_version": scorecard and scorecard.evaluated.golden,
        "commit": scorecard and scorecard.commit,
        "override": move.override and "yes",
    }
    about = {"mlflow.runName": f"{move.candidate} to {move.stage}", "mlflow.note.content": description}
    about["mlflow.source.git.commit"] = str(tags["commit"] or "")  # MLflow would show that of the process that promotes
    client.log_batch(run.run_id, tags=[RunTag(key, str(value)) for key, value in (tags | about).items() if value])
    # A logged model's name may not hold a dot.
    model = client.create_logged_model(run.experiment_id, re.sub(r"[^\w-]", "_", move.candidate), run.run_id)
    client.log_outputs(run.run_id, [LoggedModelOutput(model.model_id, 0)])
    texts = {
        f"{SERVING_CONFIG}/config.json": _as_json(review.serving),
        f"{SERVING_CONFIG}/MLmodel": _model_file(model),
        "review.md": review_text(move, review, files),
        "changes.txt": review.diff,  # MLflow shows no file whose name ends in .diff
    }
    if scorecard:
        cases = archive.cases(archive.run(scorecard.evaluation))
        texts["golden_set.jsonl"] = msgspec.json.Encoder().encode_lines(cases).decode()
        texts["assessment.json"] = _as_json(review.decision)
        _log_metrics(client, run.run_id, model.model_id, scorecard, review)
    redact = redactor()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, SERVING_CONFIG).mkdir()
        for name in filter(texts.get, texts):
            Path(folder, name).write_text(redact(texts[name]), encoding="utf-8", errors="replace")
        client.log_artifacts(run.run_id, folder)
        client.log_model_artifacts(model.model_id, str(Path(folder, SERVING_CONFIG)))
    if review.cases:
        import pandas

        client.log_table(run.run_id, pandas.DataFrame(json.loads(redact(json.dumps(review.cases)))), "cases.json")
    client.finalize_logged_model(model.model_id, "READY")
    return Logged(run.run_id, model.model_id, description, {key: str(value) for key, value in tags.items() if value})


def _log_metrics(client: Any, run_id: str, model_id: str, scorecard: Scorecard, review: Review) -> None:
    """Each is linked to the model and to the golden set."""
    from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param

    name, version = f"{scorecard.ecosystem} golden set", scorecard.evaluated.golden
    source = json.dumps({"tags": {"mlflow.source.name": "golden_set.jsonl"}})
    golden = Dataset(name, version, "code", source, profile=json.dumps({"num_rows": scorecard.cases}))
    client.log_inputs(run_id, [DatasetInput(golden, [InputTag("mlflow.data.context", "eval")])])
    figures = {key: each.median for key, each in (scorecard.metrics | scorecard.resources).items()}
    if (comparison := review.decision.comparison) and comparison.metrics:
        figures |= {f"vs_champion.{key}": found.difference for key, found in comparison.metrics.items()}
        figures |= {"cases_fixed": len(comparison.fixed), "cases_broken": len(comparison.broken)}
    at, links = int(scorecard.created.timestamp() * 1000), {"dataset_name": name, "dataset_digest": version}
    metrics = [
        Metric(_metric_key(key), value, at, 0, model_id, **links) for key, value in figures.items() if value is not None
    ]
    sizes = [Param("cases", str(scorecard.cases)), Param("replicates", str(scorecard.replicates))]
    client.log_batch(run_id, metrics, sizes)


def _model_file(model: Any) -> str:
    """The model is served elsewhere, and has no weights. Unity Catalog still asks for a signature."""
    return _as_json(
        {
            "model_id": model.model_id,
            "run_id": model.source_run_id,
            "flavors": {},
            "metadata": {"mlflow.model.isExternal": True},
            "signature": {
                side: json.dumps([{"type": "string", "name": side, "required": True}]) for side in ("inputs", "outputs")
            },
        }
    )


def _metric_key(name: str) -> str:
    """MLflow refuses names such as recall@5."""
    return re.sub(r"[^\w.-]", "_", name.replace("@", "_at_"))


def _as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
