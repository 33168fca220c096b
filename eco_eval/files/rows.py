"""The one reader of users' row files: JSON Lines, JSON, YAML, CSV, TSV (each also gzipped) and xlsx."""

import gzip
import io
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from eco_eval.errors import BadInput, too_large
from eco_eval.files.documents import Numbered, json_items, json_lines, yaml_items
from eco_eval.files.location import decode, open_location
from eco_eval.files.table import Delimited, Header, is_total, table_rows
from eco_eval.files.workbook import read_sheet
from eco_eval.messages import Message, fault_at, like

MAX_FILE_BYTES = 512 * 2**20
# These take many times their size in memory.
MAX_BYTES_OF = {"yaml": 16 * 2**20, "xlsx": 32 * 2**20}
MAX_FAULTS = 1000
FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".csv": "csv",
    ".tsv": "tsv",
    ".xlsx": "xlsx",
}


def format_of(name: str) -> str | None:
    """The format that a file's name stands for, if it is one of ours."""
    return FORMATS.get(PurePosixPath(name.lower().removesuffix(".gz")).suffix)


class Rows:
    """Iterate once for `(line, row)` pairs. A table's cells are text (see `values`), and blank ones are left out.

    Unreadable rows, and those the caller `reject`s on the way, are raised together when the iteration ends.
    With `skip_unreadable` they are only counted in `skipped`. A file that cannot be read at all always raises.
    """

    def __init__(
        self, name: str, open_file: Callable[[int], IO[bytes]], columns: Collection[str], skip_unreadable: bool
    ) -> None:
        if not (kind := format_of(name)):
            raise BadInput(f"{name}: cannot tell the format. Save it as one of: {', '.join(FORMATS)}.")
        self.name = name
        self.format = kind
        self.is_table = kind in ("csv", "tsv", "xlsx")
        self.header = Header()
        """A table's header, once the iteration has begun."""
        self.separator = ""
        self.sheet = ""
        self.other_keys: list[str] = []
        """What a JSON or YAML document has beside its list of rows."""
        self.skipped = 0
        self.faults: list[Message] = []
        """The first `MAX_FAULTS`."""
        self._shown: dict[int, dict[int, str]] = {}
        self._open_file = open_file
        self._columns = columns
        self._skip_unreadable = skip_unreadable

    @property
    def decimal_comma(self) -> bool:
        """Whether the file has semicolons, as spreadsheets write where 1.234 is over a thousand."""
        return self.separator == ";"

    def shown(self, line: int) -> dict[str, str]:
        """The cells of a workbook's row that its sheet shows in another way, such as 15% for 0.15, by column."""
        names = self.header.names
        return {names[index]: text for index, text in self._shown.get(line, {}).items() if index < len(names)}

    def reject(self, line: int, problem: str | Message) -> None:
        """Record a fault in a row."""
        self.skipped += 1
        if len(self.faults) < MAX_FAULTS:
            self.faults.append(fault_at(self.name, line, problem))
        else:
            self.raise_faults()

    def raise_faults(self) -> None:
        """Raise what was rejected, in the file's order."""
        if self.faults and not self._skip_unreadable:
            raise BadInput(sorted(self.faults, key=lambda fault: int(fault.fields["line"])))

    def readable(self) -> list[tuple[int, dict[str, Any]]]:
        """All readable rows at once, for a caller that checks them afterwards and then calls `raise_faults`."""
        rows = list(self._read())
        if self.is_table and len(rows) > 1 and is_total(rows[-1][1]):
            self.reject(rows.pop()[0], "this looks like a row of totals. Remove it, or change its first cell.")
        return rows

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any]]]:
        yield from self._read()
        self.raise_faults()

    def _read(self) -> Iterator[tuple[int, dict[str, Any]]]:
        limit = MAX_BYTES_OF.get(self.format, MAX_FILE_BYTES)
        try:
            with self._open_file(limit) as file:
                stream: Any = gzip.open(file) if self.name.lower().endswith(".gz") else file  # noqa: SIM115
                for line, row in self._parse(stream, limit):
                    if type(row) is dict:
                        yield line, row
                    else:
                        self.reject(line, like("a row should be a group of fields.", '{"key": "value"}'))
        except (OSError, EOFError, zlib.error) as error:
            raise BadInput(f"{self.name}: cannot be read to its end ({error}). Copy it again.") from error

    def _parse(self, stream: IO[bytes], limit: int) -> Numbered:
        if self.format == "jsonl":
            return json_lines(stream, self.name, limit, self.reject)
        content = _read_up_to(stream, self.name, limit)
        if not self.is_table:
            items = json_items if self.format == "json" else yaml_items
            return items(content, self.name, self.reject, self.other_keys)
        if self.format == "xlsx":
            sheet = read_sheet(content, self.name, self._columns, self.reject)
            self.header, self.sheet, self._shown = sheet.header, sheet.title, sheet.shown
            return table_rows(sheet.grid, sheet.header, self.name, self.reject)
        table = Delimited(decode(content, self.name), self._columns, "\t" if self.format == "tsv" else ",")
        self.header, self.separator = table.header, table.separator
        return table_rows(table.grid(self.reject), table.header, self.name, self.reject)


def read_rows(location: str, columns: Collection[str] = (), *, skip_unreadable: bool = False) -> Rows:
    """The rows at a path or s3:// URL. `columns` are those a table may have: they find and spell its header."""
    return Rows(location, lambda limit: open_location(location, limit), columns, skip_unreadable)


def parse_rows(content: bytes, name: str, columns: Collection[str] = (), *, skip_unreadable: bool = False) -> Rows:
    """The rows in a file's content; `name` tells the format."""
    return Rows(name, lambda _: io.BytesIO(content), columns, skip_unreadable)


def _read_up_to(stream: IO[bytes], name: str, limit: int) -> bytes:
    """All of a stream whose size is not known in advance."""
    content = io.BytesIO()
    while chunk := stream.read(2**20):
        content.write(chunk)
        if content.tell() > limit:
            raise too_large(name, limit)
    return content.getvalue()
