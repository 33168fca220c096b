"""How a candidate's system differs from the champion's: its files, variables and packages, and the lines of a diff.

Variables and settings are named, and their values are never read back. Secrets are struck out of a file's text.
"""

import difflib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec

from eco_eval.dependencies.contents import ABSENT, settings_in
from eco_eval.dependencies.record import OPEN, OUTPUT, Dependencies, Dependency
from eco_eval.errors import BadInput
from eco_eval.files.git import git
from eco_eval.plan.plan import Plan
from eco_eval.secrets import REDACTED, is_secret, learn_secret, looks_generated, redactor

TARGET = "ecosystem.yaml (target)"
LARGEST_SOURCE, ALL_SOURCES = 200_000, 4_000_000
"""In bytes. A file beyond either limit is named when it changes, and has no diff."""
_GIVEN = re.compile(r"""(?<![\w-])([\w-]+)(?:["']\]?\s*[:=,]|["']\)(?=\s*[o|?])|\s*[:=])\s*""")
"""A name that is about to be given a value, in any language."""
_LOOKUP = re.compile(r"""[\w.]+[(\[]["'][A-Z\d_]+["'][)\]]+(?![\s)]*(?:or|\|\||\?\?))|\$\{\w+\}|process\.env\.\w+;?$""")
"""A value that only says which variable to read."""
_DOUBTFUL_NAME = re.compile(r"(pwd|(^|_)(pw|pass|auth|creds))$|(^|_)(password|secret)[_\d]", re.IGNORECASE)
_NO_LITERAL = re.compile(r"""([\d.]+|true|false|none)\s*($|[,)#])|[\w.]+\([^"']+$""", re.IGNORECASE)
"""What a doubtful name may be given and stay in view: a number, a switch, or a call with no text in it."""
_OPENERS = ("(", "[", "|", "|-", ">", ">-", "=", ":", "\\", '"""', "`")
_KEY_LIKE = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*|[\w+=-]{20,}")


class Change(msgspec.Struct, omit_defaults=True):
    """One thing that the two systems do not have alike."""

    kind: str
    """A `file`, `variable`, `setting`, `package`, `folder` or `upstream asset`."""
    name: str
    how: Literal["added", "removed", "changed"]
    before: str = ""
    """A package's version."""
    after: str = ""

    @property
    def text(self) -> str:
        versions = " to ".join(filter(None, [self.before, self.after]))
        return f"{self.kind} {self.name} {self.how}" + (f" ({versions})" if versions else "")


def changes_between(before: Dependencies, after: Dependencies) -> list[Change] | None:
    """What one run used that the other did not, or found otherwise. None if only one of them counted its project."""
    if before.has_project != after.has_project:
        return None
    then, now, changes = dict(_states(before)), dict(_states(after)), []
    for kind, name in sorted(then.keys() | now.keys()):
        old, new = then.get((kind, name), ABSENT), now.get((kind, name), ABSENT)
        if old != new and not {old, new} & {OUTPUT, OPEN}:
            versions = [state.replace(ABSENT, "") for state in (old, new) if kind == "package"]
            changes.append(
                Change(kind, name, "added" if old == ABSENT else "removed" if new == ABSENT else "changed", *versions)
            )
    return changes


def sources_of(plan: Plan, dependencies: Dependencies) -> dict[str, str]:
    """The text of the target's config, of the code that it imports, and of the system's files that git tracks.

    Other files are left out, since they often hold private settings or data. The texts are kept with a champion, so
    that a diff needs neither a clean checkout nor git's history.
    """
    folder = plan.ecosystem.folder
    for each in dependencies:
        for name, value in settings_in(str(folder / each.name)).items() if each.kind == "settings" else ():
            learn_secret(name, value)
    shown = set(plan.candidate.code)
    with suppress(BadInput):  # outside a checkout
        shown = set(git(folder, "ls-files", "-z", ":/").split("\0"))
    files = [each for each in dependencies if each.kind == "file" and each.name in shown and not each.rewritten]
    sources, room = {TARGET: json.dumps(plan.ecosystem.config.target, indent=2, default=str)}, ALL_SOURCES
    for each in sorted(files, key=lambda each: (each.idle, each.name)):
        with suppress(OSError, UnicodeDecodeError):
            if not (path := folder / each.name).is_symlink() and path.stat().st_size <= min(LARGEST_SOURCE, room):
                room -= len(content := path.read_bytes())
                sources |= {} if b"\0" in content else {each.name: content.decode()}
    redact = redactor()
    return {name: without_credentials(redact(text)) for name, text in sources.items()}


def without_credentials(text: str) -> str:
    """Strike out the rest of a line after a secret's name, and whatever reads like a generated key.

    If the line leaves its value open, the next line goes too.
    """
    lines, is_open = [], False
    for line in text.splitlines():
        start = 0 if is_open else next(_secrets_start(line), None)
        is_open = start is not None and line.rstrip().endswith(_OPENERS)
        lines.append(line if start is None else line[:start] + REDACTED)
    return _KEY_LIKE.sub(lambda match: REDACTED if _is_a_key(match[0]) else match[0], "\n".join(lines))


def source_diff(before: dict[str, str], after: dict[str, str], changes: list[Change]) -> str:
    """A unified diff of the target's config, and of each changed file whose text is known on both sides."""
    lines: list[str] = []
    for name, how in [(TARGET, "changed"), *((each.name, each.how) for each in changes if each.kind == "file")]:
        old, new = "" if how == "added" else before.get(name), "" if how == "removed" else after.get(name)
        if old is not None and new is not None:
            lines += difflib.unified_diff(old.splitlines(), new.splitlines(), f"a/{name}", f"b/{name}", lineterm="")
    return "\n".join(lines)


def serving_diff(before: dict[str, Any], after: dict[str, Any]) -> str:
    """The lines that differ, with `-` and `+`. A prompt is compared line by line."""
    lines = difflib.unified_diff(list(_flattened(before)), list(_flattened(after)), n=0, lineterm="")
    return "\n".join(f"{line[0]} {line[1:]}" for line in list(lines)[2:] if not line.startswith("@@"))


def _states(dependencies: Dependencies) -> Iterator[tuple[tuple[str, str], str]]:
    for each in dependencies:
        if each.kind in ("file", "variable", "package"):
            yield (each.kind, each.name), each.state
        elif each.kind == "names":
            yield ("folder", each.name), each.state
        elif each.kind == "settings":
            yield from ((("setting", f"{key} in {each.name}"), state) for state, key in _pairs(each))
        elif each.kind == "upstream":
            yield from ((("upstream asset", asset), version) for asset, version in _pairs(each))


def _pairs(dependency: Dependency) -> list[tuple[str, str]]:
    return [line.partition(" ")[::2] for line in dependency.state.splitlines()]


def _secrets_start(line: str) -> Iterator[int]:
    for given in _GIVEN.finditer(line):
        name, value = given[1].replace("-", "_"), line[given.end() : given.end() + 200]
        doubtful = _DOUBTFUL_NAME.search(name) and not _NO_LITERAL.match(value)
        if (doubtful or is_secret(name, value)) and not _LOOKUP.match(value):
            yield given.end()


def _is_a_key(word: str) -> bool:
    return word.startswith("-----BEGIN") or (looks_generated(word) and any(map(str.isdigit, word)))


def _flattened(config: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in sorted(config.items()):
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, str) and "\n" in value:
            yield from (f"{prefix}{key}: {line}" for line in value.splitlines())
        else:
            yield f"{prefix}{key}: {msgspec.json.encode(value).decode()}"
