"""Compares any two stored evaluations, without calling a judge or the user's code."""

from dataclasses import replace

import msgspec

from eco_eval.gate.baseline import compare_with, with_regressions
from eco_eval.gate.evidence import Baseline
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison, bare_comparison
from eco_eval.results.pairing import pair, unreached_cases
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.table import Table, load_table
from eco_eval.run.scoring import stored_scores
from eco_eval.store.digest import digest


def side_by_side(plan: Plan, archive: Archive, before: Scorecard, after: Scorecard) -> Comparison:
    """What `eco-eval compare` would give, if the stored scores are enough.

    Otherwise only shared metrics are compared.
    """
    if after.scores == stored_scores(plan, after.judge_revision):
        found = compare_with(plan, archive, Baseline("the other run", archive, before), after, may_score=False)
        if found.metrics:
            found.obstacle = None  # removed cases stand in the way of a promotion, but not of a look
            return found
    name = f"asked/{before.evaluation}-{digest([plan.settings.thresholds, plan.slices, plan.tolerances])}"
    if not (kept := archive.note(after.evaluation, name, Comparison)):
        archive.save_note(after.evaluation, name, kept := _on_stored_scores(plan, archive, before, after))
    return with_regressions(kept, plan)


def _on_stored_scores(plan: Plan, archive: Archive, before: Scorecard, after: Scorecard) -> Comparison:
    shared = [stored for stored in after.scores if stored in before.scores]
    alike = {metric for stored in shared for metric in stored.metrics}

    def table_of(scorecard: Scorecard) -> Table:
        return load_table(archive.batches(scorecard.runs, plan.golden), shared)

    old, new, comparison = table_of(before), table_of(after), bare_comparison(before, after)
    then, now = ({case.name: digest(case.test) for case in side.cases} for side in (old, new))
    comparison.added = len(now.keys() - then.keys() - unreached_cases(plan, archive, before))
    comparison.removed = sorted(then.keys() - now.keys() - unreached_cases(plan, archive, after))
    comparison.edited = [name for name, test in now.items() if then.get(name, test) != test]
    # An edited case was scored against something else on each side, so it is given a name that pairs with nothing.
    edited = set(comparison.edited)
    old.cases = [msgspec.structs.replace(case, name="") if case.name in edited else case for case in old.cases]
    scorers = [scorer for scorer in plan.scorers if alike.issuperset(scorer.metric_ids)]
    pair(replace(plan, scorers=scorers), comparison, old, new)
    for metric in [name for stored in after.scores for name in stored.metrics if name not in comparison.metrics]:
        comparison.unpaired.setdefault(metric, "the two evaluations did not measure it in the same way")
    if not comparison.metrics:
        comparison.obstacle = "the two evaluations share no case that was scored in the same way"
    return comparison
