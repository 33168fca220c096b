"""Converts the records of earlier store formats to today's shape, as they are read. Nothing is written back.

No other code knows what an old record looked like. The sentences matched here are frozen in users' stores.
"""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import reduce
from typing import Any

Upgrade = Callable[[Any], Any]
"""Takes a record, or a line of a journal, as plain JSON values."""
_UPGRADES: list[tuple[int, str, Upgrade]] = []


def upgrader(key: str, written_in: int) -> Upgrade | None:
    """All that a record with this key and format needs, oldest step first. None if it needs nothing."""
    needed = [each for each in _UPGRADES if written_in < each[0] and fnmatchcase(key, each[1])]
    steps = [step for _, _, step in sorted(needed, key=lambda each: each[0])]
    return (lambda record: reduce(lambda record, step: step(record), steps, record)) if steps else None


def _before(format: int, *keys: str) -> Callable[[Upgrade], Upgrade]:
    """Apply the function to records that are older than `format`, and whose key matches one of the patterns."""

    def register(step: Upgrade) -> Upgrade:
        _UPGRADES.extend((format, pattern, step) for pattern in keys)
        return step

    return register


_ADVICE = re.compile(r"[.;,] (?:or )?[^.;`]*(?:`eco-eval |`--baseline|Run the same command)[^.]*\.?")
_NOTES = {
    "were added to the earlier ones": "pooled",
    "differs from the earlier ones": "changed",
    "grades its own answers": "self_graded",
    "held a secret": "redacted",
    "fewer recorded outputs": "reused_outputs",
}


def _message(old: dict[str, Any]) -> dict[str, Any]:
    """Its advice is dropped, since it was written for the terminal, and for the state of things then."""
    return old | {"problem": _ADVICE.sub("", old["text"])}


@_before(4, "*/results/*/decision.json")
def _decision(old: dict[str, Any]) -> dict[str, Any]:
    findings = [_message(each) for each in old["gate"]["findings"]]
    return old | {
        "scorecard": old["scorecard"] and _scorecard(old["scorecard"]),
        "gate": old["gate"] | {"findings": findings},
        "caveats": [_message(each) for each in old.get("caveats", [])],
        "grounds": "" if findings else old["headline"].partition(": ")[2],
    }


@_before(4, "*/labels/saved.json")
def _labels(old: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"metric": metric, "key": key, "said": said} for metric in old for key, said in old[metric].items()]


@_before(4, "*/labels/pairs.json")
def _pair_labels(old: dict[str, Any]) -> list[dict[str, Any]]:
    return _labels({"": old})


@_before(4, "*/setbacks/*")
def _setback(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"text": _message(old)["problem"]}


@_before(4, "*/scorecards/*", "*/results/*/slices/*", "*/results/*/misses/*")
def _scorecard(old: dict[str, Any]) -> dict[str, Any]:
    notes = [
        {"kind": next((kind for words, kind in _NOTES.items() if words in note), "other"), "problem": note}
        for note in old["notes"]
    ]
    return old | {"notes": notes, "sliced_by": old.get("sliced_by") or []}


@_before(4, "*/results/*comparisons/*")
def _comparison(old: dict[str, Any]) -> dict[str, Any]:
    """It did not look for lost classes. Without its terms, the gate makes it again before it relies on it."""
    return old | {"tolerances": None}


@_before(4, "*/registry.json")
def _ledger(old: dict[str, Any]) -> dict[str, Any]:
    """A release without terms was made in format 1. A rollback that withdrew nothing only put the aliases back."""
    releases = {key: each | {"is_identifiable": bool(each.get("terms"))} for key, each in old["releases"].items()}
    return old | {"releases": releases, "moves": [_move(each) for each in old["moves"]]}


def _move(old: dict[str, Any]) -> dict[str, Any]:
    checks = [
        _message({"text": text})
        | {"kind": "override" if text.startswith("the champion comparison was waived") else ""}
        | {"passed": old["stage"] == "prod" or (old["action"] == "promote" and " meets the " in text)}
        for text in old["reasons"]
    ]
    if old["action"] != "rollback":
        return old | {"checks": checks}
    withdrawn = [int(found[1]) for text in old["reasons"] if (found := re.match(r"version (\d+) was withdrawn", text))]
    return old | {"checks": checks, "withdrawn": withdrawn, "action": "rollback" if withdrawn else "repair"}


@_before(2, "*/monitoring/drift/*")
def _drift_report(old: dict[str, Any]) -> dict[str, Any]:
    return {"logged": old["window"]["rows"] + old["window"].get("repeated", 0)} | old
