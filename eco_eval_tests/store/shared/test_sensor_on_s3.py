from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.defs.build import build_definitions
from eco_eval.defs.instance import open_instance
from eco_eval.files.location import write_location
from eco_eval.golden import read
from eco_eval.store.project import Project
from eco_eval_tests.daemon import Ticker


@pytest.mark.parametrize("place", ["s3", "local"])
def test_an_upload_starts_an_evaluation_and_an_unchanged_file_is_not_read_again(parity, bucket, monkeypatch, place):
    location = f"{bucket if place == 's3' else Path.cwd()}/evaluations/parity/v1/cases.jsonl"
    folder = parity("a", 60, golden_set=location)
    lines = (folder / "cases.jsonl").read_bytes().splitlines(keepends=True)
    definitions, reads, read_rows = build_definitions(folder), [], read.read_rows
    monkeypatch.setattr(read, "read_rows", lambda path, columns: reads.append(path) or read_rows(path, columns))

    sensor = Ticker(definitions, open_instance(Project.here().dagster_home), "parity", monkeypatch)

    def tick():
        return [request.partition_key] if (request := sensor.settled()) else []

    assert "no such" in sensor.tick().skip_message.lower()
    write_location(location, b"".join(lines[:40]))
    reads.clear()
    first = tick()
    assert (tick(), reads.count(location)) == (first, 1)
    write_location(location, b"".join(lines))
    second = tick()
    assert first != second == [api.run(folder).scorecard.candidate]
    assert tick() == []
