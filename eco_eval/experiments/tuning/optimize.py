"""One search from start to finish. It writes a proposal, and never what is served."""

import difflib
from dataclasses import replace
from datetime import UTC, datetime
from uuid import uuid4

from eco_eval.experiments.compile import Goal
from eco_eval.experiments.records import Attempt, Lift, PromptProposal
from eco_eval.experiments.tuning.bench import Bench
from eco_eval.experiments.tuning.proposer import Proposer
from eco_eval.experiments.tuning.search import headline, is_real, measure_lift, search
from eco_eval.experiments.tuning.splits import Splits, split_cases
from eco_eval.experiments.variants import is_outdated, note_what_was_measured, tracked
from eco_eval.golden.case import Case
from eco_eval.promotion.mlflow_access import model_name, open_mlflow
from eco_eval.providers.session import Usage
from eco_eval.run.log import sample_of
from eco_eval.run.spending import Spending
from eco_eval.scorers.by_turn import scored_parts
from eco_eval.scorers.field_scorer import FieldScorer
from eco_eval.scorers.fields import as_label
from eco_eval.store import Store
from eco_eval.store.keys import Key, Lock
from eco_eval.store.project import Project
from eco_eval.wording import markdown_text

MOST_CASES = 3000
"""Of a larger golden set, an even sample. Finding near-duplicates compares every pair."""
LONGEST_DESCRIPTION = 5000
"""MLflow's column for a description holds no more; the tags hold the whole diff."""
LONGEST_TAG = 100_000


def optimize(goal: Goal, store: Store) -> PromptProposal:
    """Goes on where an interrupted search stopped. A finished one is returned as it is, with no call.

    Either holds only while the system is as that search found it.
    """
    with store.lock(Lock.PROMPT_SEARCH(goal.plan.name, goal.question)):
        while is_outdated(goal.plan, store, f"search-{goal.id}"):
            goal = replace(goal, repeat=goal.repeat + 1)
        key = Key.PROMPT_PROPOSAL(goal.plan.name, goal.id)
        if not (proposal := store.find(key, PromptProposal)):
            store.save(key, proposal := _search_and_test(goal, store))
            note_what_was_measured(goal.plan, store, f"tuning/{goal.id}")
        if proposal.recommended and not proposal.uri:
            proposal.uri = register(proposal)
            store.save(key, proposal)
    return proposal


def splits_of(goal: Goal) -> Splits:
    """Stratified by the sliced labels, and then by what is expected."""
    scorer, settings = goal.scorer, goal.plan.settings

    def stratum(case: Case) -> tuple[list[list[str]], str]:
        expected = scorer.wanted(case) if isinstance(scorer, FieldScorer) else case.expected
        return [case.label_values(label) for label in settings.slices], as_label(expected)

    usable = [case for case in goal.plan.golden.cases if scored_parts(scorer, case)]
    return split_cases(sample_of(usable, MOST_CASES), stratum, settings.cluster_by)


def _search_and_test(goal: Goal, store: Store) -> PromptProposal:
    plan, options, splits, lift = goal.plan, goal.options, splits_of(goal), None
    prefix, readings = Key.PROMPT_SEARCH(plan.name, goal.id), Key.TEST_SET_READING.folder(plan.name, goal.question)
    spending = Spending(plan, store, Key.RESULTS(plan.name, f"search-{goal.id}/usage"), uuid4().hex)
    with spending.session() as session, tracked(plan, store, f"search-{goal.id}") as keep_up:
        bench = Bench(goal, store, prefix, session, keep_up)
        # The winner is stored before the test split is read, so that no resumed search can test a second one.
        if (attempts := store.find(f"{prefix}/attempts.json", list[Attempt])) is None:
            propose = Proposer(goal, store, prefix, session, bench.spend_a_call)
            attempts = search(
                goal.served, splits.train, splits.validation, bench.run, propose, options.rounds, options.proposals
            )
            store.save(f"{prefix}/attempts.json", attempts)
        if winner := _winner(attempts):
            store.save(Key.TEST_SET_READING(plan.name, goal.question, goal.id), winner)
            lift = measure_lift(goal.served, winner, splits, bench.run_strictly, len(store.keys(readings)) - 1)
    usage = {"target": bench.target_usage(attempt.prompt for attempt in attempts)} | {
        role: spending.total(role) for role in ("judge", "proposer")
    }
    return _proposal(goal, splits, attempts, lift, usage)


def _winner(attempts: list[Attempt]) -> str | None:
    return next((attempt.prompt for attempt in attempts if attempt.fate == "winner"), None)


def _proposal(
    goal: Goal, splits: Splits, attempts: list[Attempt], lift: Lift | None, usage: dict[str, Usage]
) -> PromptProposal:
    for attempt in attempts:
        attempt.score = None if attempt.score is None else goal.oriented(attempt.score)
    if lift:
        lift.served, lift.proposed = goal.oriented(lift.served), goal.oriented(lift.proposed)
    winner, tolerance = _winner(attempts), goal.plan.tolerances[goal.metric]
    before, after = goal.served.splitlines(), (winner or goal.served).splitlines()
    return PromptProposal(
        recommended=is_real(lift, tolerance),
        headline=headline(goal.metric, lift, attempts, tolerance),
        id=goal.id,
        ecosystem=goal.plan.name,
        created=datetime.now(UTC),
        key=goal.key,
        metric=goal.metric,
        served=goal.served,
        prompt=winner,
        diff="\n".join(difflib.unified_diff(before, after, "served", "proposed", lineterm="")),
        lift=lift,
        splits={"train": len(splits.train), "validation": len(splits.validation), "test": len(splits.test)},
        attempts=attempts,
        usage=usage,
        notes=sorted(note for used in usage.values() for note in used.notes),
    )


def register(proposal: PromptProposal) -> str:
    """The new version's URI."""
    lift = proposal.lift
    assert lift is not None
    tags = {
        "search": proposal.id,
        "serving_key": proposal.key,
        "metric": proposal.metric,
        "lift": f"{lift.gain:+.3f}",
        "lift_interval": lift.interval_text,
        "p_value": f"{lift.p_value:.2g}",
        "test_cases": str(lift.cases),
        "fixed": ", ".join(lift.fixed),
        "broken": ", ".join(lift.broken),
        "diff": proposal.diff,
    }
    description = [
        markdown_text(proposal.headline),
        f"Lift {tags['lift']}, 95% interval {lift.interval_text}. It fixes {len(lift.fixed)} test cases and breaks "
        f"{len(lift.broken)}. It is not served: apply it, then evaluate and promote it like any change.",
        "\n".join(f"    {line}" for line in proposal.diff.splitlines()),
    ]
    with open_mlflow(project := Project.named(proposal.ecosystem)) as client:
        # Prompts and models share one namespace, and the model has the ecosystem's name.
        version = client.register_prompt(
            model_name(project, f"{proposal.ecosystem}.prompt-proposals"),
            proposal.prompt,
            "\n\n".join(description)[:LONGEST_DESCRIPTION],
            {name: text[:LONGEST_TAG] for name, text in tags.items() if text},
        )
    return version.uri
