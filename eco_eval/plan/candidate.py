"""The hash that says which exact configuration is being judged."""

import glob
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.golden.case import GoldenSet
from eco_eval.judges import judge_identity
from eco_eval.scorers.base import Scorer
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import CONFIG_FILE, Ecosystem
from eco_eval.spec.models import ModelConfig
from eco_eval.store import home
from eco_eval.store.digest import digest
from eco_eval.targets.base import Target
from eco_eval.user_code import source_files


class Candidate(msgspec.Struct):
    """One exact configuration of an ecosystem."""

    version: str
    hash: str
    system: str
    """The hash of the system alone (serving, target, code), without how it is measured."""
    parts: dict[str, str]
    """The hash of each part, to say which one changed."""
    serving: dict[str, Any]
    judge: str | None
    code: dict[str, str] = {}
    """The hash of each Python file."""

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
    """Thresholds, the gate's mode and the version label change no score, and so are left out."""
    folder = ecosystem.folder
    judged = any(scorer.judged for scorer in scorers)
    code = _hash_files(folder, source_files(folder))
    system = {
        "serving config": digest(ecosystem.serving),
        "target": digest([target.identity(folder), settings.run_mode]),
        "code": digest(code),
        "watched files": digest(_hash_files(folder, watched_files(ecosystem, settings))),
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
    return Candidate(version, digest(parts)[:12], digest(system), parts, ecosystem.serving, judge, code)


def simulator_for(settings: EvaluationConfig, target: Target, *sets: GoldenSet | None) -> ModelConfig | None:
    """The simulator, if these cases would use it."""
    is_used = settings.simulator and target.takes_turns and any(cases and cases.needs_simulator for cases in sets)
    return settings.simulator if is_used else None


def watched_files(ecosystem: Ecosystem, settings: EvaluationConfig) -> set[Path]:
    """What the `watch` globs match."""
    folder, files = ecosystem.folder, set()
    for index, pattern in enumerate(ecosystem.config.watch):
        matches = [folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True)]
        if not matches:
            raise BadInput(ecosystem.source.fault(["watch", index], f"{pattern} matches no file. Fix or remove it."))
        files |= {path for match in matches for path in (match, *match.glob("**/[!.]*")) if path.is_file()}
    # A wide glob must not count the measuring as part of the system.
    measuring = {folder / name for name in (CONFIG_FILE, settings.golden_set, settings.smoke_set) if name}
    state = home()
    return {path for path in files - measuring if state not in path.parents and "__pycache__" not in path.parts}


def _hash_files(folder: Path, paths: Iterable[Path]) -> dict[str, str]:
    hashes = {}
    for path in paths:
        try:
            with path.open("rb") as file:
                hashes[str(path).removeprefix(str(folder))] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}. It is part of the candidate, so it must be readable.") from error
    return hashes
