"""MLflow's copy of the ledger: one model version for each release, and an alias for each stage.

MLflow has no compare-and-swap, so whatever changes the copy holds the ledger's lock.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import takewhile
from typing import Any

from eco_eval.errors import RegistryError
from eco_eval.messages import Message
from eco_eval.promotion.agreement import (
    Listing,
    aliases_of,
    disagreements,
    kept_listing,
    read_listing,
    unknown_champion,
    versions_of,
)
from eco_eval.promotion.description import Event, events_of, on_top
from eco_eval.promotion.evidence import SERVING_CONFIG, Logged, log_evidence
from eco_eval.promotion.ledger import STAGES, Check, Ledger, Move, Release, Stage, lock_name, read_ledger
from eco_eval.promotion.mlflow_access import (
    UNITY_CATALOG,
    experiment_of,
    model_name,
    open_mlflow,
    registry_uri,
    tracking_uri,
    unless_missing,
)
from eco_eval.promotion.review import Review, kept_review
from eco_eval.results.archive import Archive
from eco_eval.store import Store
from eco_eval.store.project import Project

Tracking = Callable[[str], AbstractContextManager[Any]]
"""Starts a run in the named MLflow experiment, and gives MLflow's logging functions for it."""
UNFINISHED = "This promotion did not finish.\n\n"


@contextmanager
def open_mirror(project: Project, store: Store, name: str) -> Iterator["Mirror"]:
    with open_mlflow(project) as client, store.lock(lock_name(name)):
        yield Mirror(project, store, client, name)


def read_both(project: Project, store: Store, name: str) -> tuple[Ledger, list[Message]]:
    """The ledger and how MLflow differs from it, as of one moment. A move that was left half done is settled first."""
    ledger, listing = read_ledger(store, name), kept_listing(project, name)
    if listing is None:
        with open_mlflow(project) as client:
            listing = read_listing(project, client, name)
    if listing.has_model and (ledger.moving or listing.aliases != ledger.aliases):
        with open_mirror(project, store, name) as mirror:
            if mirror.ledger.moving:
                mirror.put_right()
            ledger, listing = mirror.ledger, mirror.listing()
    return ledger, disagreements(ledger, listing)


class Mirror:
    """One ecosystem's ledger and MLflow's copy of it, while the lock is held."""

    def __init__(self, project: Project, store: Store, client: Any, name: str) -> None:
        self.project, self.store, self.client = project, store, client
        self.ledger, self.model = read_ledger(store, name), model_name(project, name)
        self.archive = Archive(store, name)

    def listing(self) -> Listing:
        return read_listing(self.project, self.client, self.ledger.name)

    def put_right(self, *, thoroughly: bool = False, needed: int | None = None) -> Move:
        """Make MLflow show what the ledger says, and record it as a repair if that was more than finishing a move.

        Someone may have meant to delete a version that holds no stage, and a registry without the model may be the
        wrong one. So those are rebuilt only `thoroughly`, or if the version is `needed` for a promotion.
        """
        ledger, listing, was_moving = self.ledger, self.listing(), self.ledger.moving
        self._require_the_teams_store(listing.aliases)
        if ledger.releases and not (listing.has_model or thoroughly):
            raise RegistryError(disagreements(ledger, listing))
        wanted = ledger.releases if thoroughly else [needed, *ledger.stages.values()]
        missing = [release for release in self._describe(thoroughly) if release.version in wanted]
        checks = list(self._rebuild(missing))
        for stage in self._move_aliases(ledger):
            if not was_moving and (stage in listing.aliases or not missing):
                checks.append(Check("alias", f"the {stage} alias had been moved by hand", fields={"stage": stage}))
        move = Move.about(ledger.champion, action="repair", checks=checks)
        if checks or ledger.moving:
            ledger.moves += [move] * bool(checks)
            ledger.moving = False
            ledger.save(self.store)
            self.listing()  # it is kept, so that the next command need not open MLflow
        return move

    def register(self, release: Release | None, move: Move, review: Review, tracking: Tracking) -> int:
        """Log a promotion's evidence on the release's version, or else on a new one. It gives the version."""
        with tracking(self._experiment.name) as mlflow:
            logged = log_evidence(self.client, mlflow.active_run().info, self.archive, move, review)
        if release is None:
            return self._create(logged)
        self._add(release.in_mlflow, logged)
        return release.version

    def commit(self, after: Ledger) -> None:
        """Move the aliases, and then save the new ledger. After a crash in between, the aliases are put back."""
        self.ledger.moving = after.moving = True
        self.ledger.save(self.store)
        self._move_aliases(after)
        after.save(self.store)
        self.ledger = after

    def _move_aliases(self, ledger: Ledger) -> list[Stage]:
        """It gives those that were not where the ledger has them."""
        aliases, wanted = aliases_of(self.client, self.model) or {}, ledger.aliases
        moved = [stage for stage in STAGES if aliases.get(stage) != wanted.get(stage)]
        for stage in moved:
            if stage in wanted:
                self.client.set_registered_model_alias(self.model, stage, str(wanted[stage]))
            else:
                self.client.delete_registered_model_alias(self.model, stage)
        return moved

    def _require_the_teams_store(self, aliases: dict[Stage, int]) -> None:
        """A store that lacks the latest champion must not take MLflow back to an earlier state."""
        if "prod" in aliases:
            ledger, version = self.ledger, self._version(aliases["prod"])
            release = ledger.numbered(aliases["prod"])
            is_known = release and self._version_of(release) and release.version in ledger.has_held_prod
            if not is_known and (version.tags.get("verdict") == "prod" or not (ledger.releases or ledger.moving)):
                raise RegistryError(unknown_champion(ledger, aliases["prod"]))

    def _describe(self, thoroughly: bool) -> Iterator[Release]:
        """Add to each version the events that it lacks. It gives the releases that have no version."""
        versions, events = versions_of(self.client, self.model), events_of(self.ledger)
        for release in self.ledger.releases.values():
            listed, own = versions.get(release.in_mlflow), events[release.version]
            if listed and not thoroughly and own and (listed.description or "").startswith(own[-1].text):
                continue
            if not (version := self._version_of(release)):
                yield release
            elif own:
                self._tell(version, own)

    def _tell(self, version: Any, events: list[Event]) -> None:
        """The description comes last, since it shows that the rest has been done."""
        description, verdict = (version.description or "").replace(UNFINISHED, ""), events[-1].verdict
        if version.tags.get("verdict") != verdict:
            self.client.set_model_version_tag(self.model, str(version.version), "verdict", verdict)
        if untold := [*takewhile(lambda text: text not in description, (each.text for each in reversed(events)))]:
            self.client.update_model_version(self.model, str(version.version), on_top(untold, description))

    def _rebuild(self, missing: list[Release]) -> Iterator[Check]:
        """Those that may still get their own numbers go first."""
        ledger, archive = self.ledger, self.archive
        top, events = max(versions_of(self.client, self.model), default=0), events_of(ledger)
        for release in sorted(missing, key=lambda each: (each.version <= top, each.version)):
            number = None
            for position in ledger.reviewed_moves(release.version):
                run = self.client.create_run(self._experiment.experiment_id).info
                logged = log_evidence(
                    self.client, run, archive, ledger.moves[position], kept_review(archive, ledger, position)
                )
                self.client.set_terminated(run.run_id)
                rebuilt = f"*Rebuilt from eco_eval's store, where this is version {release.version}.*"
                logged = logged._replace(description=on_top([rebuilt], logged.description))
                if number:
                    self._add(number, logged)
                else:
                    number = self._create(logged, release.version)
            assert number is not None
            release.copy, told = number if number != release.version else None, f"version {release.version} was rebuilt"
            if release.copy:
                ledger.last_copy, told = number, f"{told}, as number {number} in MLflow"
                self.client.set_model_version_tag(self.model, str(number), "copy_of", str(release.version))
            ledger.moving = True
            ledger.save(self.store)
            self._tell(self._version(number), events[release.version])
            yield Check("rebuilt", told, fields={"version": str(release.version), "in_mlflow": str(number)})

    def _create(self, logged: Logged, own_number: int | None = None) -> int:
        """A new version, under the release's own number or one that has never been anyone's.

        MLflow only counts upwards, so the numbers in between are used up by versions that are deleted at once.
        """
        ledger, client, versions = self.ledger, self.client, versions_of(self.client, self.model)

        def fits(number: int) -> bool:
            return number == own_number or number >= ledger.next_number

        description = UNFINISHED + logged.description
        for number in filter(fits, versions):  # a promotion or repair that died may have left it
            left = self._version(number)
            if UNFINISHED in (left.description or "") and left.tags.get("evaluation") == logged.tags["evaluation"]:
                client.update_model_version(self.model, str(number), description)
                return number
        if not versions and aliases_of(client, self.model) is None:
            client.create_registered_model(self.model, description="Serving configs. Only eco-eval moves the aliases.")
        model_id: str | None
        source, model_id = f"models:/{logged.model_id}", logged.model_id
        registry = registry_uri(self.project)
        if registry != tracking_uri(self.project) and not registry.startswith(UNITY_CATALOG):
            source, model_id = f"runs:/{logged.run_id}/{SERVING_CONFIG}", None  # another server cannot look it up
        spent: list[int] = []
        while not (spent and fits(spent[-1])):
            made = client.create_model_version(
                self.model, source, logged.run_id, logged.tags, description=description, model_id=model_id
            )
            spent.append(int(made.version))
        for number in spent[:-1]:
            client.delete_model_version(self.model, str(number))
        link = json.dumps([{"name": self.model, "version": spent[-1]}])
        client.set_logged_model_tags(logged.model_id, {"mlflow.modelVersions": link})
        return spent[-1]

    def _add(self, number: int, logged: Logged) -> None:
        """Put a further promotion's evidence above what the version says."""
        version = self._version(number)
        for key in ({"override", "commit"} & version.tags.keys()) - logged.tags.keys():
            self.client.delete_model_version_tag(self.model, str(number), key)
        for key, value in logged.tags.items() - version.tags.items():
            self.client.set_model_version_tag(self.model, str(number), key, value)
        description = on_top([logged.description, "---", "**Earlier**"], version.description)
        self.client.update_model_version(self.model, str(number), description)

    def _version(self, number: int) -> Any:
        return self.client.get_model_version(self.model, str(number))

    def _version_of(self, release: Release) -> Any:
        """None if it has been deleted, or if its number is another candidate's in this registry."""
        version = unless_missing(self._version, release.in_mlflow)
        return version if version and version.tags.get("candidate", release.hash).endswith(release.hash) else None

    @cached_property
    def _experiment(self) -> Any:
        return experiment_of(self.project, self.client, self.ledger.name)
