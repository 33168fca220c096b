"""Evaluates another git commit on today's cases. Its outputs are scored later, by today's metrics."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from eco_eval.dependencies.contents import COPY_PREFIX, settings_in
from eco_eval.dependencies.files import is_env_file, is_secret_file
from eco_eval.dependencies.record import OUTPUT, Dependencies, Dependency
from eco_eval.errors import BadInput, CannotMeasure, StoreError
from eco_eval.files.git import git
from eco_eval.files.location import read_text
from eco_eval.files.yaml_file import YamlFile
from eco_eval.gate.baseline_file import baseline_archive
from eco_eval.gate.checkout import LOCK_FILES, Checkout
from eco_eval.gate.evaluation import evaluate
from eco_eval.gate.evidence import Champion, Commit
from eco_eval.gate.runs import RunOptions, has_expired
from eco_eval.golden.case import GoldenSet
from eco_eval.golden.read import read_golden_set
from eco_eval.messages import Message
from eco_eval.plan.compile import compile_plan, conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.progress import track
from eco_eval.results.archive import Archive
from eco_eval.run.dependencies import DependencyLog, known_systems
from eco_eval.run.spending import Spending
from eco_eval.scorers.base import Sample, Score, Scorer
from eco_eval.scorers.fields import Fields
from eco_eval.secrets import without_secrets
from eco_eval.spec.ecosystem import CONFIG_FILE, MAX_CONFIG_BYTES, Ecosystem, load_ecosystem
from eco_eval.store import Store
from eco_eval.store.base import FORMAT
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key
from eco_eval.store.project import git_root
from eco_eval.workers.processes import scratch_folder
from eco_eval.workers.user_code import Copy

OF_THE_SYSTEM = ("target", "serving", "version", "watch", "ignore", "inputs")
HOW_IT_IS_CALLED = {"run_mode", "timeout", "max_error_rate", "simulator"}


class Answered(Scorer):
    """Stands in for today's metrics, and says where they look for the answer."""

    fields: Fields

    def score(self, sample: Sample) -> Score:
        return Score(1.0)


class CommitBaseline:
    """One commit as a baseline for today's candidate. Its run is kept in the store, so it can be resumed and reused."""

    def __init__(self, plan: Plan, store: Store, ref: str) -> None:
        self._today, self._store, self._ref, self._commit = plan, store, ref, _resolve(plan, ref)
        latest = Archive(store, plan.name).run_ids()[:1]
        logs = {each.name for run in latest for each in DependencyLog(plan, store).of(run) if each.state == OUTPUT}
        self._checkout = Checkout(plan.ecosystem, plan.target.is_local, logs)
        config, settings = plan.ecosystem.config, plan.settings
        asked = sorted((case.name, digest(case.asked)) for case in plan.golden.cases)
        calling = settings.model_dump(mode="json", include=HOW_IT_IS_CALLED), settings.most_replicates
        self.id = "commit-" + digest(
            [FORMAT, self._commit, asked, calling, config.setup, config.ignore, [*self._lent()]]
        )
        self._archive = baseline_archive(store, plan, self.id)
        self._plan: Plan | None = None

    def note_changes(self) -> None:
        """It borrows today's packages, unless `setup` installs its own."""
        checkout, today = self._checkout, self._today
        borrows = today.target.is_local and not _installs(today.ecosystem.config.setup)
        locks = checkout.changed(self._commit, *LOCK_FILES) if borrows else {}
        repinned = checkout.repinned(self._commit, locks) if locks else []
        self._note(changed_files=[*checkout.changed(self._commit).values()], changed_locks=[*locks], repinned=repinned)

    def is_known(self) -> bool:
        """Whether an earlier command evaluated it, and nothing that it depends on has changed since."""
        if not (run_id := self._noted().evaluation):
            return False
        log = DependencyLog(replace(self._today, ecosystem=self._renamed(self._today.ecosystem)), self._store)
        return not (has_expired(self._today, self._archive.run(run_id).started) or log.present.changes(log.of(run_id)))

    @contextmanager
    def checked_out(self) -> Iterator[None]:
        """All that can go wrong before a call is made does so here. The copy lasts for the block."""
        with ExitStack() as stack:
            self._note(evaluation=None)
            with self._blamed(), track(f"Checking out git:{self._ref}"):
                self._copy = stack.enter_context(scratch_folder(COPY_PREFIX)) / self._checkout.root.name
                self._plan = self._prepare(self._copy)
                stack.enter_context(self._plan.ecosystem.code)
            yield

    def evaluate(self) -> float:
        """Call it, and give what that cost."""
        assert self._plan is not None
        plan, archive, before = self._plan, self._archive, self._spent()
        with self._blamed(), track(f"Evaluating git:{self._ref}"):
            plan.check_target()
            decision = evaluate(plan, archive, Champion(), RunOptions())
            if not decision.scorecard or decision.gate.decision == "unmeasured":
                raise CannotMeasure(f"{decision.gate.findings[0].problem.rstrip('.')}.")
            self._checkout.require_own_files(plan.ecosystem.code.observation, self._copy, self._setup)
        self._note(evaluation=decision.scorecard.evaluation)
        return self._spent() - before

    def _prepare(self, copy: Path) -> Plan:
        today, checkout = self._today, self._checkout
        checkout.export(self._commit, copy)
        folder = Path(checkout.moved(str(today.ecosystem.folder), copy))
        then = self._config_in(folder)
        checkout.lend(copy)
        setups = [each for each in (then.get("setup"), today.ecosystem.config.setup) if each]
        self._setup = max(setups, key=_installs, default=None)  # the commit's own, unless only today's installs
        # What `serving` names may itself have to be built.
        text, without_serving = json.dumps(self._config(then)), json.dumps(self._config(then) | {"serving": {}})
        code = load_ecosystem(folder, without_serving, today.ecosystem.project).code
        here = Path(checkout.moved(os.getcwd(), copy)) if Path.cwd().is_relative_to(checkout.root) else copy
        interpreter, variables = checkout.interpreter(copy, self._setup), checkout.variables(copy)
        if interpreter is not today.ecosystem.code.interpreter:
            variables |= dict.fromkeys(
                ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(Path(interpreter.path).parents[1])
            )
        place = Copy(code.files, interpreter, here if here.is_dir() else copy, variables)
        code = replace(today.ecosystem.code, modules=code.modules, copy=place, on_stop=lambda: None)
        committed = {
            place.files.name_of(at): place.files.contents.of(at).digest
            for at in place.files.walk(place.files.root, True)
        }
        checkout.build(code, self._setup, copy)
        ecosystem = load_ecosystem(folder, text, today.ecosystem.project)
        ecosystem = replace(ecosystem, code=replace(code, serving=ecosystem.code.serving))
        golden = self._with_removed_cases(
            read_golden_set(ecosystem.locate(then["evaluation"]["golden_set"]), ecosystem.config.inputs)
        )
        plan = compile_plan(
            ecosystem,
            read=lambda path, types: golden if path == ecosystem.locate("golden") else read_golden_set(path, types),
        )
        self._note_system(plan, committed)
        scorers: list[Scorer] = [Answered(id="answered", fields=conventional_fields(today.scorers))]
        return replace(plan, ecosystem=self._renamed(ecosystem), scorers=scorers)

    def _config_in(self, folder: Path) -> dict[str, Any]:
        if not (folder / CONFIG_FILE).is_file():
            raise BadInput(f"it has no {CONFIG_FILE} in this folder. Name a later commit, or leave --baseline out.")
        then, today = YamlFile(CONFIG_FILE, read_text(folder / CONFIG_FILE, MAX_CONFIG_BYTES)).data, self._today
        if not isinstance(then, dict) or then.get("name") != today.name:
            raise BadInput(f"this folder was not the ecosystem {today.name} then. Name another commit.")
        now = today.ecosystem.source.data
        is_a_service = today.target.is_remote and "chat" not in now["target"] and not today.ecosystem.overrides
        if is_a_service and all(then.get(key) == now.get(key) for key in ("target", "serving")):
            raise BadInput(
                "it would call the same service with the same config, and so compare it with itself. Give the target "
                "a `start` command, or use `eco-eval baseline DIR --out FILE` while the older service runs."
            )
        if not isinstance(then.get("evaluation"), dict) or "golden_set" not in then["evaluation"]:
            then["evaluation"] = {"golden_set": today.ecosystem.locate(today.settings.golden_set)}
        return then

    def _config(self, then: dict[str, Any]) -> dict[str, Any]:
        """That commit's system and smoke set, with today's way of calling it."""
        settings = self._today.settings
        evaluation = settings.model_dump(
            mode="json", include={*HOW_IT_IS_CALLED, "concurrency", "max_cost"}, exclude_unset=True
        )
        evaluation |= {"golden_set": "golden", "smoke_set": then["evaluation"].get("smoke_set")}
        evaluation |= {"replicates": settings.most_replicates}
        evaluation |= {"metrics": [{"id": "answered", "scorer": "regex", "field": "*", "pattern": "."}]}
        system = {key: then[key] for key in OF_THE_SYSTEM if key in then}
        return {"name": self._today.name, "evaluation": evaluation, **system}

    def _with_removed_cases(self, then: GoldenSet) -> GoldenSet:
        """A case that is gone, or asks something else now, stays as it was. The comparison then misses it."""
        now = {case.name: case for case in self._today.golden.cases}
        self._note(cases=len(then.cases))
        lost = {case.name: case for case in then.cases if case.name not in now or now[case.name].asked != case.asked}
        cases = [*(now | lost).values()]
        return GoldenSet(cases, self._today.golden.source, [*self._today.golden.lines, *[0] * len(lost)][: len(cases)])

    def _note_system(self, plan: Plan, files: dict[str, str]) -> None:
        """This store may have seen the same files in their own pull request. If so, their peaks still hold."""
        known, agreeing = known_systems(self._store, self._today.name, plan.candidate.system), [plan.candidate.system]
        for system, key in known.items():
            used = Dependencies(self._store.load(key, list[Dependency]))
            if all(each.state == files[each.name] for each in used if each.kind == "file" and each.name in files):
                agreeing.append(system)
        self._note(systems=agreeing)

    def _noted(self) -> Commit:
        return self._store.find(Key.BASELINE_COMMIT(self._archive.ecosystem), Commit) or Commit()

    def _note(self, **news: object) -> None:
        self._store.save(Key.BASELINE_COMMIT(self._archive.ecosystem), msgspec.structs.replace(self._noted(), **news))

    def _lent(self) -> Iterator[object]:
        project = self._today.ecosystem.code.files
        for path in self._checkout.lent:
            if is_env_file(path):
                yield [(key, without_secrets(key, value)) for key, value in settings_in(path).items()]
            elif not is_secret_file(path):
                yield project.name_of(path), project.contents.of(path).digest
        yield project.contents.of(os.path.join(project.root, "node_modules", ".package-lock.json")).digest

    def _renamed(self, ecosystem: Ecosystem) -> Ecosystem:
        """Under this name, all that is stored of it stays apart from the ecosystem's own history."""
        return replace(ecosystem, config=ecosystem.config.model_copy(update={"name": self._archive.ecosystem}))

    def _spent(self) -> float:
        archive, plan = self._archive, self._today
        bills = [Spending(plan, self._store, archive.key(run_id, "usage")) for run_id in archive.run_ids()]
        return sum(bill.total(role).cost for bill in bills for role in ("target", "simulator"))

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except (BadInput, CannotMeasure) as error:
            last, copy = error.messages[-1], str(getattr(self, "_copy", "\0"))
            problem = f"The baseline git:{self._ref}: {error.worded({}).replace(copy, self._ref)}"
            kind = BadInput if isinstance(error, BadInput) else CannotMeasure
            raise kind(Message(last.kind, problem, last.step, fields=last.fields)) from None


def _installs(setup: str | None) -> bool:
    return bool(re.search(r"\b(install|sync|ci)\b", setup or ""))


def _resolve(plan: Plan, ref: str) -> str:
    if not git_root(plan.ecosystem.folder):
        raise BadInput(f"git:{ref}: {plan.ecosystem.folder} is not in a git checkout. Name a baseline file instead.")
    try:
        return git(plan.ecosystem.folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except BadInput as error:
        fix = "Fetch it first, as in `git fetch --depth 1 origin main`, and then use git:FETCH_HEAD."
        raise BadInput(f"git:{ref}: this checkout has no such commit. {fix} ({error})") from None
