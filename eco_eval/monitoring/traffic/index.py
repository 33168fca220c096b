"""A compact table for each traffic file, with each record's numbers and its position in the file."""

from collections.abc import Iterable, Iterator
from itertools import islice
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eco_eval.monitoring.traffic.record import KEYS, Record
from eco_eval.progress import Task

MEASURED = {
    "day": "int32",
    "language": "object",
    "retrieval_score": "float64",
    "confidence": "float64",
    "feedback": "float32",
    "abstained": "float32",
    "refused": "float32",
    "release": "object",
    "latency": "float32",
    "cost": "float32",
    "failed": "float32",
    "answer": "float32",
    "contexts": "float32",
}
"""What the monitors read. `day` is an ordinal, `feedback` is 1 for down, and what is absent is NaN or "".

No text is kept: `answer` and `contexts` are 1 where the record has them.
"""
COLUMNS = {"key": "int64", "named": "bool", "position": "int32", "query": "uint32", "time": "int32"} | MEASURED
"""`query` is a checksum, and `time` counts milliseconds from midnight UTC."""
CHUNK = 20_000
FEWEST_DISTINCT = 10
"""With fewer distinct records, it could be chance that each was written a multiple of some number of times."""
_MILLISECONDS_A_MINUTE, _MILLISECONDS_A_DAY = 60_000, 86_400_000
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


def index_of(records: Iterator[tuple[int, Record]], task: Task) -> pd.DataFrame:
    rows, chunks = map(_slim, records), list[pd.DataFrame]()
    while not chunks or len(chunks[-1]) == CHUNK:
        chunks.append(index_rows(islice(rows, CHUNK)))
        task.advance(len(chunks[-1]))
    frame = pd.concat(chunks, ignore_index=True)
    chunks.clear()
    unnamed = ~frame.pop("named").to_numpy() | separate_shared_ids(frame)
    if unnamed.any() and _are_coarse(frame["time"].to_numpy()[unnamed]):
        frame.loc[unnamed, "key"] = _numbered(frame.loc[unnamed, "key"])
    return frame


def separate_shared_ids(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """Stop treating records as copies when different queries share an id, such as `unknown` or a session's id."""
    keys = frame["key"].to_numpy()
    ordered = np.sort(keys)
    if not len(repeated := np.unique(ordered[1:][ordered[1:] == ordered[:-1]])):
        return np.zeros(len(frame), bool)
    asked = frame.loc[frame["key"].isin(repeated), ["key", "day", "query"]].drop_duplicates()
    shared: NDArray[np.bool_] = frame["key"].isin(asked["key"][asked.duplicated(["key", "day"])]).to_numpy()
    hashes = pd.util.hash_pandas_object(frame.loc[shared, ["key", "day", "query", "time"]], index=False)
    frame.loc[shared, "key"] = (hashes % KEYS).astype(np.int64)
    return shared


def repeats_in(frame: pd.DataFrame) -> pd.Index:
    """Which rows are copies to drop. The last copy is kept, except that one with feedback is preferred."""
    keys, days = frame["key"].to_numpy(), frame["day"].to_numpy()
    order = np.lexsort((frame["feedback"].notna(), keys, days))
    return frame.index[order[:-1][(np.diff(keys[order]) == 0) & (np.diff(days[order]) == 0)]]


def index_rows(rows: Iterable[tuple[object, ...]]) -> pd.DataFrame:
    columns = list(zip(*rows, strict=True)) or [()] * len(COLUMNS)
    return pd.DataFrame(
        {name: np.array(cells, kind) for (name, kind), cells in zip(COLUMNS.items(), columns, strict=True)}
    )


def _are_coarse(times: NDArray[np.int32]) -> bool:
    """Some time zones are a quarter of an hour off the hour."""
    return not ((times - times[0]) % (15 * _MILLISECONDS_A_MINUTE)).any()


def _numbered(keys: pd.Series) -> NDArray[np.int64]:
    """Keys for a log that gives only dates or hours, where equal records may well be different requests.

    They stay copies of each other only so far as every record in the file was written that many times.
    """
    counts = keys.value_counts().to_numpy()
    copies = int(np.gcd.reduce(counts)) if len(counts) >= FEWEST_DISTINCT else 1
    earlier = keys.groupby(keys).cumcount().to_numpy(np.uint64) // copies
    return np.asarray((keys.to_numpy(np.uint64) + earlier * _GOLDEN_RATIO) % KEYS, np.int64)


def _slim(found: tuple[int, Record]) -> tuple[object, ...]:
    position, record = found
    return (
        record.key,
        record.id is not None,
        position,
        crc32(record.query.encode()),
        int(record.time * 1000) % _MILLISECONDS_A_DAY,
        record.day.toordinal(),
        record.language or "",
        record.retrieval_score,
        record.confidence,
        record.thumbs_down,
        record.abstained,
        record.refused,
        record.release or "",
        record.latency,
        record.cost,
        record.failed,
        record.answer is not None or None,
        record.has_contexts or None,
    )
