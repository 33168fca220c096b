"""People's labels on outputs: collects them, measures a judge against them, and teaches the judge from them."""

from pathlib import Path

import msgspec

from eco_eval.calibration.accuracy import Calibration, judge_examples, read_examples, summarise
from eco_eval.calibration.labelling import LabellingProgress, LabelQueue, OutputToLabel, as_file, draw_sample
from eco_eval.calibration.learning import Learning, learn_from_labels
from eco_eval.errors import BadInput
from eco_eval.files.location import location_exists, write_location
from eco_eval.judges import LOCAL_MODELS
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import session_for
from eco_eval.run.engine import Engine
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem
from eco_eval.spec.models import JudgeConfig, judge_override
from eco_eval.store.project import Project


class LabelSample(msgspec.Struct):
    """The outputs that were written out for people to label."""

    out: str
    rows: int
    evaluation: str
    columns: list[str]
    """The columns that people should fill in."""


def label(folder: EcosystemLike, out: str | Path, cases: int = 50) -> LabelSample:
    """Write a sample of the current candidate's outputs to a new CSV or JSONL file, for people to label."""
    if not (out := str(out)).lower().endswith((".csv", ".jsonl")):
        raise BadInput(f"{out}: end the name in .csv or .jsonl.")
    if location_exists(out):
        raise BadInput(f"{out} exists, and may hold labels. Name another file.")
    queue = _queue(folder)
    rows, columns = draw_sample(queue, cases)
    if not rows:
        raise BadInput(f"The judge scored no output of {queue.plan.candidate.key}, so there is nothing to label.")
    queue.keep_strata()
    write_location(out, as_file(rows, table=out.lower().endswith(".csv")))
    return LabelSample(out, len(rows), queue.results.scorecard.evaluation, columns)


def next_to_label(folder: EcosystemLike, metric: str | None = None, *, by: str = "") -> OutputToLabel | None:
    """The next output to label for this metric, without the judge's verdict. None when there are no more.

    `by` is the labeller's name. People who label at the same time get different outputs.
    """
    return _queue(folder).next_output(metric, by)


def save_label(folder: EcosystemLike, output: OutputToLabel, passes: bool | None, *, by: str = "") -> None:
    """Keep a person's verdict on an output that `next_to_label` gave. None skips it."""
    _queue(folder).save(output.metric, output.key, passes, by)


def labelling_progress(folder: EcosystemLike, metric: str | None = None) -> LabellingProgress:
    """How far the judge agrees with the labels so far, and where it does not."""
    return _queue(folder).progress(metric)


def learn(folder: EcosystemLike, metric: str | None = None) -> list[Learning]:
    """Teach the judge from the labels. A lesson is adopted only if it helps on labels that it did not see."""
    return learn_at(_queue(folder), metric)


def learn_at(queue: LabelQueue, metric: str | None) -> list[Learning]:
    with queue.plan.session(queue.results.archive.store) as session:
        return learn_from_labels(queue, metric, session)


def _queue(folder: EcosystemLike) -> LabelQueue:
    plan = compile_plan(load_ecosystem(folder), verify=False)
    return LabelQueue.open(plan, plan.store)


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
    loaded = load_ecosystem(ecosystem) if ecosystem else None
    config, project = (loaded.judge, loaded.project) if loaded else (JudgeConfig(), Project.here())
    model = judge or judge_override()
    config = config.with_options(
        model=model, provider=provider, base_url=base_url, api_key_env=api_key_env, min_agreement=min_agreement
    )
    if config.model in LOCAL_MODELS and (provider or base_url or api_key_env):
        raise BadInput(f"The judge {config.model} calls no endpoint. Name the model with --judge.")
    examples = read_examples(str(labelled), metric)
    with session_for(loaded) as session:
        session.cache = None if config.model in LOCAL_MODELS else project.store
        judged = judge_examples(examples, Engine(session, judge_config=config))
    return summarise(judged, config.model, config.min_agreement, session.meter.usage["judge"])
