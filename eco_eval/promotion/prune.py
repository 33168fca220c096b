"""Deletes old runs, except those that a registered version was promoted on."""

import msgspec

from eco_eval.promotion.ledger import lock_name, read_ledger
from eco_eval.results.archive import Archive
from eco_eval.store import Store
from eco_eval.store.keys import Lock


class Pruned(msgspec.Struct):
    """The runs that `prune` deleted and kept."""

    removed: list[str]
    kept: list[str]


def prune(store: Store, name: str, current_hash: str, keep: int, dry_run: bool) -> Pruned:
    """Keep the newest `keep` runs, the current candidate's, every promotion's, and all that those rest on."""
    archive = Archive(store, name)
    with store.lock(lock_name(name)), store.lock(Lock.RUNS(name)):
        ledger, everything = read_ledger(store, name), archive.run_ids()
        promoted = [move.evaluation for move in ledger.moves if move.version and move.evaluation]
        kept = {*everything[:keep], *archive.run_ids(current_hash), *promoted}
        for run_id in everything:  # newest first, and a run rests only on older ones
            if run_id in kept and archive.is_finished(run_id):
                kept.update(archive.counted_runs(run_id))
            elif run_id in kept:
                run = archive.run(run_id)
                kept.update(run.earlier, [run.rescores] if run.rescores else [])
        removed = [run_id for run_id in everything if run_id not in kept]
        for run_id in [] if dry_run else removed:
            archive.delete(run_id)
    return Pruned(removed, sorted(kept))
