"""Keeps each span that arrives in its ecosystem's traffic folder, and counts those that it must refuse."""

import json
import logging
import os
import re
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from filelock import FileLock

from eco_eval.errors import BadInput, EcoEvalError, StoreError
from eco_eval.files.location import is_s3
from eco_eval.monitoring.masking import without_keys
from eco_eval.monitoring.state import count_refusal
from eco_eval.monitoring.traffic.traces.spans import TraceSpan
from eco_eval.spec.ecosystem import Ecosystem, find_ecosystems
from eco_eval.store import Store, open_store
from eco_eval.store.digest import digest
from eco_eval.store.project import Project
from eco_eval.wording import counted, shortened

log = logging.getLogger("eco_eval")
TRACES_REMEMBERED = 200_000
FILES_REMEMBERED = 6
FILE_BYTES = 64 * 2**20
_OWN_FILE = re.compile(r"\d{4}-\d\d-\d\dT\d\d-spans-\w+\.jsonl")
_TRACE_ID = re.compile(rb'^\{"trace_id":"(\w+)"', re.MULTILINE)
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=msgspec.to_builtins).encode


class Destination(msgspec.Struct, frozen=True):
    """Where one ecosystem's spans go."""

    name: str
    traffic: str | None = None
    """None if it is not monitored."""
    fault: str = ""
    """Why nothing is known of it: its config has never been read."""

    @property
    def may_be_monitored(self) -> bool:
        return bool(self.traffic or self.fault)


@dataclass
class Refusal:
    """Some spans that were not kept."""

    spans: int
    why: str
    is_passing: bool = False
    """Whether sending them again may work."""


class Receiver:
    """Serves the ecosystems in a folder. While a config is broken, its spans go where it last sent them."""

    def __init__(self, root: Path, store: Store) -> None:
        self._root, self._store = root, store
        self._known: dict[Path, Destination] = {}
        self._inboxes: dict[str, Inbox] = {}
        # These name this machine's folders, so they are kept in its home, and not in a store that others share.
        self._memory = open_store(str(Project.of(root).home / "receiver"))
        self.destinations()

    def destinations(self) -> dict[str, Destination]:
        found = {folder: self._destination(folder, each) for folder, each in find_ecosystems(self._root).items()}
        # An editor or a checkout may take a config away for a moment.
        away = [each for folder, each in self._known.copy().items() if folder not in found and folder.is_dir()]
        return {each.name: each for each in (*away, *sorted(found.values(), key=lambda each: not each.fault))}

    def receive(self, spans: Sequence[TraceSpan], named: str | None = None) -> list[Refusal]:
        """Keep all that can be kept. `named` is the ecosystem that the sender chose for all of them."""
        destinations, refusals = self.destinations(), []
        for name, own in self._routed(spans, destinations, named).items():
            if refusal := self._keep(destinations[name], own) if name else _unrouted(own, destinations, named):
                refusals.append(refusal)
                self.count(refusal, name)
        return refusals

    def count(self, refusal: Refusal, name: str | None = None) -> None:
        """Log it, and count it against that ecosystem, or else against each that it could have been meant for."""
        why = refusal.why = shortened(without_keys(refusal.why), 500).encode(errors="replace").decode()
        destinations = self.destinations()
        log.warning("Refused %s. %s", counted(refusal.spans, "span") if refusal.spans else "a request of spans", why)
        for each in [destinations[name]] if name in destinations else destinations.values():
            try:
                if each.may_be_monitored:
                    count_refusal(self._store, each.name, refusal.spans, why)
            except EcoEvalError as error:
                log.warning("That could not be counted. %s", error)

    def _destination(self, folder: Path, found: Ecosystem | BadInput) -> Destination:
        key = f"{digest(str(folder.resolve()))}.json"
        with suppress(StoreError):
            if folder not in self._known and (remembered := self._memory.find(key, Destination)):
                self._known[folder] = remembered
            if isinstance(found, Ecosystem):
                settings = found.config.monitoring
                now = Destination(found.name, found.locate(settings.traffic) if settings else None)
                if self._known.get(folder) != now:
                    self._known[folder] = now
                    self._memory.save(key, now)
        return self._known.get(folder) or Destination(folder.name, fault=f"The config must be mended first. {found}")

    def _routed(
        self, spans: Sequence[TraceSpan], destinations: dict[str, Destination], named: str | None
    ) -> dict[str | None, list[TraceSpan]]:
        """By the name of its service; or else to the only ecosystem that is monitored; or else after its trace."""
        monitored = [each for each in destinations.values() if each.may_be_monitored]
        of_trace = {span.trace_id: _service(span) for span in spans if _service(span) in destinations}
        routed: dict[str | None, list[TraceSpan]] = {}
        for span in spans:
            if named or _service(span) in destinations:
                name = named or _service(span)
            elif len(monitored) == 1:
                name = monitored[0].name
            else:
                name = of_trace.get(span.trace_id) or self._holder_of(span, monitored)
            routed.setdefault(name if name in destinations else None, []).append(span)
        return routed

    def _holder_of(self, span: TraceSpan, monitored: Iterable[Destination]) -> str:
        inboxes = ((each.name, self._inboxes.get(each.traffic or "")) for each in monitored)
        return next((name for name, inbox in inboxes if inbox and inbox.has(span.trace_id)), "")

    def _keep(self, to: Destination, spans: list[TraceSpan]) -> Refusal | None:
        if not to.traffic:
            why = to.fault or f"{to.name} is not monitored. Add `monitoring: {{traffic: traffic/}}` to its config."
            return Refusal(len(spans), why, is_passing=bool(to.fault))
        if is_s3(to.traffic) or Path(to.traffic).is_file():
            return Refusal(
                len(spans),
                f"Traces are received only into a local folder, and {to.name}'s traffic is at {to.traffic}. "
                "Name a folder in monitoring.traffic, or have a collector write the traces there.",
            )
        try:
            self._inboxes.setdefault(to.traffic, Inbox(Path(to.traffic))).keep(spans)
        except StoreError as error:
            return Refusal(len(spans), str(error), is_passing=True)
        return None


def _service(span: TraceSpan) -> str:
    return str(span.attributes.get("service.name"))


def _unrouted(spans: list[TraceSpan], destinations: dict[str, Destination], named: str | None) -> Refusal:
    monitored = ", ".join(name for name, each in destinations.items() if each.may_be_monitored) or "none is"
    return Refusal(
        len(spans),
        f"No ecosystem is named {shortened(named or _service(spans[0]), 60)!r}. Set OTEL_SERVICE_NAME to one that is "
        f"monitored ({monitored}), or add /api/ecosystems/NAME to the endpoint.",
        # It may be the name in a config that cannot be read.
        is_passing=any(each.fault for each in destinations.values()),
    )


class Inbox:
    """Appends to a file for each hour. A trace arrives in pieces, and all of them go to the file that has the first.

    The files themselves say which that is, so it holds across a restart, and between receivers that share the folder.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._turn = folder, threading.Lock()
        self._file_of_trace: dict[str, str] = {}
        self._bytes_read: dict[str, int] = {}

    def has(self, trace_id: str) -> bool:
        return trace_id in self._file_of_trace

    def keep(self, spans: Sequence[TraceSpan]) -> None:
        """Spans are kept as they came, since scorers must see what users saw. Only secrets are struck out."""
        # A text that an exporter cut short may end in half a character.
        lines = without_keys("".join(_to_json(span) + "\n" for span in spans)).encode(errors="replace").splitlines(True)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with self._turn, FileLock(self._folder / ".receiver.lock"):
                current, by_file = self._catch_up(), dict[str, list[bytes]]()
                for span, line in zip(spans, lines, strict=True):
                    by_file.setdefault(self._file_of_trace.setdefault(span.trace_id, current), []).append(line)
                for name, own in by_file.items():
                    with (self._folder / name).open("ab") as file:
                        file.write(b"".join(own))
                    self._bytes_read[name] = (self._folder / name).stat().st_size
        except OSError as error:
            raise StoreError(f"Cannot write to {self._folder}: {error.strerror}.") from error

    def _catch_up(self) -> str:
        """Read what others wrote to the newest files, and give the name of the file for new traces."""
        names = sorted(filter(_OWN_FILE.fullmatch, os.listdir(self._folder)))[-FILES_REMEMBERED:]
        sizes = {name: self._read_on(name) for name in names}
        if len(self._file_of_trace) > 2 * TRACES_REMEMBERED:
            self._file_of_trace = dict(list(self._file_of_trace.items())[-TRACES_REMEMBERED:])
        hour = time.strftime("%Y-%m-%dT%H", time.gmtime())
        if names and names[-1].startswith(hour) and sizes[names[-1]] < FILE_BYTES:
            return names[-1]
        return f"{hour}-spans-{time.time_ns():x}.jsonl"

    def _read_on(self, name: str) -> int:
        path = self._folder / name
        if (size := path.stat().st_size) != (start := min(self._bytes_read.get(name, 0), size)):
            with path.open("r+b") as file:
                file.seek(start)
                new = file.read()
                # A line that a crash cut short was never acknowledged, so its exporter sends it again.
                if (whole := start + new.rfind(b"\n") + 1) < size:
                    size = file.truncate(whole)
            for found in _TRACE_ID.finditer(new):
                self._file_of_trace.setdefault(found[1].decode(), name)
        self._bytes_read[name] = size
        return size
