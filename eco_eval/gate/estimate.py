"""What a run would call and cost, worked out without a call."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import msgspec
from msgspec.structs import replace

from eco_eval.golden.case import Case, first_call
from eco_eval.judges import LOCAL_MODELS
from eco_eval.plan.plan import Plan
from eco_eval.providers.billing import BYTES_PER_TOKEN, Forecast
from eco_eval.results.archive import Archive
from eco_eval.run.log import PART_SIZE, sample_of
from eco_eval.run.simulator import TYPICAL_TURN_TOKENS, estimate_simulator
from eco_eval.run.trial import Trial
from eco_eval.scorers.by_turn import scored_parts
from eco_eval.scorers.fields import Fields
from eco_eval.spec.models import ModelConfig


class RunEstimate(msgspec.Struct):
    """The calls and cost of a whole run, assuming that nothing is cached and nothing is retried."""

    ecosystem: str
    candidate: str
    cases: int
    replicates: int
    target: Forecast
    judge: Forecast
    cost: float | None
    notes: list[str]
    simulator: Forecast = msgspec.field(default_factory=Forecast)
    baseline: Forecast = msgspec.field(default_factory=Forecast)
    """All the calls for a git baseline that has yet to be evaluated, assuming that it is like the candidate."""


def estimate_run(
    plan: Plan, archive: Archive, cases: int, replicates: int, rescore: bool = False, with_baseline: bool = False
) -> RunEstimate:
    """Estimate from the prompts of a sample of cases, assuming outputs like the latest stored ones."""
    sample, earlier = sample_of(plan.golden.cases, min(cases, PART_SIZE)), _latest_outputs(archive)
    calls = cases * replicates
    smoke_calls = len(plan.smoke.cases) if plan.smoke else 0
    target = Forecast() if rescore else _target(plan, sample, earlier, calls + smoke_calls)
    asks_a_model = plan.candidate.judge not in (None, *LOCAL_MODELS)
    judge = _judge(plan, sample, earlier, calls) if asks_a_model else Forecast()
    simulator = Forecast() if rescore else _simulator(plan.simulator, sample, calls / len(sample))
    baseline = Forecast()
    if with_baseline:
        whole = estimate_run(plan, archive, len(plan.golden.cases), plan.settings.most_replicates)
        baseline = Forecast.total([whole.target, whole.judge, whole.simulator])
    cost = Forecast.total([target, judge, simulator, baseline]).cost
    estimate = RunEstimate(
        plan.name, plan.candidate.key, cases, replicates, target, judge, cost, [], simulator, baseline
    )
    estimate.notes += _caveats(plan, estimate, bool(earlier))
    return estimate


def _latest_outputs(archive: Archive) -> list[Trial]:
    run_ids = archive.evaluation_ids()
    outputs = archive.batch(archive.run(run_ids[0])).log.trials_so_far(0).values() if run_ids else ()
    return [output for output in outputs if output.error is None]


def _target(plan: Plan, sample: Sequence[Case], earlier: Sequence[Trial], trials: int) -> Forecast:
    foreseen = [forecast for case in sample for forecast in _turns(plan, case)]
    if all(foreseen):
        return Forecast.total([forecast for forecast in foreseen if forecast], trials / len(sample))
    calls = trials * len(foreseen) / len(sample)
    like = [Forecast(trial.calls, trial.input_tokens, trial.output_tokens, trial.cost) for trial in earlier]
    used = Forecast.total(like, trials / len(like)) if like else Forecast(cost=None)
    return replace(used, calls=round(calls))


def _turns(plan: Plan, case: Case) -> Iterator[Forecast | None]:
    """Each call of the target for a case. A conversation's history grows with every turn."""
    first = first_call(case)
    turns = case.conversation.most_turns if case.conversation and plan.target.takes_turns else 1
    yield plan.target.estimate(first, plan.ecosystem.serving)
    for turn in range(1, turns):
        history = [{"role": "user", "content": "x" * turn * TYPICAL_TURN_TOKENS * BYTES_PER_TOKEN}]
        yield plan.target.estimate(replace(first, inputs=first.inputs | {"history": history}), plan.ecosystem.serving)


def _simulator(config: ModelConfig | None, cases: Sequence[Case], times: float) -> Forecast:
    if config is None:
        return Forecast()
    conversations = [case.conversation for case in cases if case.conversation]
    return Forecast.total([call for each in conversations for call in estimate_simulator(config, each)], times)


def _judge(plan: Plan, sample: Sequence[Case], earlier: Sequence[Trial], outputs: int) -> Forecast:
    from eco_eval.judges.check import CHECKED, PAIRS
    from eco_eval.judges.llm.judge import estimate

    config, judging, checked = plan.ecosystem.judge, [], set()
    for scorer in (scorer for scorer in plan.scorers if scorer.judged):
        fields: Fields = getattr(scorer, "reader", None) or getattr(scorer, "fields", Fields())
        tasks = scorer.judge_tasks
        checked |= CHECKED.keys() & tasks
        parts = [part for case in sample for part in scored_parts(scorer, case)]
        for case, stored in zip(parts, cycle(earlier or [Trial("", 0)])):
            output = msgspec.json.decode(stored.output) or {}
            texts = fields.question(case), fields.reference(case), fields.answer(output)
            judging += estimate(config, tasks, *texts, [passage.text for passage in fields.contexts(output)])
    checking = [call for task in checked for call in estimate(config, [task], "", "One fact.", "One sentence.", [])]
    asking = estimate(config, ["grade"], "", "One fact.", "One sentence.", [])  # which model answers
    return Forecast.total([Forecast.total(judging, outputs / len(sample)), *checking * (2 * PAIRS), *asking])


def _caveats(plan: Plan, estimate: RunEstimate, has_outputs: bool) -> Iterator[str]:
    if plan.settings.replicates == "auto":
        yield "This is the most that `replicates: auto` may call. A clear result needs a third of it, or less."
    if estimate.target.cost is None:
        yield "The target's cost is unknown. Add `price` to serving, or have it return usage.cost or its tokens."
    if estimate.judge.cost is None:
        yield "The judge's cost is unknown. Add `price: {input: ..., output: ...}`, for a million tokens, to the judge."
    if estimate.simulator.cost is None:
        yield "The simulator's cost is unknown. Add a `price` to evaluation.simulator."
    if estimate.simulator.calls:
        yield "Each simulated conversation is assumed to last for max_turns. Most end sooner."
    if estimate.judge.calls:
        yield "Cached verdicts, and replicates that retrieve or answer alike, need fewer judge calls."
        if not has_outputs:
            yield "There are no outputs yet, so each is assumed to have 3 sentences and 5 contexts of 600 characters."
    known = sum(each.cost or 0 for each in (estimate.target, estimate.judge, estimate.simulator, estimate.baseline))
    if (budget := plan.settings.max_cost) and known > budget:
        yield f"This is above max_cost ({budget:g}), so the run may stop early. Run it again to continue."
