"""Changes to `serving` that are not written there: `--set`, the variants of a sweep, and the modes of a router."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.yaml_file import Location, YamlFile
from eco_eval.messages import Message
from eco_eval.spec.ecosystem import Ecosystem, resolve_serving
from eco_eval.spec.validation import suggest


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
