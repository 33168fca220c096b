"""The ecosystems that the web app serves. Nothing here loads users' code, or remembers a verdict."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi import Path as InPath

from eco_eval.api.browsing import gate_or_why_not
from eco_eval.api.evaluate import gate_on
from eco_eval.errors import BadInput, EcoEvalError
from eco_eval.files.location import read_location, read_text
from eco_eval.files.rows import MAX_FILE_BYTES
from eco_eval.gate.assess import without_an_evaluation
from eco_eval.gate.decision import Decision
from eco_eval.golden.case import GoldenSet
from eco_eval.golden.read import parse_golden_set
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.reports.run_view import RunView, view_run
from eco_eval.results.archive import Archive
from eco_eval.spec.ecosystem import CONFIG_FILE, MAX_CONFIG_BYTES, Ecosystem, NameTaken, find_ecosystems
from eco_eval.spec.validation import NAME
from eco_eval.store.project import Project
from eco_eval.web.dagster_client import DagsterClient
from eco_eval.web.rendering import page_templates

_NAME_LINE = re.compile(r"""^name: +["']?([^\s"']+)""", re.MULTILINE)


class Workspace:
    """The served ecosystems, with their store.

    Every request reads the files again. Only a parsed golden set is cached, for as long as its bytes are the same.
    """

    def __init__(self, root: Path, dagster_url: str, mlflow_url: str) -> None:
        self.root, self.project = root, Project.of(root)
        self.store = self.project.store
        self.dagster, self.mlflow_url = DagsterClient(dagster_url, root), mlflow_url
        self._warmed: dict[str, list[str]] = {}
        self._parsed: dict[str, tuple[object, GoldenSet]] = {}

    def ecosystems(self) -> list[tuple[str, Ecosystem | BadInput]]:
        """Each ecosystem with its id, which is its name.

        If that is unreadable or taken, the id is the folder's name.
        """
        found = find_ecosystems(self.root)
        taken = {each.name for each in found.values() if isinstance(each, Ecosystem)}
        return [
            (each.name if isinstance(each, Ecosystem) else _id_of_malformed(folder, each, taken), each)
            for folder, each in found.items()
        ]

    def find(self, id: str) -> Ecosystem | BadInput:
        """An id is only ever looked up among those found, so it never becomes a path."""
        matches = [each for name, each in self.ecosystems() if name == id]
        if not matches:
            raise HTTPException(404, f"There is no ecosystem {id!r} in {self.root}.")
        # If two folders have this name, return the error: a copy must not pass the gate for the original.
        return max(matches, key=lambda each: isinstance(each, BadInput))

    def plan(self, ecosystem: Ecosystem) -> Plan:
        return compile_plan(ecosystem, verify=False, read=self._read_cases)

    def cases(self, ecosystem: Ecosystem) -> GoldenSet | None:
        """The golden set, even if the config does not fit it. None if its file is damaged or gone."""
        location = golden_file(ecosystem)
        with suppress(BadInput):
            return self._read_cases(location, ecosystem.config.inputs)
        return None

    def fault(self, ecosystem: Ecosystem) -> BadInput | None:
        """Why an ecosystem whose config can be read has no plan. An earlier version of its cases may mend that."""
        try:
            if ecosystem.config.evaluation:
                self.plan(ecosystem)
        except BadInput as error:
            return error
        return None

    def can_be_mended(self, id: str | None) -> bool:
        return any(name == id and isinstance(each, Ecosystem) and self.fault(each) for name, each in self.ecosystems())

    def gate(self, plan: Plan) -> Decision:
        return gate_on(plan, self.store)

    def assess(self, ecosystem: Ecosystem) -> Decision:
        """What `eco-eval gate` answers."""
        return self.gate(self.plan(ecosystem)) if ecosystem.config.evaluation else without_an_evaluation(ecosystem)

    def gated_view(self, plan: Plan, evaluation: str | None = None, against: str | None = None) -> RunView:
        """For programs: the run that was asked for, or else the current candidate's and never another's."""
        return view_run(plan, self.gate(plan), evaluation, against, store=self.store)

    def view(self, plan: Plan, evaluation: str | None = None, against: str | None = None) -> RunView:
        """The run that was asked for, or else the most useful one there is to show."""
        today = gate_or_why_not(plan)
        return view_run(plan, today, evaluation or None, against, store=self.store, of_any_candidate=True)

    def warm_up(self) -> None:
        """Compile the templates and read each ecosystem's newest results, so that the first visitor need not wait."""
        for name in page_templates().list_templates(["html"]):
            page_templates().get_template(name)
        for _, found in self.ecosystems():
            with suppress(EcoEvalError):
                if isinstance(found, Ecosystem) and found.config.evaluation:
                    self._read_ahead(found)

    def _read_ahead(self, ecosystem: Ecosystem) -> None:
        evaluations = Archive(self.store, ecosystem.name).evaluation_ids()
        if self._warmed.get(ecosystem.name) != evaluations:
            self._warmed[ecosystem.name] = evaluations
            if (run := self.view(self.plan(ecosystem))).scorecard:
                _ = run.index.texts, run.index.asked.labels

    def _read_cases(self, location: str, types: Mapping[str, str]) -> GoldenSet:
        # Compare the content. An edit can leave a file's time and size unchanged, and the gate would then be stale.
        content = read_location(location, MAX_FILE_BYTES)
        state, known = (hashlib.sha256(content).digest(), dict(types)), self._parsed.get(location)
        if not known or known[0] != state:
            known = self._parsed[location] = state, parse_golden_set(content, location, types)
        return known[1]


def golden_file(ecosystem: Ecosystem) -> str:
    if not ecosystem.config.evaluation:
        raise BadInput(f"{ecosystem.name} is not evaluated, so it has no golden set.")
    return ecosystem.locate(ecosystem.config.evaluation.golden_set)


def _id_of_malformed(folder: Path, error: BadInput, taken: set[str]) -> str:
    """Its releases are kept under its name, and a rollback must still find them."""
    with suppress(BadInput):
        written = _NAME_LINE.search(read_text(folder / CONFIG_FILE, MAX_CONFIG_BYTES))
        if written and re.match(NAME, written[1]) and (isinstance(error, NameTaken) or written[1] not in taken):
            return written[1]
    return folder.name


def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


Served = Annotated[Workspace, Depends(_workspace)]
Id = Annotated[str, InPath(description="The ecosystem's name.")]


def _ecosystem(workspace: Served, id: Id) -> Ecosystem:
    if isinstance(found := workspace.find(id), BadInput):
        raise found
    return found


Chosen = Annotated[Ecosystem, Depends(_ecosystem)]


def _plan(workspace: Served, ecosystem: Chosen) -> Plan:
    return workspace.plan(ecosystem)


Planned = Annotated[Plan, Depends(_plan)]
