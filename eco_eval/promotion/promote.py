"""Promotes the current candidate as far as its own evidence allows."""

import copy
import dataclasses
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from eco_eval.errors import BadInput, RegistryError
from eco_eval.gate.assess import assess
from eco_eval.gate.baseline import peaks_after
from eco_eval.gate.baseline_file import is_ready, stored_baseline
from eco_eval.gate.decision import Decision
from eco_eval.gate.evidence import Champion, Withdrawn, setbacks_since
from eco_eval.gate.runs import RunOptions
from eco_eval.plan.candidate import Candidate
from eco_eval.plan.plan import Plan, terms_of
from eco_eval.promotion.agreement import disagreements, require_agreement
from eco_eval.promotion.ledger import Ledger, Move, Release, Stage, read_ledger
from eco_eval.promotion.mirror import Mirror, Tracking, open_mirror, read_both
from eco_eval.promotion.mlflow_access import explained
from eco_eval.promotion.policy import Promotion, attempt_number, rule_on
from eco_eval.promotion.review import keep_review
from eco_eval.results.archive import Archive
from eco_eval.results.scorecard import Scorecard
from eco_eval.secrets import redact
from eco_eval.spec.config import FULL_REPLICATES
from eco_eval.store import Store


def champion_of(ledger: Ledger) -> Champion:
    """The champion according to the store, without asking MLflow."""
    releases = ledger.releases.values()
    rolled_back = (each for each in releases if each.version in ledger.has_held_prod - set(ledger.champions))
    withdrawn = [_withdrawn(ledger, each) for each in rolled_back if each.system in ledger.withdrawn]
    if not (champion := ledger.champion):
        return Champion(withdrawn=withdrawn)
    return Champion(champion.evaluation, champion.serving, champion.terms, withdrawn, peaks=champion.peaks)


def _withdrawn(ledger: Ledger, release: Release) -> Withdrawn:
    restored = ledger.restored_for(release.version)
    instead = restored.serving if restored else None
    return Withdrawn(release.version, release.system, release.serving, release.is_identifiable, instead)


def verified_champion(plan: Plan, store: Store, baseline_id: str | None = None) -> Champion:
    """The champion, once MLflow is known to agree. A store that lacks the team's champion is an error."""
    if plan.settings.gate == "off":
        ledger = read_ledger(store, plan.name)
    else:
        ledger, differences = read_both(plan.ecosystem.project, store, plan.name)
        require_agreement(differences)
    others = cache(lambda: [stored_baseline(plan, store, baseline_id)] if baseline_id else [])
    return dataclasses.replace(champion_of(ledger), others=others, others_are_ready=lambda: is_ready(baseline_id))


def promote(
    plan: Plan,
    store: Store,
    tracking: Tracking,
    aim: str = "prod",
    override: str | None = None,
    champion: int | None = None,
) -> Promotion:
    """Promote the candidate.

    The champion is read and compared under the lock, so of two at once the better one wins.
    """
    if aim not in ("staging", "prod"):
        raise BadInput(f"Cannot promote to {aim!r}. Choose staging or prod.")
    if override is not None and not override.strip():
        raise BadInput("An override needs a reason, which is kept in the history.")
    archive, override = Archive(store, plan.name), override and redact(override)
    notes = list(_complete_evidence(plan, archive, override))
    with open_mirror(plan.ecosystem.project, store, plan.name) as mirror:
        if (ledger := mirror.ledger).moving:
            mirror.put_right()
        require_agreement(disagreements(ledger, mirror.listing()))
        if changed := ledger.changed_champion(champion):
            return Promotion.not_as_reviewed(plan.candidate.key, changed)
        decision = assess(plan, archive, champion_of(ledger), may_score=True)
        promotion = outlook(plan, archive, decision, "prod" if aim == "prod" else "staging", override)
        known = _release_of(ledger, decision.scorecard.evaluated) if decision.scorecard else None
        if promotion.stage:
            repair = mirror.put_right(needed=known.version if known else None)
            notes += [f"Repaired MLflow's copy: {each}." for each in repair.reasons]
        promotion.notes = notes
        move = Move(
            action="promote" if promotion.stage else "refuse",
            stage=promotion.stage,
            candidate=promotion.candidate,
            evaluation=decision.scorecard.evaluation if decision.scorecard else None,
            quality=promotion.quality,
            checks=promotion.checks,
            override=override,
            changes=promotion.changes,
            attempt=promotion.attempt,
        )
        if not promotion.stage:
            if not (ledger.moves and move.repeats(ledger.moves[-1])):
                ledger.moves.append(move)
                ledger.save(store)
        elif (reigning := ledger.champion) and _is_still_champion(reigning, decision, move):
            promotion.stage, promotion.version = "prod", reigning.version
        elif earlier := _standing_move(ledger, move):
            promotion.version = earlier.version
        else:
            promotion.version = _make_move(plan, archive, mirror, tracking, move, decision)
            try:
                with explained(plan.ecosystem.project):
                    mirror.put_right()
            except RegistryError as error:  # the move has counted
                notes.append(f"MLflow's descriptions do not show this yet. The next command adds it. {error}")
    return promotion


def _make_move(plan: Plan, archive: Archive, mirror: Mirror, tracking: Tracking, move: Move, decision: Decision) -> int:
    """Register the candidate, and move it to its stage. It gives the version."""
    ledger, scorecard = mirror.ledger, decision.scorecard
    assert scorecard and move.quality is not None
    candidate, champion = replace(plan.candidate, system=scorecard.evaluated.system), champion_of(ledger)
    if known := _release_of(ledger, candidate):
        move.version = known.version
    after = copy.deepcopy(ledger)
    if ledger.is_reviewed(len(ledger.moves), move):
        move.version = mirror.register(known, move, keep_review(plan, archive, ledger, move, decision), tracking)
        after.releases[move.version] = Release(
            move.version,
            candidate.key,
            candidate.hash,
            candidate.system,
            scorecard.evaluation,
            move.quality,
            candidate.serving,
            terms_of(plan),
            {} if move.override else peaks_after(champion.peaks, decision.baselines + decision.peaks),
            copy=known.copy if known else None,
        )
    assert move.version
    after.stages = move.applied_to(ledger.stages)
    if move.stage == "prod":
        move.replaced = ledger.stages.get("prod")
        returning = {each.system for each in champion.withdrawn if champion.forbids(candidate, each)}
        after.champions = [version for version in ledger.champions if version != move.version] + [move.version]
        after.withdrawn = [system for system in ledger.withdrawn if system not in returning]
    after.moves.append(move)
    mirror.commit(after)
    return move.version


def _release_of(ledger: Ledger, candidate: Candidate) -> Release | None:
    """A candidate has one version, however often it is promoted."""
    releases = {(each.hash, each.system): each for each in ledger.releases.values()}
    return releases.get((candidate.hash, candidate.system))


def _complete_evidence(plan: Plan, archive: Archive, override: str | None) -> Iterator[str]:
    """Ask a remote system the smoke set again, as it may have been replaced. Add the replicates that `auto` spared.

    It gives a sentence on each thing that it did.
    """
    if not (scorecard := archive.latest(plan)):
        return
    if plan.is_opaque and plan.smoke:
        from eco_eval.gate.setbacks import run_smoke_gate

        with plan.session() as session:
            run_smoke_gate(plan, archive.store, session)
        yield "Ran the smoke gate again, since a remote target without serving.build can change without notice."
    while plan.settings.replicates == "auto" and scorecard and scorecard.replicates < FULL_REPLICATES:
        from eco_eval.gate.evaluation import evaluate

        champion = champion_of(read_ledger(archive.store, plan.name))
        is_refused = not rule_on(plan, assess(plan, archive, champion, may_score=True), "prod", override).stage
        if is_refused and not _was_only_interrupted(plan, archive, scorecard):
            return  # it is refused anyway, so the calls would be wasted
        options = RunOptions(FULL_REPLICATES - scorecard.replicates, completes=True)
        scorecard = evaluate(plan, archive, champion, options).scorecard
        if scorecard:
            calls = scorecard.usage["target"].calls
            yield f"Made {calls:,} more calls of the target, since a promotion needs {FULL_REPLICATES} replicates."


def _was_only_interrupted(plan: Plan, archive: Archive, scorecard: Scorecard) -> bool:
    """Whether the gate is closed by nothing but a completing run that stopped, as at `max_cost`, and can go on."""
    completing = {run.id for run in archive.runs_of(plan) if run.first_replicate and not archive.is_finished(run.id)}
    stopped = {setback.run for setback in setbacks_since(plan, archive.store, scorecard.measured_at)}
    return bool(stopped) and stopped <= completing


def outlook(plan: Plan, archive: Archive, decision: Decision, aim: Stage, override: str | None) -> Promotion:
    """How far the candidate would get. Nothing is moved or recorded."""
    comparison, attempt = decision.comparison, None
    if comparison and decision.scorecard and not comparison.same_system:
        attempt = attempt_number(archive, comparison.baseline_evaluation, decision.scorecard.evaluation)
    promotion = rule_on(plan, decision, aim, override, attempt or 1)
    cases = {"removed": comparison.removed, "edited": comparison.edited} if comparison else {}
    changes = [f"cases {how} ({len(names)}): {', '.join(names)}" for how, names in cases.items() if names]
    promotion.attempt, promotion.changes = attempt, decision.changes + changes
    return promotion


def _is_still_champion(champion: Release, decision: Decision, move: Move) -> bool:
    """The champion's own system has nowhere to go, unless an override makes its newest evaluation the baseline."""
    resets_baseline = move.override and move.stage == "prod" and move.evaluation != champion.evaluation
    return decision.comparison is not None and decision.comparison.same_system and not resets_baseline


def _standing_move(ledger: Ledger, move: Move) -> Move | None:
    """The same move, if it was made before and still stands."""
    earlier = next((each for each in reversed(ledger.moves) if each.candidate == move.candidate), None)
    stands = earlier and move.stage and move.repeats(earlier) and ledger.stages.get(move.stage) == earlier.version
    return earlier if stands else None
