"""Which files and variables can be part of a user's system, and which belong to the machine or to the people."""

import glob
import os
import re
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from eco_eval.store.homes import HOME_NAME, home

MACHINE_VARIABLE = re.compile(
    r"PATH|PYTHONPATH|HOME|PWD|OLDPWD|TMPDIR|TMP|USER|USERNAME|LOGNAME|HOSTNAME|SHELL|TERM|COLUMNS|VIRTUAL_ENV"
    r"|(\w+_)?LOG_?LEVEL|GITHUB_(RUN_\w+|JOB|ACTOR|WORKSPACE)|CI_(JOB|PIPELINE)_\w+|(ECO_EVAL|DAGSTER|PYTEST|RUNNER)_\w+"
)
LOG = re.compile(r"\.log(\.[\d-]+)?$|(^|/)logs?/", re.IGNORECASE)
NAMED_LIKE_A_LOG = re.compile(r"(^|[/_.-])(logs?|traces?|audit)([_.-][^/]*)?$|(^|/)logs?/", re.IGNORECASE)
"""This is enough only for a file that the run has written: audit_rules.txt is no log."""
NOTE_OR_TEST = re.compile(
    r"(^|/)(readme|notes?|todo|changelog|license|contributing)(\.(md|txt|rst))?$|^[^/]+\.(md|rst|ipynb)$"
    r"|^(__)?(tests?|notes)(__)?(/|$)|(^|/)(test_[^/]*\.(py|sh)|conftest\.py|[^/]*[_.](test|spec)\.(py|[jt]sx?|go|rb|sh))$",
    re.IGNORECASE,
)
"""Matched against a path from the ecosystem's folder."""
_SECRET_FILE = re.compile(
    r"^/(var/)?run/secrets/|/\.(aws|ssh)/|\.(pem|crt|key)$"
    r"|/\.?(netrc|pgpass|credentials|secrets?|token|password|(\w+[_-])?api[_-]?(key|token))(\.txt)?$|/credentials\.json$"
)
_START_OF_A_RESULT = re.compile(
    rb'<meta name="generator" content="eco_eval">|^{\s*"eco_eval_baseline":|<testsuites |^\W*case\W+replicate\W+missed'
)
_BOOKKEEPING = re.compile(rf"/(__pycache__|\.git|{re.escape(HOME_NAME)})/")
_INSTALLED = re.compile(r"/(site|dist)-packages(/|$)")
_PYTHON = tuple(
    os.path.join(folder, "")
    for folder in (sysconfig.get_path("stdlib"), Path(msgspec.__file__).parents[1], Path(__file__).parents[1])
)
_MACHINE_FOLDERS = ("/etc/", "/usr/share/", "/usr/lib/", os.path.expanduser("~/."))


def is_installed(path: str, folder: str) -> bool:
    """Whether it belongs to Python, to eco_eval or to an installed package. An ecosystem's own files never do."""
    if path.startswith(folder + os.sep):
        return bool(_INSTALLED.search(path, len(folder)))
    return path != folder and (path.startswith(_PYTHON) or bool(_INSTALLED.search(path)))


def is_never_a_dependency(path: str) -> bool:
    """Devices, bytecode, eco_eval's own state and files that hold a secret."""
    return (
        path.startswith(("/proc/", "/sys/", "/dev/", f"{home()}{os.sep}"))
        or bool(_BOOKKEEPING.search(path))
        or bool(_SECRET_FILE.search(path))
    )


def is_the_machines(path: str, folder: str) -> bool:
    """Where libraries keep certificates, time zones and downloads."""
    return any(path.startswith(place) and not folder.startswith(place) for place in _MACHINE_FOLDERS)


def is_a_result(path: str) -> bool:
    """Whether it is a report or a baseline that eco_eval wrote."""
    if os.path.basename(path).startswith(("routing_eval.json", "routing_confusion_")):
        return True
    if path.endswith((".html", ".htm", ".json", ".xml", ".csv")) and os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return bool(_START_OF_A_RESULT.search(file.read(200)))
    return False


def matches_of(pattern: str) -> list[str]:
    """What an absolute glob matches now."""
    return sorted(path for path in glob.glob(pattern, recursive=True) if "__pycache__" not in path)


def files_in(folder: str) -> Iterator[str]:
    """A folder's own files at any depth: not the hidden ones, nor what is installed in it, nor another ecosystem."""
    visited, state = set(), str(home())
    for root, folders, files in os.walk(folder, followlinks=True):
        foreign = "pyvenv.cfg" in files or "conda-meta" in folders or (root != folder and "ecosystem.yaml" in files)
        if foreign or root == state or (real := os.path.realpath(root)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = [name for name in folders if name[0] != "." and name not in ("node_modules", "__pycache__")]
        yield from (os.path.join(root, name) for name in files if name[0] != "." or name == ".env")
