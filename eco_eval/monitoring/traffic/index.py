"""The slim table that stands for a traffic file: the numbers of each record, and its position."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from eco_eval.monitoring.traffic.record import KEYS, Record
from eco_eval.progress import Task

COLUMNS = {
    "key": "int64",
    "named": "bool",
    "position": "int32",
    "day": "int32",
    "language": "object",
    "retrieval_score": "float64",
    "confidence": "float64",
    "feedback": "float32",
    "abstained": "float32",
    "refused": "float32",
}
"""No text is kept. `day` is an ordinal, `feedback` is 1 for down, and what is absent is NaN."""
CHUNK = 20_000
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def index_of(records: Iterator[tuple[int, Record]], task: Task) -> pd.DataFrame:
    rows, chunks = map(_slim, records), list[pd.DataFrame]()
    while not chunks or len(chunks[-1]) == CHUNK:
        chunks.append(index_rows(islice(rows, CHUNK)))
        task.advance(len(chunks[-1]))
    frame = pd.concat(chunks, ignore_index=True)
    # Without ids, equal records in one file are different requests; another file's equals are repeats of them.
    if (unnamed := ~frame.pop("named")).any():
        keys = frame.loc[unnamed, "key"]
        earlier = keys.groupby(keys).cumcount().to_numpy(np.uint64)
        frame.loc[unnamed, "key"] = ((keys.to_numpy(np.uint64) + earlier * _GOLDEN_RATIO) % KEYS).astype(np.int64)
    return frame


def repeats_in(frame: pd.DataFrame) -> pd.Index:
    """Of a record's copies the last wins, but one with feedback wins over one without."""
    keys, days = frame["key"].to_numpy(), frame["day"].to_numpy()
    order = np.lexsort((frame["feedback"].notna(), keys, days))
    return frame.index[order[:-1][(np.diff(keys[order]) == 0) & (np.diff(days[order]) == 0)]]


def _slim(found: tuple[int, Record]) -> tuple[object, ...]:
    position, record = found
    identity = record.key, record.id is not None, position, record.day.toordinal(), record.language or ""
    return *identity, record.retrieval_score, record.confidence, record.thumbs_down, record.abstained, record.refused


def index_rows(rows: Iterable[tuple[object, ...]]) -> pd.DataFrame:
    columns = list(zip(*rows, strict=True)) or [()] * len(COLUMNS)
    return pd.DataFrame(
        {name: np.array(cells, kind) for (name, kind), cells in zip(COLUMNS.items(), columns, strict=True)}
    )
