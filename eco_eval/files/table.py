"""A grid of text cells with a header somewhere near the top, as CSV, TSV and xlsx files hold."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain, islice

from eco_eval.errors import BadInput
from eco_eval.files.documents import MAX_ROW_BYTES, ROW_TOO_LARGE, Numbered, Reject

HEADER_WITHIN = 30
SEPARATORS = ",;\t|"
NO_HEADER = "has no header. Name it, or quote the cell that holds a separator."
_TOTALS = ("total", "totals", "grand_total", "sum", "average")
Grid = Iterable[tuple[int, list[str]]]

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class Header:
    """The row that names a table's columns."""

    line: int = 0
    typed: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """A column that was expected is spelled as it was expected; any other as it was typed."""
    fit: tuple[int, int] = (0, 0)
    """How many of its cells name an expected column, and how many are filled."""


def fold(name: str) -> str:
    """A column's name in one standard spelling: `Retrieval Score` and `retrieval-score` become `retrieval_score`."""
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


def find_header(grid: Grid, columns: Collection[str]) -> Header:
    """The first row that names the most `columns`. A column such as `inputs.*` stands for all that start so."""
    spellings = {fold(column): column for column in columns}
    families = tuple(column[:-1] for column in spellings if column.endswith("*"))
    best = Header()
    for line, cells in islice(((line, cells) for line, cells in grid if "".join(cells).strip()), HEADER_WITHIN):
        folded = [fold(cell) for cell in cells]
        known = {name for name in folded if name in spellings or _in_family(name, families)}
        fit = len(known), sum(map(bool, folded))
        # With no column to go by, only a title (a lone cell) gives way to a later row.
        is_better = fit[0] > best.fit[0] and not _could_be_a_row_of(best, cells, fit)
        if is_better or (not best.fit[0] and best.fit[1] < min(fit[1], 2)):
            names = [cell if cell in columns else spellings.get(fold(cell), cell) for cell in map(str.strip, cells)]
            best = Header(line, cells, names, fit)
    return best


def table_rows(grid: Grid, header: Header, name: str, reject: Reject) -> Numbered:
    """The rows below the header, without their blank cells. A cell under a blank header is in `column 3`, say."""
    names = header.names
    if repeated := [column for column, count in Counter(names).items() if column and count > 1]:
        raise BadInput(f"{name}:{header.line}: the column {column} is repeated. Keep one." for column in repeated)
    for line, cells in grid:
        if line <= header.line or cells == header.typed or cells == ["```"]:
            continue
        filled = {index: cell for index, cell in enumerate(cells) if cell.strip()}
        if names[0] == "" and filled.get(0, "").isdigit():
            del filled[0]  # the row numbers that pandas writes
        if filled and max(filled) >= len(names):
            reject(line, f"column {max(filled) + 1} {NO_HEADER}")
        elif sum(map(len, cells)) > MAX_ROW_BYTES:
            reject(line, ROW_TOO_LARGE)
        elif filled:
            yield line, {names[index] or f"column {index + 1}": cell for index, cell in filled.items()}


def is_total(row: dict[str, str]) -> bool:
    """Whether a last row is one that a spreadsheet adds: a word such as Total, and then only figures."""
    label, *figures = row.values()
    return fold(label.strip(" :")) in _TOTALS and bool(figures) and not any(map(str.isalpha, "".join(figures)))


class Delimited:
    """CSV or TSV text, split on the separator that gives the best header."""

    def __init__(self, text: str, columns: Collection[str], usual: str) -> None:
        self.lines = io.StringIO(text, newline="").readlines()
        headers = {
            separator: find_header(self._split(separator, True, lambda *_: None), columns)
            for separator in usual + SEPARATORS
        }
        self.separator = max(headers, key=lambda separator: headers[separator].fit)
        self.header = headers[self.separator]

    def grid(self, reject: Reject, rest: Iterable[str] = ()) -> Grid:
        """The rows from the header on. `rest` are the further lines of a file too large to hold."""
        # Spaces after a separator are padding only if the header has them too.
        padded = bool(self.header.line) and f"{self.separator} " in self.lines[self.header.line - 1]
        return self._split(self.separator, padded, reject, max(self.header.line - 1, 0), rest)

    def _split(self, separator: str, padded: bool, reject: Reject, skip: int = 0, rest: Iterable[str] = ()) -> Grid:
        lines = (line.rstrip("\r\n") + "\n" for line in chain(islice(self.lines, skip, None), rest))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
        while True:
            line = skip + reader.line_num + 1
            try:
                yield line, next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                quotes = f'a quote is out of place ({error}). Put the cell in quotes, and double each " inside it.'
                reject(line, ROW_TOO_LARGE if "field limit" in str(error) else quotes)


def _could_be_a_row_of(header: Header, cells: list[str], fit: tuple[int, int]) -> bool:
    """Whether one more cell that names a column could be a value, such as the label `question`."""
    names = [name for name in header.names if name]
    is_a_note = len(names) < 2 or any(name[0].isdigit() or name.endswith(":") for name in names)
    width = max((place for place, name in enumerate(header.names, 1) if name), default=0)
    return not is_a_note and fit[0] == header.fit[0] + 1 < fit[1] and not "".join(cells[width:]).strip()


def _in_family(name: str, families: tuple[str, ...]) -> bool:
    # A line that is split on the wrong separator starts like a column too.
    return name.startswith(families) and not any(separator in name for separator in SEPARATORS)
