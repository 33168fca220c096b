"""Measures how well a judge agrees with people's labels."""

from pathlib import Path

from eco_eval.calibration.accuracy import Calibration, judge_examples, read_examples, summarise
from eco_eval.errors import BadInput
from eco_eval.judges import LOCAL_MODELS
from eco_eval.providers.session import Meter, Session
from eco_eval.run.engine import Engine
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.spec.models import JudgeConfig, judge_override
from eco_eval.store.project import Project


def calibrate(
    labelled: str | Path,
    judge: str | None = None,
    *,
    ecosystem: str | Path | None = None,
    provider: str | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    min_agreement: float | None = None,
    metric: str | None = None,
) -> Calibration:
    """Measure a judge on labelled answers.

    The judge is the first that is set of `judge`, JUDGE_MODEL and the `ecosystem`'s judge. Otherwise it is `local`.
    """
    config, session, project = JudgeConfig(), Session(Path.cwd()), Project.here()
    if ecosystem:
        loaded = load_ecosystem(ecosystem)
        config, session, project = loaded.judge, _session(loaded.folder, loaded.config.evaluation), loaded.project
    model = judge or judge_override()
    config = config.with_options(
        model=model, provider=provider, base_url=base_url, api_key_env=api_key_env, min_agreement=min_agreement
    )
    if config.model in LOCAL_MODELS and (provider or base_url or api_key_env):
        raise BadInput(f"The judge {config.model} calls no endpoint. Name the model with --judge.")
    examples = read_examples(str(labelled), metric)
    with session:
        session.cache = None if config.model in LOCAL_MODELS else project.store
        judged = judge_examples(examples, Engine(session, judge_config=config))
    return summarise(judged, config.model, config.min_agreement, session.meter.usage["judge"])


def _session(folder: Path, settings: EvaluationConfig | None) -> Session:
    """A session with the ecosystem's limits and budget, if it has an evaluation block."""
    if settings is None:
        return Session(folder)
    return Session(folder, None, settings.concurrency, settings.timeout, meter=Meter(settings.max_cost))
