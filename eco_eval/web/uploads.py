"""Reads an uploaded file of cases, and reports its faults by the rows that its author sees."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from eco_eval.errors import BadInput
from eco_eval.files.rows import format_of
from eco_eval.files.table import Delimited
from eco_eval.files.text import decode
from eco_eval.golden.case import Case, GoldenSet
from eco_eval.golden.columns import Columns, name_for
from eco_eval.golden.read import parse_golden_set
from eco_eval.messages import Message, fault_at
from eco_eval.plan.case_faults import golden_faults
from eco_eval.plan.plan import Plan
from eco_eval.web.case_shape import case_shape
from eco_eval.web.doubts import doubts

CELL_KINDS = {"number": "number", "boolean": "boolean", "string": "any"}


class Upload(GoldenSet):
    """The cases of an uploaded file. Its faults omit generated case names, which the author would not recognise."""

    def fault(self, index: int, problem: str | Message) -> Message:
        if self.cases[index].name == name_for(self.cases[index].inputs):
            return fault_at(self.source, self.lines[index], problem)
        return super().fault(index, problem)


def read_upload(plan: Plan, name: str, content: bytes, *, adding: bool, despite_doubts: bool) -> list[Case]:
    """A column may be named after any field of the existing cases, such as `Source` for `expected.source`."""
    if name.lower().endswith(".gz"):
        raise BadInput(f"{name}: an upload cannot be compressed. Unzip it first.")
    types = plan.ecosystem.config.inputs
    fields = {
        path: CELL_KINDS.get(field.kind) if field.is_uniform else None
        for path, field in case_shape(plan).walk()
        if not path.startswith("conversation.")
    }
    try:
        read = parse_golden_set(content, name, types, fields)
        upload = Upload(read.cases, name, read.lines)
        faults = list(golden_faults(plan.ecosystem, upload, plan.target, plan.scorers))
        faults += _already_there(upload, plan.golden) if adding else ()
    except BadInput as error:
        faults = error.messages
    if faults:
        raise BadInput(_by_row(faults, name, content, Columns(types, fields)))
    if not despite_doubts and (found := doubts(plan, upload, plan.golden.cases if adding else [])):
        raise BadInput(_by_row(found, name, content, Columns(types, fields)))
    return upload.cases


def _already_there(upload: Upload, golden: GoldenSet) -> Iterator[Message]:
    taken = {case.name for case in golden.cases}
    for index, case in enumerate(upload.cases):
        if case.name in taken:
            yield upload.fault(index, "the golden set has this case already. Remove it, rename it, or choose Replace.")


def _by_row(faults: list[Message], name: str, content: bytes, columns: Columns) -> Iterable[Message]:
    """A CSV cell may hold line breaks, so a spreadsheet's row 4 can start on the file's line 7."""
    kind, rows = format_of(name), {}
    if kind not in ("csv", "tsv", "xlsx"):
        return faults
    if kind != "xlsx":
        table = Delimited(decode(content, name), columns.known, "\t" if kind == "tsv" else ",")
        rows = {str(line): row for row, (line, _) in enumerate(table.grid(lambda *_: None), table.header.line or 1)}

    def by_row(fault: Message) -> Message:
        line, first = fault.fields["line"], fault.fields.get("first_line", "")
        problem = fault.problem.replace(f"line {first})", f"row {rows.get(first, first)})") if first else fault.problem
        return replace(fault, problem=problem, place=f"{name}, row {rows.get(line, line)}")

    return [by_row(fault) if "line" in fault.fields else fault for fault in faults]
