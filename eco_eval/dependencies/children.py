"""What a child process may depend on. Its reads cannot be seen, so it is taken to use the ecosystem's whole folder."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from eco_eval.dependencies.places import NOTE_OR_TEST, files_in
from eco_eval.dependencies.trail import Trail, look_at

SCRIPT = re.compile(r"\.(py|sh|bash|[cm]?[jt]sx?|rb|go|rs|java|kt|cs|php|pl|r|lua)$|/[^./]+$", re.IGNORECASE)
TOOLS = ("/usr/bin/", "/usr/local/bin/", "/bin/", f"{sys.prefix}/bin/", f"{sys.base_prefix}/bin/")
LONGEST_SCRIPT = 2**20
_VARIABLE = re.compile(r"""(?:\$\{?|\benv\.|(?:env|environ|var|variable)(?:\.get|\.fetch)?[(\[{]\s*["'])(\w+)""", re.I)


def note_child(trail: Trail, module: str, words: Iterable[str], settings: str = "") -> None:
    """Note the folder, the files among the command's `words`, and the variables that their scripts name."""
    named = [path for path in words if os.path.isfile(path) and _is_a_script_or_data(path)]
    if not trail.has_children:
        trail.has_children = True
        trail.note(module, "folder", trail.folder)
        files = list(look_at("folder", trail.folder))
        text = "\n".join([settings, *_scripts([*files, *named])])
        for path in (*files, *(path for path in files_in(trail.folder) if _is_mentioned_note(path, trail, text))):
            trail.note(module, "file", path)
        for name in sorted(set(_VARIABLE.findall(text))):
            if name.isupper():
                trail.note(module, "variable", name)
    for path in named:
        trail.note(module, "file", path)


def _is_a_script_or_data(path: str) -> bool:
    """The interpreter, or a tool such as `cat`, belongs to the machine."""
    return not (path.startswith(TOOLS) or re.fullmatch(r"(python|node)[\d.]*", os.path.basename(path)))


def _scripts(paths: Iterable[str]) -> Iterator[str]:
    for path in filter(SCRIPT.search, paths):
        with suppress(OSError), open(path, errors="replace") as file:
            yield file.read(LONGEST_SCRIPT)


def _is_mentioned_note(path: str, trail: Trail, text: str) -> bool:
    """prompt.md looks like a note, and the script that names it says otherwise."""
    if not NOTE_OR_TEST.search(path[len(trail.folder) + 1 :]):
        return False
    file = Path(path)
    is_document = file.suffix in (".md", ".rst", ".txt")
    by_suffix = is_document and re.search(rf"""[*}}"'`]\{file.suffix}\b""", text)
    in_folder = is_document and re.search(rf"""["'/ ]{re.escape(file.parent.name)}["'/]""", text)
    return bool(file.name in text or by_suffix or (in_folder and str(file.parent) != trail.folder))
