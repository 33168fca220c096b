"""Shows and saves the `evaluation` block. An edit may not name new code, files, endpoints or variables."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import msgspec
from fastapi import Request, Response

from eco_eval.errors import BadInput, Conflict
from eco_eval.experiments.compile import compile_goal
from eco_eval.files.location import decode, update_location
from eco_eval.files.yaml_file import Location, dump_yaml, with_value
from eco_eval.judges import LOCAL_MODELS
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import RESOURCE_METRICS, Plan
from eco_eval.reports.figures import leading_metrics
from eco_eval.scorers import SCORERS, packaged_scorers
from eco_eval.secrets import VARIABLE
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import MAX_CONFIG_BYTES, Ecosystem, load_ecosystem
from eco_eval.store.digest import digest
from eco_eval.web.failures import Problem
from eco_eval.web.rendering import page, page_router
from eco_eval.web.routes.contract import Body, answer, api_router, reply
from eco_eval.web.workspace import Chosen, Planned, Served

# Lists of what is harmless, so that a key or scorer added later stays locked until someone has thought about it.
FREE_KEYS = frozenset(
    {"replicates", "run_mode", "trajectory", "thresholds", "pass_k_thresholds", "slice_thresholds", "gate", "max_band"}
    | {"max_age", "max_error_rate", "slices", "cluster_by", "concurrency", "timeout", "max_cost", "shards", "sensor"}
    | {"online", "tolerance"}
)
FREE_JUDGE_KEYS = frozenset(
    {"temperature", "max_tokens", "price", "requests_per_minute", "max_context_chars", "min_agreement", "guidance"}
)
FREE_SCORERS = (
    *("abstention", "categorical", "citation_resolves", "contains", "json_schema", "numeric_tolerance"),
    *("ragas", "regex", "retrieval_hit", "rubric", "set_recall", "trajectory"),
    *("correctness", "goal_reached", "json_match", "mrr", "ndcg", "extraction", "preference"),
)
LOCKED = "would name new code, a file, an endpoint or a variable, which the API may not. Edit the file itself."

router, pages = api_router("Settings"), page_router()


class EvaluationBlock(msgspec.Struct):
    """The block as it is written in ecosystem.yaml."""

    evaluation: dict[str, Any] | None
    version: str


def read_block(ecosystem: Ecosystem) -> EvaluationBlock:
    block = ecosystem.source.data.get("evaluation")
    return EvaluationBlock(block, digest(block))


def save_block(ecosystem: Ecosystem, block: dict[str, Any], base_version: str | None) -> EvaluationBlock:
    """The rest of the file, and the keys that do not change, stay as they were typed."""

    def rewrite(content: bytes) -> bytes:
        text = decode(content, ecosystem.source.name)
        old = load_ecosystem(ecosystem.folder, text)
        if base_version not in (None, read_block(old).version):
            raise Conflict("Nothing was saved, because someone else has changed the settings since you read them.")
        text = with_value(text, ["evaluation"], block, old.source.name)
        if len(text.encode()) > MAX_CONFIG_BYTES // 2:
            raise BadInput(f"evaluation: the file would be over {MAX_CONFIG_BYTES // 2:,} bytes. Shorten it.")
        new = load_ecosystem(ecosystem.folder, text)
        # Before compiling, which opens the files that the block names.
        if locked := list(_locked(old, old.config.evaluation, new.config.evaluation)):
            raise BadInput(new.source.fault(["evaluation", *where], LOCKED) for where in locked)
        plan = compile_plan(new, load_code=False)
        if new.config.optimize:
            compile_goal(plan, {})
        return text.encode()

    update_location(ecosystem.source.name, MAX_CONFIG_BYTES, rewrite)
    return EvaluationBlock(block, digest(block))


def _locked(ecosystem: Ecosystem, old: EvaluationConfig | None, new: EvaluationConfig | None) -> Iterator[Location]:
    """Where `new` reaches for something that `old` does not."""
    if not (old and new):
        yield ["golden_set"]
        return
    for key, value in new:
        if value != getattr(old, key) and key not in {*FREE_KEYS, "judge", "metrics"} and value is not None:
            yield [key]
    for key, value in new.judge:
        # A model's name calls no new endpoint, unless the judge was local until now.
        same_endpoint = key == "model" and (value in LOCAL_MODELS or old.judge.model not in LOCAL_MODELS)
        if value != getattr(old.judge, key) and key not in FREE_JUDGE_KEYS and not same_endpoint:
            yield ["judge", key]
    for index, entry in enumerate(new.metrics):
        if entry not in old.metrics and (option := _reaching_key(ecosystem, entry)):
            yield ["metrics", index, option]
    if new.run_mode != old.run_mode and VARIABLE.search(new.run_mode):
        yield ["run_mode"]


def _reaching_key(ecosystem: Ecosystem, metric: dict[str, Any]) -> str | None:
    match metric:
        case {"python": _}:
            return "python"
        case {"schema": str() | {"file": _}}:
            return "schema"
    if (kind := str(metric.get("scorer"))) in FREE_SCORERS:
        return None
    # A scorer that does not exist is left for the compiler, which suggests one that does.
    return "scorer" if kind in SCORERS or kind in packaged_scorers(ecosystem.code.interpreter) else None


class BlockEdit(Body):
    evaluation: dict[str, Any]
    """The whole block, as in ecosystem.yaml."""
    base_version: str | None = None
    """The version that was read. If the block has changed since, nothing is saved."""


@router.get("/{id}/evaluation", responses={200: answer(EvaluationBlock)})
def read_evaluation_block(ecosystem: Chosen) -> Response:
    """The `evaluation` block, with its version."""
    return reply(read_block(ecosystem))


@router.put("/{id}/evaluation", responses={200: answer(EvaluationBlock), 409: answer(Problem, "It has changed since.")})
def save_evaluation_block(ecosystem: Chosen, edit: BlockEdit) -> Response:
    """Save the `evaluation` block. It cannot name new code, commands, files, endpoints or variables."""
    return reply(save_block(ecosystem, edit.evaluation, edit.base_version))


@pages.get("/settings")
def settings(request: Request, workspace: Served, plan: Planned) -> Response:
    block = read_block(plan.ecosystem)
    typed = block.evaluation or {}
    scorecard = workspace.view(plan).scorecard
    thresholds = typed.get("thresholds") or {}
    resources = dict.fromkeys([*RESOURCE_METRICS, *(scorecard.resources if scorecard else ()), *thresholds])
    return page(
        request,
        "settings.html",
        plan=plan,
        block=block,
        replicates=typed.get("replicates", plan.settings.most_replicates),
        written=dump_yaml({"evaluation": typed}),
        ceilings=[name for name in resources if name not in plan.tolerances],
        thresholds=thresholds,
        sliceable=_sliceable(plan),
    )


def _sliceable(plan: Plan) -> list[tuple[str, str]]:
    """Each metric and label that has a slice threshold, or could usefully have one."""
    labels = [label for label in plan.slices if any(case.labels.get(label) is not None for case in plan.golden.cases)]
    set_already = [(metric, label) for metric, by_label in plan.settings.slice_thresholds.items() for label in by_label]
    return list(dict.fromkeys([*product(leading_metrics(plan), labels), *set_already]))
