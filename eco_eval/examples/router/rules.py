"""The patterns in rules.yaml."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml


@dataclass(frozen=True, eq=False)
class Rules:
    escalate: list[re.Pattern[str]]
    unless: list[re.Pattern[str]]
    cues: list[re.Pattern[str]]
    meanings: dict[str, str]

    def escalates(self, query: str) -> bool:
        text = _plain(query)
        for exception in self.unless:
            text = exception.sub("_", text)
        return any(rule.search(text) for rule in self.escalate)

    def cues_in(self, query: str) -> list[bool]:
        text = _plain(query)
        return [bool(cue.search(text)) for cue in self.cues]


@cache
def load_rules(path: Path) -> Rules:
    found = yaml.safe_load(path.read_text(encoding="utf-8")) or {}
    lanes, person = found.get("lanes", {}), found.get("person", "")

    def compiled(patterns: list[str]) -> list[re.Pattern[str]]:
        return [re.compile(pattern.replace("PERSON", person)) for pattern in patterns]

    return Rules(
        compiled(found.get("escalate", [])),
        compiled(found.get("unless", [])),
        compiled([cue for lane in lanes.values() for cue in lane["cues"]]),
        {name: lane["meaning"] for name, lane in lanes.items()},
    )


def _plain(query: str) -> str:
    """Lower case, single spaces and no apostrophes, which people type in several ways or not at all."""
    return " ".join(re.sub("['’]", "", query.lower()).split())
