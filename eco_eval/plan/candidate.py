"""The hash that says which exact configuration is being judged.

It is known before a run, so it covers only what can be told without running anything. What a run is then seen to use
is kept with that run: see `eco_eval.dependencies`.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from eco_eval.dependencies.contents import UNREADABLE, settings_in
from eco_eval.dependencies.files import is_env_file
from eco_eval.errors import BadInput
from eco_eval.golden.case import GoldenSet
from eco_eval.judges import judge_identity
from eco_eval.scorers.base import Scorer
from eco_eval.secrets import without_secrets
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import CONFIG_FILE, Ecosystem
from eco_eval.spec.models import ModelConfig
from eco_eval.store.digest import digest
from eco_eval.targets.base import Target

SCORING_PARTS = ("golden set", "smoke set", "metrics", "judge")
"""The parts of a candidate that can change without changing what the system answers."""
WATCHED_VARIABLE = re.compile(r"\$\{?(\w+)\}?")


class Candidate(msgspec.Struct):
    """One exact configuration of an ecosystem."""

    version: str
    hash: str
    system: str
    """The hash of the system alone (serving, target, code), without how it is measured.

    In a scorecard it also covers what the run was seen to depend on.
    """
    parts: dict[str, str]
    """The hash of each part, to say which one changed."""
    serving: dict[str, Any]
    judge: str | None
    code: dict[str, str] = {}
    """The hash of each of the folder's Python files that the target imports."""

    @property
    def key(self) -> str:
        return f"{self.version}-{self.hash}"

    @property
    def golden(self) -> str:
        return self.parts["golden set"]

    def changed_since(self, other: "Candidate") -> list[str]:
        return [name for name in self.parts | other.parts if self.parts.get(name) != other.parts.get(name)]


def identify(
    ecosystem: Ecosystem,
    settings: EvaluationConfig,
    target: Target,
    scorers: Sequence[Scorer],
    golden: GoldenSet,
    smoke: GoldenSet | None,
) -> Candidate:
    """Hash the configuration. Thresholds, the gate's mode and the version label change no score, and are left out."""
    folder = ecosystem.folder
    judged = any(scorer.judged for scorer in scorers)
    modules = ecosystem.code.files.contents.modules_in(folder, ecosystem.code.modules)
    code = {name: found for name, found in modules.items() if not ecosystem.code.files.ignores(name)}
    system = {
        "serving config": digest(ecosystem.serving),
        "target": digest([target.identity(folder), settings.run_mode]),
        "code": digest(code),
        "watched files": digest(dict(_watched_hashes(ecosystem, settings))),
    }
    parts = system | {
        "golden set": golden.version,
        "smoke set": smoke.version if smoke else "",
        "metrics": digest([{scorer.id: scorer.identity(folder) for scorer in scorers}, settings.cluster_by]),
        "judge": digest(judge_identity(ecosystem.judge)) if judged else "",
    }
    if simulator := simulator_for(settings, target, golden, smoke):
        parts["simulator"] = digest(simulator.identity())
    judge = ecosystem.judge.model if judged else None
    version = ecosystem.config.version
    ecosystem.code.files.contents.save()
    return Candidate(version, digest(parts)[:12], digest(system), parts, ecosystem.serving, judge, code)


def simulator_for(settings: EvaluationConfig, target: Target, *sets: GoldenSet | None) -> ModelConfig | None:
    """The simulator, if these cases would use it."""
    is_used = settings.simulator and target.takes_turns and any(cases and cases.needs_simulator for cases in sets)
    return settings.simulator if is_used else None


def measuring_files(ecosystem: Ecosystem, settings: EvaluationConfig) -> set[Path]:
    """The config, cases and labels. They say how the system is measured, and are not part of the system."""
    return {Path(os.path.abspath(ecosystem.folder / name)) for name in (CONFIG_FILE, *settings.files)}


def watched_files(ecosystem: Ecosystem, settings: EvaluationConfig) -> set[str]:
    """The absolute paths that the `watch` globs match."""
    folder, files = str(ecosystem.folder), set[str]()
    for index, pattern in enumerate(ecosystem.config.watch):
        if WATCHED_VARIABLE.fullmatch(pattern):
            continue
        if not (matches := glob.glob(pattern, root_dir=folder, recursive=True)):
            raise BadInput(ecosystem.source.fault(["watch", index], f"{pattern} matches no file. Fix or remove it."))
        for match in (os.path.normpath(os.path.join(folder, name)) for name in matches):
            files.update(map(str, Path(match).glob("**/[!.]*")) if os.path.isdir(match) else [match])
    state = f"{ecosystem.project.home}{os.sep}"
    files -= set(map(str, measuring_files(ecosystem, settings)))
    return {path for path in files if not path.startswith(state) and "__pycache__" not in path and os.path.isfile(path)}


def _watched_hashes(ecosystem: Ecosystem, settings: EvaluationConfig) -> Iterator[tuple[str, str]]:
    folder = f"{ecosystem.folder}{os.sep}"
    for path in watched_files(ecosystem, settings):
        name = path.removeprefix(folder) if path.startswith(folder) else os.path.relpath(path, folder)
        if not ecosystem.code.files.ignores(name):
            if (found := _watched_hash(ecosystem, path)) == UNREADABLE:
                raise BadInput(f"{path} cannot be read. It is part of the candidate, so make it readable.")
            yield name, found
    for match in filter(None, map(WATCHED_VARIABLE.fullmatch, ecosystem.config.watch)):
        yield match[0], digest([ecosystem.name, match[1], without_secrets(match[1], os.environ.get(match[1], ""))])


def _watched_hash(ecosystem: Ecosystem, path: str) -> str:
    if is_env_file(path):
        return digest(sorted((key, without_secrets(key, value)) for key, value in settings_in(path).items()))
    return ecosystem.code.files.contents.of(path).digest
