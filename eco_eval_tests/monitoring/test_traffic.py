import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import pytest

from eco_eval.files.location import write_location
from eco_eval.monitoring.traffic.catalogue import Traffic
from eco_eval.recorder import Recorder
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval_tests.fakes.s3 import bucket, s3_endpoint  # noqa: F401
from eco_eval_tests.traffic import day, records, write

ROWS = records(1, 12, contexts=["a | b", "c;d"], flags=["gate_fired", "slow"])
ROWS[0] |= {"id": "007", "query": 'NA, "quoted"\nand a second line'}
ROWS[1] |= {"query": "NA", "confidence": None, "feedback": None}
TABLE = pd.DataFrame(ROWS)
LINES = "".join(json.dumps(row) + "\n" for row in ROWS).encode()


def as_typed_in_germany(path):
    table = TABLE.rename(columns=lambda name: name.replace("_", " ").title())
    table["Abstained"] = table["Abstained"].map({True: "TRUE", False: "no"})
    text = table.to_csv(sep=";", index=False, lineterminator="\r\n", decimal=",", float_format="%.5f")
    path.write_bytes(("\ufeffTraffic export\r\n\r\n" + text + ";;\r\n").encode())


SAVED = {
    "a.jsonl.gz": lambda path: path.write_bytes(gzip.compress(LINES)),
    "bom.jsonl": lambda path: path.write_bytes(b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n")),
    "nan.jsonl": lambda path: path.write_bytes(LINES.replace(b'"confidence": null', b'"confidence": NaN')),
    "lines.json": lambda path: path.write_bytes(LINES),
    "list.json": lambda path: path.write_text(json.dumps(ROWS, indent=2)),
    "a.csv": lambda path: TABLE.to_csv(path),
    "a.tsv.gz": lambda path: TABLE.to_csv(path, sep="\t", index=False),
    "german.csv": as_typed_in_germany,
    "a.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "a.parquet": lambda path: TABLE.assign(timestamp=pd.to_datetime(TABLE["timestamp"])).to_parquet(path),
}


@pytest.fixture
def read(store):
    def refreshed(location, **settings):
        traffic = Traffic(str(location), MonitoringConfig(traffic="given", **settings), store, "shop")
        traffic.refresh()
        return traffic

    return refreshed


def everything(traffic):
    found, reader = traffic.days(traffic.counts()), traffic.reader
    return found.span, [
        (
            *(getattr(each, name) for name in each.__struct_fields__[:-1]),
            reader.flags(row),
            reader.contexts(row),
            vector,
        )
        for each in traffic.records(found.frame)
        for row, vector in [(each.row, reader.vector(each.row))]
    ]


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_clean_files_records(read, tmp_path, name):
    SAVED[name](tmp_path / name)
    span, found = everything(read(tmp_path / name))
    assert (span, found) == everything(read(write(tmp_path / "clean.jsonl", ROWS)))
    assert (span.rows, span.unreadable, found[0][1], found[1][3]) == (12, 0, "007", "NA")


@pytest.mark.parametrize(
    ("typed", "zone", "expected"),
    [
        ("2025-11-01T23:30:00-05:00", "UTC", 2),
        ("2025-11-01T23:30:00Z", "Europe/Berlin", 2),
        ("2025-11-01 23:30", "America/New_York", 1),
        (1762039800, "UTC", 1),
        (1762039800000, "Asia/Tokyo", 2),
        ("14/11/2025 09:00", "UTC", 14),
    ],
)
def test_a_timestamp_falls_on_the_configured_zones_day(read, tmp_path, typed, zone, expected):
    path = write(tmp_path / "a.jsonl", [{"timestamp": typed, "query": "Hi"}])
    assert read(path, timezone=zone).counts() == {date(2025, 11, expected): 1}


def test_fields_are_mapped_and_the_best_contexts_score_stands_in(read, tmp_path):
    row = {"at": "2025-11-01", "request": {"text": "Hi", "locale": "en-GB"}, "docs": [{"text": "a", "score": 0.8}]}
    fields = {"timestamp": "at", "query": "request.text", "language": "request.locale", "contexts": "docs"}
    traffic = read(write(tmp_path / "a.jsonl", [row]), fields=fields)
    (record,) = traffic.records(traffic.days([day(1)]).frame)
    assert (record.query, record.language, record.retrieval_score) == ("Hi", "en", 0.8)


def test_unreadable_records_are_counted_with_their_lines(read, tmp_path):
    bad = [ROWS[0] | {"timestamp": "01/02/2025"}, ROWS[0] | {"confidence": "ann@shop.example"}, [1], {"query": "Hi"}]
    path = write(tmp_path / "a.jsonl", ROWS + bad)
    path.write_text(path.read_text() + '{"timestamp": "2025-11-01", "que')
    span = read(path).days([day(1)]).span
    assert (span.rows, span.unreadable) == (12, 5)
    assert [fault.removeprefix(str(path)).split(":")[1] for fault in span.faults] == ["13", "14", "15", "16", "17"]
    assert "which number is the day" in span.faults[0] and "confidence: '[email]'" in span.faults[1]
    path.write_text(path.read_text() + 'ry": "finished"}\n')
    assert read(path).days([day(1)]).span.rows == 13


@pytest.mark.parametrize(
    ("name", "content", "rows", "cause"),
    [
        ("cut.csv", b"timestamp,query,confidence\n2025-11-01,Hi,1\n2025-11-01,Hel", 1, "cut short"),
        ("cut.jsonl.gz", gzip.compress(LINES)[:-8], 12, "cannot be read to its end"),
        ("a.parquet", b"not Parquet", 0, "cannot be read"),
        ("wide.csv", "timestamp,query\n".encode("utf-16"), 0, "UTF-8"),
        ("wide.jsonl", LINES.decode().encode("utf-16"), 0, "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_gives_what_it_can_and_names_the_cause(read, tmp_path, name, content, rows, cause):
    (tmp_path / name).write_bytes(content)
    span = read(tmp_path / name).days([day(1)]).span
    assert (span.rows, span.unreadable) == (rows, 1) and cause in span.faults[0]


def test_late_records_join_their_day_and_repeats_count_once(read, tmp_path):
    unrated = records(1, 10, feedback=None)
    write(tmp_path / "traffic/b.jsonl", unrated + unrated[:2])
    assert read(tmp_path / "traffic").days([day(1)]).span.rows == 10
    write(
        tmp_path / "traffic/a.jsonl", [*records(2, 5), unrated[0] | {"feedback": "down"}, unrated[0] | {"id": "late"}]
    )
    found = read(tmp_path / "traffic").days([day(1)])
    assert (found.span.rows, found.span.repeated, found.frame["feedback"].sum()) == (11, 3, 1)


def test_without_ids_only_a_second_file_repeats(read, tmp_path):
    for name in "ab":
        write(tmp_path / f"traffic/{name}.jsonl", [{"timestamp": "2025-11-01", "query": "Hi"}] * 40)
    span = read(tmp_path / "traffic").days([day(1)]).span
    assert (span.rows, span.repeated) == (40, 40)


def test_s3_objects_are_read_once_for_each_etag(read, bucket, store):  # noqa: F811
    write_location(f"{bucket}/traffic/a.jsonl.gz", gzip.compress(LINES))
    write_location(f"{bucket}/traffic/b.parquet", pd.DataFrame(records(2, 3)).to_parquet())
    first, kept = read(f"{bucket}/traffic/"), store.versions("shop")
    assert read(f"{bucket}/traffic/").counts() == {day(1): 12, day(2): 3} and store.versions("shop") == kept
    write_location(f"{bucket}/traffic/b.parquet", pd.DataFrame(records(2, 4)).to_parquet())
    second = read(f"{bucket}/traffic/")
    assert [first.fingerprints()[each] == second.fingerprints()[each] for each in (day(1), day(2))] == [True, False]
    assert len(everything(second)[1]) == 16


def test_what_threads_record_is_read_back_whole(read, tmp_path):
    recorder = Recorder(tmp_path / "new/traffic")
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda n: recorder.record(f"¿{n}?", confidence=np.float32(0.5), id=None), range(400)))
    span, found = everything(read(tmp_path / "new/traffic"))
    assert (span.unreadable, {each[1] for each in found}) == (0, set(ids)) and len(found) == 400


def test_the_recorder_strikes_out_secrets_and_spoils_no_number(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", 'a "quoted" k3y')
    monkeypatch.setenv("DB_PASSWORD", "123456")
    headers = {"authorization": "Basic dXNlcjpwYXNz"}
    Recorder(tmp_path / "traffic").record('Is a "quoted" k3y mine?', headers=headers, embedding=np.array([0.123456]))
    (kept,) = (json.loads(path.read_text()) for path in (tmp_path / "traffic").iterdir())
    assert (kept["query"], kept["headers"]) == ("Is [redacted] mine?", {"authorization": "[redacted]"})
    assert kept["embedding"] == [0.123456]


def test_the_recorder_never_raises(tmp_path):
    (tmp_path / "taken").touch()
    circle = []
    circle.append(circle)
    blocked, working = Recorder(tmp_path / "taken"), Recorder(tmp_path / "traffic")
    assert (blocked.record("Hi"), working.record("Hi", contexts=circle)) == (None, None)
    assert (blocked.dropped, working.dropped) == (1, 1) and working.record("Hi", anything=object())


def test_the_recorder_imports_nothing_heavy():
    script = "import sys, eco_eval.recorder; print({'dagster', 'pandas', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
