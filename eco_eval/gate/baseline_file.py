"""An evaluation as one portable file, to compare with where there is no shared store."""

from concurrent.futures import Future

import msgspec

from eco_eval.errors import BadInput, StoreError
from eco_eval.gate.baseline import known_peaks, open_peak
from eco_eval.gate.decision import Decision
from eco_eval.gate.evidence import Baseline, Commit, Peaks
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.results import Results
from eco_eval.results.scorecard import Scorecard
from eco_eval.store import Store
from eco_eval.store.base import FORMAT
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key
from eco_eval.store.memory import MemoryStore

NO_BASELINE_AFTER = ("unmeasured", "no_evaluation", "setback", "smoke", "judge")
WRITE_ANEW = "Write it again with `eco-eval baseline DIR --out FILE`."
being_evaluated: dict[str, Future[float]] = {}
"""The commits that this process is calling beside their candidates, by their ids."""


class BaselineFile(msgspec.Struct):
    """The store's own records of an evaluation: its cases, runs, outputs, scores and scorecard."""

    eco_eval_baseline: int
    """The store format of the records."""
    ecosystem: str
    evaluation: str
    checksum: str
    records: dict[str, str]


def fit_for_a_baseline(plan: Plan, decision: Decision) -> Scorecard:
    """Its scorecard. Anything would pass against a run that failed, and one that stopped early covers few cases."""
    doubts = [
        finding.text
        for finding in decision.gate.findings
        if finding.kind in NO_BASELINE_AFTER and finding.metric not in plan.preferences
    ]
    if doubts or not decision.scorecard:
        raise BadInput(f"There is no valid evaluation to use as a baseline: {doubts[0]}.")
    return decision.scorecard


def pack(archive: Archive, scorecard: Scorecard) -> bytes:
    """Its peaks go with it, so that tolerated falls cannot add up from one file to the next."""
    records, peaks = _records(archive, scorecard), known_peaks(archive, scorecard.evaluated.system) or {}
    for number, peak in enumerate(sorted(set(peaks.values()))):
        _, theirs, card, *_ = open_peak(archive, peak)
        records |= {f"earlier/{number}/{key}": text for key, text in _records(theirs, card).items()}
        peaks = {name: f"earlier/{number}/{card.evaluation}" if each == peak else each for name, each in peaks.items()}
        records[Key.BASELINE_PEAKS("").lstrip("/")] = msgspec.json.encode({"format": FORMAT, "record": peaks}).decode()
    packed = BaselineFile(FORMAT, scorecard.ecosystem, scorecard.evaluation, digest(records), records)
    return msgspec.json.format(msgspec.json.encode(packed)) + b"\n"


def _records(archive: Archive, scorecard: Scorecard) -> dict[str, str]:
    keys = [
        archive.scorecard_key(scorecard.evaluation),
        Key.GOLDEN_SET(archive.ecosystem, scorecard.evaluated.golden),
    ]
    for run_id in scorecard.runs:
        keys.append(Key.RUN(archive.ecosystem, run_id))
        for folder in ("outputs", *(f"scores/{each.key}" for each in scorecard.scores)):
            keys += archive.store.keys(archive.key(run_id, folder))
    # A line that a crash cut short may end inside a character. It is ignored when the journal is read.
    return {key.removeprefix(f"{archive.ecosystem}/"): archive.store.read(key).decode(errors="replace") for key in keys}


def unpack(plan: Plan, store: Store, content: bytes, name: str) -> str:
    """Copy a baseline into the store, apart from the ecosystem's own history, and give its id there."""
    packed = _read(content, name)
    if packed.ecosystem != plan.name:
        raise BadInput(f"{name} is a baseline of {packed.ecosystem}, not of {plan.name}. Name the right file.")
    archive = baseline_archive(store, plan, packed.checksum)
    if not archive.is_finished(packed.evaluation):
        # The scorecard goes last, since it says that the rest is there.
        for key in sorted(packed.records, key=lambda key: key.startswith("scorecards/")):
            store.write(f"{archive.ecosystem}/{key}", packed.records[key].encode())
    return packed.checksum


def stored_baseline(plan: Plan, store: Store, baseline_id: str) -> Baseline:
    archive = baseline_archive(store, plan, baseline_id)
    if under_way := being_evaluated.get(baseline_id):
        under_way.result()
    commit = store.find(Key.BASELINE_COMMIT(archive.ecosystem), Commit)
    if not (evaluation := commit.evaluation if commit else next(iter(archive.evaluation_ids()), None)):
        raise BadInput(f"{store.url} has no baseline {baseline_id}. Name it with `eco-eval run --baseline`.")
    scorecard, own = archive.scorecard(evaluation), Archive(store, plan.name)
    packed = store.find(Key.BASELINE_PEAKS(archive.ecosystem), Peaks) or {}
    peaks = {name: f"{archive.ecosystem}/{peak}" for name, peak in packed.items()}
    systems = commit.systems if commit else [scorecard.evaluated.system]
    seen = [known for system in systems if (known := known_peaks(own, system)) is not None]
    for known in seen:
        peaks = known | peaks
    return Baseline("the baseline", archive, scorecard, None if commit and not seen else peaks, commit)


def is_ready(baseline_id: str | None) -> bool:
    return (under_way := being_evaluated.get(baseline_id or "")) is None or under_way.done()


def baseline_archive(store: Store, plan: Plan, baseline_id: str) -> Archive:
    return Archive(store, Key.BASELINE(plan.name, baseline_id))


def _read(content: bytes, name: str) -> BaselineFile:
    try:
        packed = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"), type=BaselineFile)
        if packed.eco_eval_baseline > FORMAT:
            raise BadInput(f"{name} was written by a newer eco_eval. Upgrade this one.")
        if packed.checksum != digest(packed.records):
            raise BadInput(f"{name} was damaged or edited after it was written. {WRITE_ANEW}")
        archive = Archive(MemoryStore(), "baseline")
        for key, text in packed.records.items():
            archive.store.write(f"baseline/{key}", text.encode())
        next(iter(Results(archive, archive.scorecard(packed.evaluation))))
    except (msgspec.DecodeError, UnicodeError, StoreError) as error:
        raise BadInput(f"{name} is not a complete baseline file ({error}). {WRITE_ANEW}") from error
    return packed
