"""Streams the records of one traffic file, whatever its format, and keeps count of those that cannot be read."""

import gzip
import io
import re
import zlib
from collections.abc import Collection, Container, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from itertools import islice
from typing import IO, Any

import jiter
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from eco_eval.errors import BadInput, too_large
from eco_eval.files.documents import LIST_KEYS, MAX_ROW_BYTES, Numbered, json_lines
from eco_eval.files.json_value import parse_json
from eco_eval.files.location import is_s3, open_location
from eco_eval.files.rows import MAX_FILE_BYTES, format_of, read_rows
from eco_eval.files.table import Delimited, fold, table_rows
from eco_eval.messages import Message, fault_at
from eco_eval.monitoring.masking import Masker
from eco_eval.monitoring.traffic.record import Record, RecordReader, Row
from eco_eval.monitoring.traffic.traces.rows import trace_rows
from eco_eval.monitoring.traffic.traces.spans import is_trace_data

MAX_STREAMED_BYTES = 64 * 2**30
HEAD_BYTES = 512
BLANK = b"\xef\xbb\xbf \r\n\t"
"""White space, and the bytes of a byte-order mark."""
LINES_FOR_HEADER = 200
PARQUET_BATCH = 4096
FAULTS_KEPT = 5
_DATE_IN_PATH = re.compile(r"(?<!\d)(20\d\d)(?:\D|/month=)?([01]\d)(?:\D|/day=)?([0-3]\d)(?!\d)")


def traffic_format(name: str) -> str | None:
    """The format that a file's name stands for, if traffic may come in it."""
    kind = "parquet" if name.lower().endswith(".parquet") else format_of(name)
    return None if kind == "yaml" else kind


class TrafficFile:
    """Reads one file's records.

    Unreadable ones are counted, not raised, and a truncated file gives those before the cut.
    """

    def __init__(self, location: str, reader: RecordReader) -> None:
        self.location = location
        self.losses = Losses(location)
        self._reader = reader
        self._columns = list(reader.paths.values())

    def records(self, wanted: Container[int] | None = None) -> Iterator[tuple[int, Record]]:
        """Each record with its position. With `wanted` no other position is parsed; without, vectors may be absent."""
        read, losses, broken = self._reader.read, self.losses, None
        try:
            for position, (line, raw) in enumerate(self._rows(wanted)):
                if wanted is None or position in wanted:
                    row = raw
                    try:
                        record = read(row := _parse(raw) if type(raw) is bytes else raw)
                    except (ValueError, OverflowError) as error:
                        losses.lose_record(line, str(error), self._reader.day(row))
                        continue
                    if record.day != losses.day or losses.undated:
                        losses.reach(record.day)
                    yield position, record
        except BadInput as error:
            broken = error.messages[0]
        except UnicodeDecodeError:
            broken = Message("", "not UTF-8 text. Save the file as UTF-8.")
        except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
            broken = Message("", f"cannot be read to its end ({error}). Copy it again.")
        losses.reach_the_end(broken)

    def _rows(self, wanted: Container[int] | None) -> Numbered:
        if (kind := traffic_format(self.location)) == "xlsx":
            yield from self._whole_file()
            return
        with open_location(self.location, MAX_FILE_BYTES if is_s3(self.location) else MAX_STREAMED_BYTES) as file:
            stream: Any = gzip.open(file) if self.location.lower().endswith(".gz") else file  # noqa: SIM115
            if kind == "parquet":
                yield from self._parquet(stream, wanted)
            elif kind in ("csv", "tsv"):
                yield from self._table(stream, "\t" if kind == "tsv" else ",")
            else:
                yield from self._json(stream, may_be_document=kind == "json")

    def _json(self, stream: IO[bytes], may_be_document: bool) -> Numbered:
        first = stream.readline(MAX_ROW_BYTES)
        head = (first[:HEAD_BYTES] + stream.read(HEAD_BYTES))[:HEAD_BYTES]
        stream.seek(0)
        if head[:2] in (b"\xff\xfe", b"\xfe\xff"):
            head.decode()
        if is_trace_data(head):
            return trace_rows(self._exports(stream), self._reject)
        if may_be_document and not _is_one_of_many(first):
            return self._whole_file()
        return json_lines(stream, self.location, MAX_STREAMED_BYTES, self._reject, bytes)

    def _exports(self, stream: IO[bytes]) -> Numbered:
        """A trace's spans may be anywhere in the file, so it is read whole."""
        if len(content := stream.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise too_large(self.location, MAX_FILE_BYTES)
        # Each export begins a line, whether it fills that line or is indented over many, as the console exporter's are.
        exports = re.split(rb"(?<=\n)(?=\{)", content) if not content.lstrip(BLANK).startswith(b"[") else [content]
        line = 1
        for export in exports:
            try:
                if export.strip(BLANK):
                    yield line, _parse(export)
            except ValueError as error:
                self._reject(line, str(error))
            line += export.count(b"\n")

    def _whole_file(self) -> Numbered:
        rows = read_rows(self.location, self._columns, skip_unreadable=True)
        yield from rows
        self.losses.lose_records(rows.skipped, rows.faults)

    def _table(self, stream: IO[bytes], usual: str) -> Numbered:
        text = io.TextIOWrapper(stream, "utf-8-sig", newline="")
        lines = iter(lambda: text.readline(MAX_ROW_BYTES + 1), "")
        table = Delimited("".join(islice(lines, LINES_FOR_HEADER)), self._columns, usual)
        if not table.header.names:
            return
        grid = self._whole_rows(table.grid(self._reject, lines), table.header.names)
        for line, row in table_rows(grid, table.header, self.location, self._reject):
            yield line, Row(row) if table.separator == ";" else row

    def _whole_rows(self, grid: Any, names: Collection[str]) -> Any:
        """A last row that is shorter than the one before is still being written: its last cell may be cut."""
        before, last = 0, next(grid)
        for row in grid:
            yield last
            before, last = len(last[1]), row
        if any(last[1]) and len(last[1]) < min(before, len(names)):
            self._reject(last[0], "the last row is cut short.")
        else:
            yield last

    def _parquet(self, stream: IO[bytes], wanted: Container[int] | None) -> Numbered:
        file, start = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False), 0
        unneeded = self._reader.paths["embedding"] if wanted is None else None
        spellings = {fold(column): column for column in self._columns}
        columns = [name for name in file.schema_arrow.names if name != unneeded] or None
        for batch in file.iter_batches(PARQUET_BATCH, columns=columns, use_threads=False):
            positions = range(start, start := start + len(batch))
            taken = [position for position in positions if wanted is None or position in wanted]
            chosen = batch.take(pa.array([position - positions.start for position in taken], pa.int64()))
            table = {
                spellings.get(fold(name), name): _plain(column)
                for name, column in zip(chosen.schema.names, chosen.columns, strict=True)
            }
            rows = dict(zip(taken, pa.table(table).to_pylist(maps_as_pydicts="lossy"), strict=True))
            yield from ((position + 1, rows.get(position)) for position in positions)

    def _reject(self, line: int, problem: str | Message) -> None:
        self.losses.lose_record(line, str(problem))


def _parse(line: bytes) -> Any:
    """Python's own `json` writes NaN for a missing score, so it is allowed here."""
    try:
        return jiter.from_json(line, cache_mode="keys")
    except ValueError:
        return parse_json(re.sub(rb"^\xef\xbb\xbf", b"", line))


def _is_one_of_many(line: bytes) -> bool:
    """Exporters and loggers write JSON Lines under the name `.json` too."""
    with suppress(ValueError):
        row = _parse(line)
        return isinstance(row, dict) and not any(isinstance(row.get(key), list) for key in LIST_KEYS)
    return False


def _plain(column: Any) -> Any:
    """Times and bytes as text."""
    kind = column.type
    return column.cast(pa.string()) if pa.types.is_temporal(kind) or pa.types.is_binary(kind) else column


class Loss(msgspec.Struct):
    """What one file lost of one day. `day` is None if neither the file nor its name hints at one."""

    day: date | None
    records: int = 0
    faults: list[str] = []
    """The first few, each as `file:line: problem`."""
    broken: str | None = None
    """Why the file could not be read to its end. Nobody knows how many records that cost."""


class Losses:
    """Follows the reading of one file. Logs are written in order, so a line with no date takes its neighbours'."""

    def __init__(self, location: str) -> None:
        self.day: date | None = None
        """The day of the latest record that had one."""
        self.undated = 0
        """How many records were lost since then."""
        self.by_day: dict[date | None, Loss] = {}
        self._location, self._faults = location, list[Message]()

    def lose_record(self, line: int, problem: str, day: date | None = None) -> None:
        if day:
            self.reach(day)
        self.lose_records(1, [fault_at(self._location, line, problem)])
        if day:
            self._settle(day)

    def lose_records(self, count: int, faults: Sequence[Message]) -> None:
        self.undated += count
        self._faults += faults[: FAULTS_KEPT - len(self._faults)]

    def reach(self, day: date) -> None:
        """Note a record of this day. If a day was skipped on the way here, the lines in between were that day's."""
        after_the_last = self.day + timedelta(days=1) if self.day else day
        self._settle(after_the_last if after_the_last < day else self.day or day)
        self.day = day

    def reach_the_end(self, broken: Message | None) -> None:
        """`broken` says why the rest of the file could not be read, if so."""
        if broken:
            self.lose_records(1, [broken])
        self._settle(day := self.day or _day_in(self._location))
        if broken:
            self.by_day[day].broken = self._masked(broken)

    def _settle(self, day: date | None) -> None:
        if self.undated:
            total = self.by_day.setdefault(day, Loss(day))
            total.records += self.undated
            total.faults += map(self._masked, self._faults[: FAULTS_KEPT - len(total.faults)])
            self.undated, self._faults = 0, []

    def _masked(self, fault: Message) -> str:
        """A problem may quote the record."""
        problem = fault.problem.removeprefix(f"{self._location}: ")
        return f"{fault.place or self._location}: {Masker().error(problem)}"


def _day_in(path: str) -> date | None:
    for parts in reversed(_DATE_IN_PATH.findall(path)):
        with suppress(ValueError):
            return date(*map(int, parts))
    return None
