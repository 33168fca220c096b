"""Makes golden cases: imports another tool's, or has an LLM write them from documents."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.files.location import is_s3, location_exists, read_location, write_location
from eco_eval.files.lookup import as_text
from eco_eval.files.rows import MAX_FILE_BYTES
from eco_eval.generation.documents import read_documents
from eco_eval.generation.generate import Generation, forecast
from eco_eval.generation.passages import Corpus
from eco_eval.generation.writer import Written, as_case, question_id
from eco_eval.golden.importing.convert import Conversion
from eco_eval.golden.importing.metrics import suggested_metrics
from eco_eval.golden.write import as_json_lines
from eco_eval.judges import LOCAL_MODELS
from eco_eval.messages import Message
from eco_eval.monitoring import proposals
from eco_eval.monitoring.drafts import CaseShape
from eco_eval.monitoring.records import Proposal
from eco_eval.plan.plan import session_for
from eco_eval.providers.billing import Forecast, is_priced
from eco_eval.providers.session import Meter, Usage
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem
from eco_eval.spec.models import JudgeConfig, judge_override
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key
from eco_eval.store.project import Project

MOST_CASES = 5_000
NO_MODEL = (
    "Writing cases needs an LLM, and none is set. Add --model NAME and set OPENAI_API_KEY, or for a server of your own "
    "add --model NAME --base-url URL. JUDGE_MODEL, or evaluation.judge in the --ecosystem, can name the model too."
)


class LeftOut(msgspec.Struct):
    what: str
    rows: int
    why: str


class Imported(msgspec.Struct):
    """What was written, and what was not."""

    out: str
    cases: int
    version: str
    carried: dict[str, list[str]]
    """Each column, and the fields it filled."""
    left_out: list[LeftOut]
    without_expected: int
    """How many cases expect nothing."""
    assumed: str | None
    """How the columns were read, when their names did not say."""
    outputs: int
    tool: str | None
    """The tool that wrote the file, where its columns tell."""
    metrics: list[dict[str, Any]]
    """Entries for `evaluation.metrics` that score these cases."""
    needs_simulator: bool


def golden_import(
    file: str | Path,
    out: str | Path,
    *,
    mapping: Mapping[str, str] | None = None,
    split: Mapping[str, str] | None = None,
    outputs: str | Path | None = None,
    overwrite: bool = False,
) -> Imported:
    """Convert another tool's test set, the Recorder's log, or any table given a `mapping`, to JSON Lines.

    `mapping` sends a column to a field such as `inputs.question`. `split` gives a list column's separator.
    `outputs` is a file for what a system answered, which a `recorded` target can replay.
    """
    written = [str(path) for path in (out, outputs) if path]
    for path in written:
        if not path.lower().endswith(".jsonl"):
            raise BadInput(f"{path}: an import writes JSON Lines. End the name in .jsonl.")
        if [Path(other).resolve() for other in (file, *written)].count(Path(path).resolve()) > 1:
            raise BadInput(f"{path} is named twice. The file to import, and each file to write, must differ.")
        if not overwrite and location_exists(path):
            raise BadInput(f"{path} exists. Name another file, or add --overwrite.")
    conversion = Conversion(str(file), mapping or {}, split or {}, keep_outputs=bool(outputs))
    golden, account = conversion.cases(), conversion.account
    if outputs:
        if not conversion.outputs:
            raise BadInput(f"{file} has no column of outputs, such as response or actual_output. Leave out --outputs.")
        write_location(str(outputs), msgspec.json.Encoder().encode_lines(conversion.outputs))
    write_location(str(out), as_json_lines(golden.cases))
    return Imported(
        out=str(out),
        cases=len(golden.cases),
        version=golden.version,
        carried=account.carried,
        left_out=[LeftOut(what, rows, why) for (what, why), rows in account.left_out.items()],
        without_expected=sum(not case.expected for case in golden.cases),
        assumed=conversion.assumed,
        outputs=len(conversion.outputs),
        tool=conversion.tool.name,
        metrics=suggested_metrics(golden, account),
        needs_simulator=golden.needs_simulator,
    )


class Generated(msgspec.Struct):
    """The result of `golden_generate`. After a dry run, only the documents and the estimate are filled in."""

    out: str
    model: str
    wanted: int
    documents: int
    passages: int
    skipped: dict[str, str]
    """The files that were not read, each with the reason."""
    estimate: Forecast
    cases: int = 0
    tried: int = 0
    kinds: dict[str, int] = {}
    dropped: dict[str, int] = {}
    """How many questions were dropped for each reason."""
    usage: Usage = msgspec.field(default_factory=Usage)
    proposed: int | None = None
    """How many now wait for review in the ecosystem. None if there is no golden set to add them to."""
    stopped: str | None = None
    """Why fewer cases were written than were wanted."""


class _Budget(Meter):
    """Counts calls as they start, so that `max_calls` holds however many are in flight."""

    def __init__(self, max_cost: float | None, max_calls: int | None) -> None:
        super().__init__(max_cost)
        self._max_calls, self._started = max_calls, count()

    def check_budget(self) -> None:
        super().check_budget()
        if self._max_calls is not None and next(self._started) >= self._max_calls:
            raise CannotMeasure(Message("budget", "Stopped at max_calls.", "repeat"))


def golden_generate(
    docs: str | Path,
    out: str | Path = "generated.jsonl",
    *,
    cases: int = 50,
    ecosystem: str | Path | None = None,
    model: str | None = None,
    provider: str | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    price: tuple[float, float] | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    on_estimate: Callable[[Generated], None] = lambda _: None,
) -> Generated:
    """Have an LLM write cases from a file or folder of documents, each with the quote that answers it.

    They are written to `out`, and with an `ecosystem` they also wait for review among its proposed cases.
    The model is `model`, else JUDGE_MODEL, else the ecosystem's judge. `price` is for a million tokens in and out.
    `on_estimate` is given the estimate before the first call.
    """
    if not 1 <= cases <= MOST_CASES:
        raise BadInput(f"Cannot write {cases:,} cases. Ask for 1 to {MOST_CASES:,}.")
    loaded = _ecosystem(ecosystem, str(out))
    writer = (loaded.judge if loaded else JudgeConfig()).with_options(
        model=model or judge_override(),
        provider=provider,
        base_url=base_url,
        api_key_env=api_key_env,
        price=price and {"input": price[0], "output": price[1]},
    )
    if writer.model in LOCAL_MODELS:
        raise BadInput(NO_MODEL)
    if max_cost is not None and not is_priced(writer):
        raise BadInput(f"--max-cost needs the price of {writer.model}. Add --price IN OUT, for a million tokens.")
    store = (loaded.project if loaded else Project.here()).store
    receipt = Key.GENERATED_FILE(digest([_absolute(str(docs)), _absolute(str(out))]))
    _require_writable(str(out), loaded, store.find(receipt, str), overwrite)
    documents, skipped = read_documents(str(docs))
    corpus = Corpus(documents)
    estimate = forecast(corpus, writer, cases)
    result = Generated(str(out), writer.model, cases, len(documents), len(corpus.passages), skipped, estimate)
    if dry_run:
        return result
    on_estimate(result)

    shape = CaseShape(loaded) if loaded and _has_content(_golden_set_of(loaded)) else None
    session = session_for(loaded)
    session.cache, session.meter = store, _Budget(session.meter.max_cost if max_cost is None else max_cost, max_calls)
    session.concurrency, session.timeout = concurrency or session.concurrency, timeout or session.timeout
    with session:
        (made := Generation(corpus, writer, session, _known_questions(shape))).run(cases)
    if made.kept:
        write_location(str(out), content := as_json_lines(as_case(each, writer.model) for each in made.kept))
        store.save(receipt, digest(content))
    if loaded and shape:
        result.proposed = _propose(store, loaded, made.kept, writer.model)
    result.cases, result.tried, result.usage = len(made.kept), made.tried, session.meter.usage["judge"]
    result.kinds = dict(Counter(each.kind for each in made.kept))
    result.dropped, result.stopped = dict(made.dropped.most_common()), made.stopped
    return result


def _ecosystem(named: str | Path | None, out: str) -> Ecosystem | None:
    """The one that is named, or else the one in whose folder the cases are written."""
    if named is None and (Path(out).parent / "ecosystem.yaml").is_file():
        named = Path(out).parent
    return None if named is None else load_ecosystem(named)


def _golden_set_of(ecosystem: Ecosystem) -> str:
    evaluation = ecosystem.config.evaluation
    return ecosystem.locate(evaluation.golden_set) if evaluation else ""


def _known_questions(shape: CaseShape | None) -> list[tuple[str, str]]:
    if not shape or not shape.question_field:
        return []
    asked = ((as_text(case.inputs.get(shape.question_field)), case) for case in shape.golden.parts)
    return [(question, shape.fields.reference(case) or "") for question, case in asked if question]


def _propose(store: Store, ecosystem: Ecosystem, kept: list[Written], model: str) -> int:
    found = {
        question_id(each): Proposal(
            id=question_id(each),
            question=each.question,
            output=None,
            language=None,
            reasons=["model-written", each.kind],
            seen={},
            generated=as_case(each, model),
        )
        for each in kept
    }
    proposals.propose(store, ecosystem.name, found.values())
    return sum(pending.id in found for pending in proposals.list_proposals(store, ecosystem.name))


def _require_writable(out: str, ecosystem: Ecosystem | None, last_written: str | None, overwrite: bool) -> None:
    """A file may be replaced only while it is as this command left it: a person may have reviewed it since."""
    if not out.lower().endswith(".jsonl"):
        raise BadInput(f"{out}: cases are written as JSON Lines. End the name in .jsonl.")
    if not _has_content(out):
        return
    if ecosystem and _absolute(_golden_set_of(ecosystem)) == _absolute(out):
        raise BadInput(f"{out} is the golden set of {ecosystem.name}. Name another file: new cases need review first.")
    if not overwrite and last_written != digest(read_location(out, MAX_FILE_BYTES)):
        raise BadInput(f"{out} exists, and is not as this command left it. Name another file, or add --overwrite.")


def _has_content(location: str) -> bool:
    return location_exists(location) and bool(read_location(location, MAX_FILE_BYTES).strip())


def _absolute(location: str) -> str:
    return location if is_s3(location) else str(Path(location).resolve())
