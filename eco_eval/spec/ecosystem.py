"""Finds and loads ecosystems, and changes their `serving` for `--set`, a sweep's variants and a router's modes."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from eco_eval.dependencies.files import ProjectFiles
from eco_eval.errors import BadInput
from eco_eval.files.location import read_text
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.yaml_file import Location, YamlFile
from eco_eval.messages import Message
from eco_eval.secrets import VARIABLE, expand, holds_secret
from eco_eval.spec.config import EcosystemConfig
from eco_eval.spec.models import JudgeConfig, Lesson, judge_override, read_lessons
from eco_eval.spec.validation import suggest, validate
from eco_eval.store.project import Project, existing_home
from eco_eval.workers import REFERENCE
from eco_eval.workers.interpreter import Interpreter
from eco_eval.workers.user_code import UserCode

CONFIG_FILE = "ecosystem.yaml"
MAX_CONFIG_BYTES = 2**20
NO_SECRETS = (
    "serving is stored and shown in MLflow, so it holds no secret and only `build` reads a variable. "
    "Write the value, or for a secret the variable's bare name, for your target to read."
)


class NameTaken(BadInput):
    """A valid ecosystem has the name of an earlier one."""


@dataclass(frozen=True)
class Ecosystem:
    """A folder and its validated config."""

    folder: Path
    config: EcosystemConfig
    source: YamlFile
    serving: dict[str, Any]
    """`config.serving` with its files read and its `build` filled in."""
    project: Project
    code: UserCode
    overrides: dict[str, Any] = field(default_factory=dict)
    """The keys of `serving` that were changed from outside the file, such as by `--set`."""
    lessons: dict[str, Lesson] = field(default_factory=dict)
    """Read from the file that `judge.lessons` names."""

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def judge(self) -> JudgeConfig:
        """The configured judge, with the model that JUDGE_MODEL names and with its lessons."""
        judge = self.config.evaluation.judge if self.config.evaluation else JudgeConfig()
        model = judge_override() or judge.model
        return judge.model_copy(update={"model": model}).taught(self.lessons)

    def locate(self, path: str) -> str:
        """A path from the config as an absolute path; an s3:// URL as it is."""
        return path if path.startswith("s3://") else str(self.folder / path)


EcosystemLike = str | Path | Ecosystem
"""An ecosystem's folder, or what `api.with_serving` made of one."""


def load_ecosystem(folder: EcosystemLike, text: str | None = None, project: Project | None = None) -> Ecosystem:
    """Read a folder's ecosystem.yaml, or `text` in its place. `project` is for a copy of the folder."""
    if isinstance(folder, Ecosystem):
        return folder
    path = Path(folder) if Path(folder).name == CONFIG_FILE else Path(folder, CONFIG_FILE)
    if text is None and not path.is_file():
        raise BadInput(
            f"{path} does not exist. Name an ecosystem's folder, or start one with `eco-eval init {folder}`."
        )
    source = YamlFile(str(path), read_text(path, MAX_CONFIG_BYTES) if text is None else text)
    try:
        config = validate(EcosystemConfig, _version_as_typed(source), source)
    except BadInput as invalid:
        raise BadInput([*source.repeated_keys, *invalid.messages]) from None
    faults: list[Message] = []
    if config.evaluation is None:
        faults += _traces_of_evaluation(source, source.data, [])
    root = path.parent.resolve()
    serving = resolve_serving(config.serving, root, source, ["serving"], faults)
    if faults or source.repeated_keys:
        raise BadInput([*source.repeated_keys, *faults])
    lessons = config.evaluation and config.evaluation.judge.lessons
    taught = read_lessons(root / lessons).metrics if lessons else {}
    project = project or Project.of(root, config.name)
    return Ecosystem(root, config, source, serving, project, _code_of(root, config, project), lessons=taught)


def _code_of(folder: Path, config: EcosystemConfig, project: Project) -> UserCode:
    """The target is validated later, so nothing here may fail on a wrong one."""
    target, traffic = config.target or {}, [config.monitoring.traffic] if config.monitoring else []
    beside = [*(config.evaluation.files if config.evaluation else ()), *traffic]
    files, named = ProjectFiles(folder, project, config.ignore, beside), target.get("interpreter")
    references = [text for key, text in _texts(target) if key in ("python", "tools") and re.fullmatch(REFERENCE, text)]
    modules, serving = [each.partition(":")[0] for each in references], [text for _, text in _texts(config.serving)]
    return UserCode(config.name, files, Interpreter(named and str(named), files), modules, serving)


def _texts(value: Any, key: object = None) -> Iterator[tuple[object, str]]:
    """Each text at any depth, with its key."""
    if isinstance(value, str):
        yield key, value
    for inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from _texts(inner[1], inner[0])


def resolve_serving(value: Any, folder: Path, source: YamlFile, location: Location, faults: list[Message]) -> Any:
    """Replace `{file: PATH}` by the file's text and fill in `build`. What goes wrong is added to `faults`."""
    try:
        match value:
            case {"file": str(path), **others} if not others and len(location) > 1:
                return _unless_secret(read_text(folder / path, MAX_CONFIG_BYTES), location)
            case dict():
                return {k: resolve_serving(v, folder, source, [*location, k], faults) for k, v in value.items()}
            case list():
                return [resolve_serving(v, folder, source, [*location, i], faults) for i, v in enumerate(value)]
            case str() if list(location) == ["serving", "build"]:
                return expand(value)
            case str() if VARIABLE.fullmatch(value):
                raise BadInput(NO_SECRETS)
            case str():
                return _unless_secret(value, location)
    except BadInput as error:
        faults.append(source.fault(location, str(error)))
    return value


def find_ecosystems(root: Path) -> dict[Path, Ecosystem | BadInput]:
    """Each ecosystem in or directly below `root`. A malformed one gives its error, and the others still load."""
    found: dict[Path, Ecosystem | BadInput] = {}
    taken: dict[str, Path] = {}
    for path in sorted([*root.glob(CONFIG_FILE), *root.glob(f"[!.]*/{CONFIG_FILE}")]):
        try:
            ecosystem = load_ecosystem(path)
            if (first := taken.setdefault(identifier(ecosystem.name), path)) != path:
                raise NameTaken(ecosystem.source.fault(["name"], f"{first} has this name too. Rename one."))
            found[path.parent] = ecosystem
        except BadInput as error:
            found[path.parent] = error
    return found


def shared_project(root: Path) -> Project:
    """The one project that the ecosystems in `root` are in, for a server that shows them all."""
    if os.environ.get("ECO_EVAL_HOME"):
        return Project.of(root)
    homes = {existing_home(folder) or Project.of(root).home: folder for folder in find_ecosystems(root)}
    if len(homes) > 1:
        places = "; ".join(f"{folder.name} in {each}" for each, folder in homes.items())
        raise BadInput(
            f"The ecosystems in {root} keep their histories in different places ({places}). "
            "Name one ecosystem's folder, or choose a history with ECO_EVAL_HOME."
        )
    return Project(*homes) if homes else Project.of(root)


def identifier(name: str) -> str:
    """The name in the letters that Dagster allows."""
    return "".join(letter if letter.isascii() and letter.isalnum() else "_" for letter in name)


def _version_as_typed(source: YamlFile) -> Any:
    """`version: 1.10` is a label, not the number 1.1."""
    if (node := source.node(["version"])) and isinstance(source.data["version"], float):
        return {**source.data, "version": node.value}
    return source.data


def _unless_secret(text: str, location: Location) -> str:
    key = next(step for step in reversed(location) if isinstance(step, str))
    if holds_secret(key, text.strip()):
        raise BadInput(NO_SECRETS)
    return text


def _traces_of_evaluation(source: YamlFile, value: Any, location: Location) -> Iterator[Message]:
    """Find a misplaced `evaluation` block. A file without one is not gated, so a typo must not pass for that."""
    move = "Start the `evaluation:` block at the left margin, with its keys indented below it."
    if isinstance(value, str) and re.search(r"^\s*golden_set:", value, re.MULTILINE):
        yield source.fault(location, f"the evaluation's keys have become part of this text. {move}")
    for key, item in value.items() if isinstance(value, dict) else ():
        is_block = item is None or isinstance(item, dict)
        if key == "evaluation" and not location:
            yield source.fault([key], "is empty. Give it a golden_set and metrics, or remove it to go without a gate.")
        elif key in ("golden_set", "smoke_set") or (is_block and _reads_as_evaluation(key)):
            yield source.fault([*location, key], f"is inside `{location[0]}`, where it has no effect. {move}")
        else:
            yield from _traces_of_evaluation(source, item, [*location, key])


def _reads_as_evaluation(key: str) -> bool:
    return bool(difflib.get_close_matches(key.lower(), ["evaluation"], cutoff=0.85))


def overridden(ecosystem: Ecosystem, overrides: Mapping[str, Any], location: Location | None = None) -> Ecosystem:
    """The ecosystem with these keys of `serving` changed. A key may be dotted, and must be there already.

    `location` is where the config has the overrides. Without one they are taken to come from `--set`.
    """
    serving, faults = ecosystem.serving, list[str | Message]()
    for key, value in overrides.items():
        unresolved: list[Message] = []
        resolved = resolve_serving(value, ecosystem.folder, ecosystem.source, ["serving", *key.split(".")], unresolved)
        problems = [fault.fields["without_key"] for fault in unresolved]
        if key not in (known := list(_keys(serving))):
            hint = suggest(key, known) if known else "Add it there first, with its usual value."
            problems.append(f"`serving` has no such key. {hint}")
        else:
            serving = _with_value(serving, key, resolved)
        for problem in problems:
            faults.append(ecosystem.source.fault([*location, key], problem) if location else f"--set {key}: {problem}")
    if faults:
        raise BadInput(faults)
    return replace(ecosystem, serving=serving, overrides={**ecosystem.overrides, **overrides})


def read_setting(ecosystem: Ecosystem, key: str, text: str) -> Any:
    """The value in `--set KEY=TEXT`. It is YAML, except that what is text in `serving` stays text."""
    current = lookup(ecosystem.serving, key)
    if current is MISSING or (isinstance(current, str) and not text.replace(" ", "").startswith("{file:")):
        return text
    value = YamlFile(f"--set {key}", text).data
    if isinstance(current, bool | int | float) and isinstance(value, str):
        raise BadInput(
            f"--set {key}: {text!r} is text, and `serving` has {as_text(current)} there. Give a value like it."
        )
    return value


def overlay(base: Any, override: Any) -> Any:
    """Mappings are merged key by key. Anything else is replaced."""
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: overlay(base.get(key), value) for key, value in override.items()}
    return override


def _with_value(serving: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    if key in serving:
        return serving | {key: overlay(serving[key], value)}
    parent = next(name for name in serving if key.startswith(f"{name}."))
    return serving | {parent: _with_value(serving[parent], key.removeprefix(f"{parent}."), value)}


def _keys(serving: dict[str, Any]) -> Iterator[str]:
    for key, value in serving.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _keys(value))
