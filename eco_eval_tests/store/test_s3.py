import socket
import threading
import time

import boto3
import pytest
from botocore.stub import Stubber

from eco_eval.defs import resources
from eco_eval.errors import NotStored, StoreError
from eco_eval.store import s3 as s3_store
from eco_eval.store import s3_bucket
from eco_eval.store.project import Project
from eco_eval.store.s3 import S3Store
from eco_eval_tests.fakes.s3 import bucket, s3_endpoint  # noqa: F401

pytestmark = pytest.mark.usefixtures("bucket")
QUESTIONS = [
    lambda store: store.find("key", int),
    lambda store: store.exists("key"),
    lambda store: store.keys("folder"),
    lambda store: store.write("key", b""),
    lambda store: store.delete("key"),
    lambda store: store.lock("job").__enter__(),
]


@pytest.fixture
def url(request):
    return request.getfixturevalue("bucket")


def assert_fails(ask, store, message):
    with pytest.raises(StoreError, match=message) as raised:
        ask(store)
    assert not isinstance(raised.value, NotStored)


@pytest.mark.parametrize("ask", QUESTIONS)
def test_a_missing_bucket_is_not_an_empty_store(ask):
    assert_fails(ask, S3Store("s3://absent/store"), "the bucket absent does not exist")


@pytest.mark.parametrize("ask", QUESTIONS)
def test_absent_credentials_are_named(ask, url, monkeypatch, tmp_path):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    for store in (S3Store(url), resources.StoreResource(url=url).open(Project.here())):
        assert_fails(ask, store, "no AWS credentials")


def test_an_endpoint_that_is_down_is_named(url, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setattr(s3_bucket, "RETRIES", 0)
        store = S3Store(url)
        for ask in QUESTIONS:
            assert_fails(ask, store, "cannot be reached")


def test_dagsters_client_gives_up_on_a_silent_server(url, monkeypatch):
    monkeypatch.setattr(resources, "READ_SECONDS", 0.1)
    monkeypatch.setattr(resources, "RETRIES", 0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        started = time.monotonic()
        assert_fails(
            QUESTIONS[0], resources.StoreResource(url=url).open(Project.here()), "cannot be reached .ReadTimeout"
        )
    assert time.monotonic() - started < 50  # botocore alone waits for 60


@pytest.mark.parametrize(("code", "message"), [("AccessDenied", "access denied"), ("ExpiredToken", "were refused")])
def test_a_refusal_is_named(url, code, message):
    with Stubber(client := boto3.client("s3")) as stub:
        stub.add_client_error("get_object", code, http_status_code=403)
        assert_fails(QUESTIONS[0], S3Store(url, lambda: client), message)


def test_a_key_that_was_not_deleted_is_an_error(url):
    with Stubber(client := boto3.client("s3")) as stub:
        stub.add_response("list_objects_v2", {"Contents": [{"Key": "a/1", "ETag": "x"}]})
        stub.add_response("list_objects_v2", {})
        stub.add_response("delete_objects", {"Errors": [{"Key": "a/1", "Code": "AccessDenied"}]})
        assert_fails(lambda store: store.delete("a"), S3Store(url, lambda: client), "a/1: access denied")


def test_lists_and_deletes_past_one_page(url, monkeypatch):
    client = boto3.client("s3")
    client.meta.events.register("provide-client-params.s3.ListObjectsV2", lambda params, **_: {"MaxKeys": 2, **params})
    monkeypatch.setattr(s3_bucket, "DELETES_PER_CALL", 2)
    store, keys = S3Store(url, lambda: client), [f"a/{number}" for number in range(5)]
    for key in keys:
        store.write(key, b"")
    client.put_object(Bucket=url.removeprefix("s3://"), Key="a/folder/")
    assert store.keys("a") == keys
    store.delete("a")
    assert store.keys("") == []


def test_a_living_holder_keeps_its_lock_past_the_lease(url, monkeypatch):
    monkeypatch.setattr(s3_store, "LEASE_SECONDS", 3)
    order = []

    def wait_for_it():
        with S3Store(url).lock("job"):
            order.append("second")

    with S3Store(url).lock("job"):
        (waiter := threading.Thread(target=wait_for_it)).start()
        time.sleep(6)
        order.append("first")
    waiter.join()
    assert order == ["first", "second"]


def test_a_holder_that_was_replaced_cannot_write(url, monkeypatch):
    paused, successor = S3Store(url), S3Store(url)
    monkeypatch.setattr(s3_store, "LEASE_SECONDS", 0.2)
    monkeypatch.setattr(s3_store.Lease, "_keep_renewing", lambda _: None)
    with pytest.raises(StoreError, match="Lost the lock"), paused.lock("job"):
        with successor.lock("job"):
            successor.write("champion", b"better")
        for write in (lambda: paused.write("champion", b"worse"), lambda: paused.delete("champion")):
            with pytest.raises(StoreError, match="Lost the lock"):
                write()
    assert successor.read("champion") == b"better"


def test_a_holder_that_was_replaced_is_told_even_if_it_wrote_nothing(url, monkeypatch):
    monkeypatch.setattr(s3_store, "LEASE_SECONDS", 0.2)
    monkeypatch.setattr(s3_store.Lease, "_keep_renewing", lambda _: None)
    with pytest.raises(StoreError, match="Lost the lock"), S3Store(url).lock("job"), S3Store(url).lock("job"):
        pass


def test_a_write_whose_answer_was_lost_does_not_lose_the_lock(url):
    client = boto3.client("s3")
    client.meta.events.register_first("needs-retry.s3.PutObject", lambda attempts, **_: 0 if attempts == 1 else None)
    store = S3Store(url, lambda: client)
    for content in (b"1", b"2"):
        with store.lock("job"):
            store.write("key", content)
    assert store.read("key") == b"2"


def test_a_server_that_ignores_conditions_is_refused(url):
    client = boto3.client("s3")
    client.meta.events.register("before-parameter-build.s3.PutObject", lambda params, **_: params.pop("IfNoneMatch"))
    assert_fails(QUESTIONS[-1], S3Store(url, lambda: client), "ignores conditional writes")


def test_a_failed_upload_surfaces_in_the_writer(monkeypatch):
    monkeypatch.setattr(s3_store, "FLUSH_SECONDS", 0.01)
    store = S3Store("s3://absent")
    with pytest.raises(StoreError, match="does not exist"), store.journal("log") as append:
        append(b"1\n")
    with pytest.raises(StoreError, match="does not exist"), store.journal("log") as append:
        for _ in range(1000):
            append(b"1\n")
            time.sleep(0.02)
        pytest.fail("appending went on after the upload had failed")


def test_a_long_journal_replays_its_parts_in_order(url, monkeypatch):
    monkeypatch.setattr(s3_store, "PART_BYTES", 1)
    store = S3Store(url)
    with store.journal("log") as append:
        for number in range(12):
            append(b"%d\n" % number)
    assert (list(store.replay("log", int)), len(store.keys("log"))) == (list(range(12)), 12)
