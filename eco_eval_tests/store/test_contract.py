"""What every store must do."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from eco_eval.errors import NotStored, StoreError
from eco_eval.store import open_store, s3
from eco_eval_tests.fakes.s3 import bucket, s3_endpoint  # noqa: F401

DOOMED_WRITER = """
import sys, time
from eco_eval.store import open_store
store = open_store(sys.argv[1])
with store.lock("job"), store.journal("log") as append:
    append(b"1\\n")
    time.sleep(60)
"""


@pytest.fixture(params=["local", "s3"])
def store(request, tmp_path):
    return open_store(f"{request.getfixturevalue('bucket') if request.param == 's3' else tmp_path}/team/store")


def test_reads_what_was_written_last(store):
    store.write("a/é b+c", b"one")
    store.write("a/é b+c", b"")
    assert (store.read("a/é b+c"), store.exists("a/é b+c"), store.keys("a")) == (b"", True, ["a/é b+c"])


def test_a_missing_key_is_not_stored(store):
    store.write("a/bc", b"")
    with pytest.raises(NotStored):
        store.read("a/b")
    assert (store.exists("a/b"), store.exists("a"), store.find("x", int), store.keys("x")) == (False, False, None, [])


def test_lists_whole_folders_in_order_with_changing_tags(store):
    for key in ("a/2", "a/1/x", "ab/1", "a/.draft"):
        store.write(key, b"1")
    with store.lock("job"):
        before = store.versions("")
    store.write("a/2", b"22")
    assert store.keys("a") == ["a/1/x", "a/2"]
    assert {key: tag == before[key] for key, tag in store.versions("").items()} == {
        "a/1/x": True,
        "a/2": False,
        "ab/1": True,
    }


def test_deletes_a_key_or_a_folder_and_no_neighbour(store):
    for key in ("a/1", "a/2/x", "ab", "b", "bc"):
        store.write(key, b"")
    for gone in ("a", "b", "never"):
        store.delete(gone)
    assert store.keys("") == ["ab", "bc"]


@pytest.mark.parametrize("key", ["../x", "a//b", "/x"])
def test_no_key_leaves_the_store(store, key):
    with pytest.raises(StoreError):
        store.write(key, b"")


def test_a_corrupt_record_is_an_error_and_not_an_absence(store):
    store.write("record", b"{")
    with pytest.raises(StoreError, match="corrupt"):
        store.find("record", int)


def test_journals_keep_every_line_of_every_thread_oldest_writer_first(store):
    with store.journal("log") as append, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: append(b"%d\n" % number), range(500)))
    with store.journal("log") as append:
        append(b"-1\n")
    *first, last = store.replay("log", int)
    assert (sorted(first), last) == (list(range(500)), -1)
    with pytest.raises(StoreError):
        append(b"0\n")


def test_a_lock_excludes_other_holders(store):
    def increment(_):
        own = open_store(store.url)
        with own.lock("counter"):
            own.save("count", (own.find("count", int) or 0) + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(8)))
    assert store.load("count", int) == 8


def test_a_killed_process_keeps_its_lines_and_frees_its_lock(store, monkeypatch):
    monkeypatch.setattr(s3, "LEASE_SECONDS", 1.0)
    with subprocess.Popen([sys.executable, "-c", DOOMED_WRITER, store.url]) as writer:
        while not list(store.replay("log", int)):
            assert writer.poll() is None
            time.sleep(0.1)
        os.kill(writer.pid, signal.SIGKILL)
    with store.lock("job"):
        assert list(store.replay("log", int)) == [1]
