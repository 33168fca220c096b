"""Building blocks for the terminal. Text from users and models goes through `plain`, so that it cannot style it."""

import re
from collections.abc import Mapping, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from eco_eval.reports.tables import filled_columns

STYLES = {
    "pass": "green",
    "recommended": "green",
    "failed": "red",
    "blocked": "red",
    "flaky": "yellow",
    "better": "green",
    "to prod": "green",
    "within noise": "yellow",
    "to staging": "yellow",
    "inconclusive": "red",
    "unmeasured": "red",
    "fail": "bold red",
    "regressed": "bold red",
    "refused": "red",
}
CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str, style: str = "") -> Text:
    """The text as it is: rich's markup is not read, and terminal escape codes are removed."""
    return Text(CONTROL_CODES.sub("", text), style)


def table(rows: Sequence[Mapping[str, str]]) -> Table:
    """A table of the rows, without the columns that are empty in every row."""
    columns = filled_columns(rows)
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim")
    for name in columns:
        drawn.add_column(plain(name), overflow="fold")
    for row in rows:
        drawn.add_row(*(plain(row[name], STYLES.get(row[name], "")) for name in columns))
    return drawn
