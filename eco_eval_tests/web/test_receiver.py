"""The OTLP receiver loses nothing, or says what it refused. integration/ sends it the real exporters' spans."""

import gzip
import json
import os
import socket
import subprocess
import sys
from base64 import b64encode
from contextlib import contextmanager
from datetime import UTC, datetime

import grpc
import httpx2
import pytest
from fastapi.testclient import TestClient
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from eco_eval.monitoring.history import Check, History, reference_id
from eco_eval.monitoring.state import read_refusals
from eco_eval.promotion.ledger import Ledger, Release
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.web.app import create_app
from eco_eval.web.workspace import Workspace
from eco_eval_tests.traces import CHAT, TOLD, export, read_traces, span, told

TOKEN = "the-right-token-1"
SIGNED, PROTOBUF = {"Authorization": f"Bearer {TOKEN}"}, {"Content-Type": "application/x-protobuf"}
MONITORED = {"monitoring": {"traffic": "traffic"}}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def only_traces(folder, port, *options, **settings):
    command = [
        sys.executable,
        *options,
        "-m",
        "eco_eval",
        "up",
        folder,
        "--only",
        "traces",
        "--port",
        str(port),
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **settings) as server:
        try:
            assert server.stdout.readline()
            yield server
        finally:
            server.terminate()


def request_of(*spans, **more):
    """Protobuf's own JSON has ids in base64."""
    ids = ("traceId", "spanId")
    recoded = [each | {key: b64encode(bytes.fromhex(each[key])).decode() for key in ids} for each in spans]
    return ParseDict(export(*recoded, **more), ExportTraceServiceRequest())


def received(folder):
    found = [read_traces(path) for path in folder.glob("traffic/*.jsonl")]
    assert not [fault for _, faults in found for fault in faults]
    return [record for records, _ in found for record in records]


@pytest.fixture
def shop(lay_out):
    return lay_out({"name": "shop", **MONITORED})


@pytest.fixture
def start(shop, closed_port):
    down = f"http://127.0.0.1:{closed_port}"
    return lambda: TestClient(create_app(Workspace(shop.parent, down, down), TOKEN), "http://localhost", headers=SIGNED)


def test_a_trace_in_pieces_is_one_record_across_encodings_a_new_file_and_a_crash(start, shop, monkeypatch):
    assert start().post("/v1/traces", json=export(span(CHAT))).json() == {}
    with next(shop.glob("traffic/*.jsonl")).open("a") as file:
        file.write('{"trace_id":"cut sh')
    monkeypatch.setattr("eco_eval.monitoring.traffic.traces.receiver.FILE_BYTES", 1)
    # In base64, this id begins with 0x.
    packed = gzip.compress(request_of(span({}, 0, 5, spanId="d310000000000001")).SerializeToString())
    reply = start().post("/v1/traces", content=packed, headers=PROTOBUF | {"Content-Encoding": "gzip"})
    assert (reply.status_code, reply.content, reply.headers["content-type"]) == (200, b"", "application/x-protobuf")
    (record,) = received(shop)
    assert (told(record), record.latency) == (TOLD, 5)


def test_two_receivers_that_share_a_folder_keep_a_trace_together(start, shop, monkeypatch):
    monkeypatch.setattr("eco_eval.monitoring.traffic.traces.receiver.FILE_BYTES", 1)
    for client, piece in ((start(), span({}, 0, 5)), (start(), span(CHAT))):
        client.post("/v1/traces", json=export(piece))
    assert [record.latency for record in received(shop)] == [5]


def test_no_key_is_stored_and_all_else_is_kept_as_it_came(start, shop, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "s3cr3t-in-the-environment")
    secret = {
        "app.note": "Use s3cr3t-in-the-environment or\nsk-ant-api03-s3cr3tA1b2C3d4E5f6",
        "llm.invocation_parameters": {"nested": json.dumps({"api_key": "s3cr3t0f4zur3"})},
        "http.request.header.authorization": ["Basic s3cr3tdXNlcjpw"],
        "url.full": "https://models.example/v1?key=s3cr3tA1b2C3d4E5&v=2",
        "repr": "Client(api_key='s3cr3t-repr')",
        "exception.message": "POST /chat\napi-key: s3cr3t0123456789abcdef\nx-api-key: s3cr3t9876543210",
        "process.command_line": "app --sign-in ya29.a0AfH6s3cr3t0123456789 Bearer%20s3cr3t0123456789abc",
    }
    plain = {"sort_key": "customer_id", "task": "task-force-2027-reorganisation", "n": {"token": 123456789}}
    start().post("/v1/traces", json=export(span(CHAT | secret | plain)))
    (record,) = received(shop)
    assert "s3cr3t" not in next(shop.glob("traffic/*.jsonl")).read_text()
    assert [record.row[name] for name in plain] == ["customer_id", plain["task"], '{"token": 123456789}']
    assert json.loads(json.loads(record.row["llm.invocation_parameters"])["nested"]) == {"api_key": "[redacted]"}


def test_a_broken_config_loses_nothing_even_across_a_restart(start, shop):
    start()
    (shop / "ecosystem.yaml").write_text("name: [")
    assert start().post("/v1/traces", json=export(span(CHAT))).status_code == 200
    assert len(received(shop)) == 1


@pytest.mark.parametrize("fault", ["a config that was never read", "a folder that cannot be made"])
def test_what_may_pass_is_answered_with_a_status_that_exporters_retry(start, shop, store, fault):
    (shop / "file").touch()
    (shop / "ecosystem.yaml").write_text(
        "name: [" if "config" in fault else "{name: shop, monitoring: {traffic: file/t}}"
    )
    reply = start().post("/v1/traces", json=export(span(CHAT)))
    assert (reply.status_code, reply.headers["retry-after"], read_refusals(store, "shop").spans) == (503, "1", 1)


def test_spans_go_by_service_path_or_trace_and_only_the_rest_are_refused(start, shop, lay_out, store, caplog):
    bank, client = lay_out({"name": "bank", **MONITORED}), start()
    batch = request_of(span(CHAT, trace="0b"), service="bank")
    batch.MergeFrom(request_of(span({}, 0, 5, trace="0b"), span({}, trace="0c"), service="gateway"))
    reply = client.post("/v1/traces", content=batch.SerializeToString(), headers=PROTOBUF)
    partial = ExportTraceServiceResponse.FromString(reply.content).partial_success
    assert (reply.status_code, partial.rejected_spans) == (200, 1) and "OTEL_SERVICE_NAME" in partial.error_message
    assert read_refusals(store, "bank").spans == 1 and "Refused 1 span. No ecosystem is named 'gateway'" in caplog.text
    client.post("/api/ecosystems/shop/v1/traces", json=export(span(CHAT, trace="0a")))
    assert [(record.id, record.latency) for record in received(bank) + received(shop)] == [("0b", 5), ("0a", 1)]


def test_a_malformed_span_or_half_a_character_costs_no_other_span(start, shop):
    body = json.dumps(export({"name": "no ids"}, span(CHAT | {"cut": "\ud83d"})))
    reply = start().post("/v1/traces", content=body, headers={"Content-Type": "application/json"})
    assert (reply.json()["partialSuccess"]["rejectedSpans"], len(received(shop))) == ("1", 1)


@pytest.mark.parametrize(
    ("content", "headers", "status"),
    [
        (b"{}", {"Authorization": ""}, 401),
        (b"", PROTOBUF | {"Authorization": ""}, 401),
        (b"{}", {"Content-Type": "text/plain"}, 415),
        (b'{"query": "Hi"}', {}, 400),
        (b"\xff\xff", PROTOBUF, 400),
        (b"{}", {"Content-Length": str(33 * 2**20)}, 413),
        (gzip.compress(b" " * 33 * 2**20, 1), {"Content-Encoding": "gzip"}, 413),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_bad_request_is_counted_and_told_why_in_its_own_encoding(start, shop, store, content, headers, status):
    reply = start().post("/v1/traces", content=content, headers={"Content-Type": "application/json"} | headers)
    if headers.items() >= PROTOBUF.items():
        why = ExportTracePartialSuccess.FromString(reply.content).error_message  # the same field as in a Status
    else:
        why = reply.json()["message"]
    assert (reply.status_code, received(shop), read_refusals(store, "shop").reasons) == (status, [], [why])


def test_spans_sent_under_another_host_name_are_counted_unless_a_page_sent_them(shop, store, closed_port):
    down = f"http://127.0.0.1:{closed_port}"
    client = TestClient(create_app(Workspace(shop.parent, down, down), None), "http://container.test")
    assert client.post("/v1/traces", json={}, headers={"Origin": "http://container.test"}).status_code == 403
    assert read_refusals(store, "shop") is None
    assert client.post("/v1/traces", json=export(span(CHAT))).status_code == 403
    assert "Another name needs" in read_refusals(store, "shop").reasons[0]


def test_production_is_not_green_until_refusals_are_acknowledged(start, shop, store):
    client, drift = start(), "/api/ecosystems/shop/drift"
    with History(store, "shop").editing_checks() as checks:
        settings = load_ecosystem(shop).config.monitoring
        checks.drift[settings.yesterday()] = Check("ok", "Fine.", datetime.now(UTC), 99, reference_id(settings))
    assert client.get(drift).json()["status"] == "ok"
    client.post("/v1/traces", json=export({"name": "a"}, {"name": "b"}))
    assert client.get(drift).json()["status"] == "insufficient_data"
    assert "The trace receiver refused 2 spans" in client.get("/ecosystems/shop/drift").text
    assert client.post(f"{drift}/acknowledge").json()["status"] == "ok"


@pytest.mark.slow
def test_only_traces_serves_grpc_and_follows_promotions_without_dagster_or_mlflow(tmp_path, shop, store):
    port, imports = free_port(), tmp_path / "imports"
    client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=SIGNED)
    settings = {"env": os.environ | {"ECO_EVAL_TOKEN": TOKEN}, "stderr": imports.open("w")}
    with client, settings["stderr"], only_traces(shop, port, "-X", "importtime", **settings) as server:
        assert [client.get(f"/api/ecosystems/{name}/config").status_code for name in ("shop", "x")] == [409, 404]
        Ledger("shop", {"prod": 3}, {3: Release(3, "v3", "", "", "", 1, {"k": 4})}).save(store)
        assert client.get("/api/ecosystems/shop/config").json() == {"release": "3", "serving": {"k": 4}}
        assert client.post("/api/ecosystems/shop/rollback").status_code == client.get("/").status_code == 404
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
            send = TraceServiceStub(channel).Export
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                send(request_of(span(CHAT, trace="0a")))
            send(request_of(span(CHAT)), metadata=[("authorization", f"Bearer {TOKEN}")])
    assert (server.returncode, [*map(told, received(shop))]) == (0, [TOLD])
    imported = {line.rpartition("|")[2].strip() for line in imports.read_text().splitlines()}
    assert "fastapi" in imported and not imported & {"dagster", "mlflow", "pandas", "pyarrow", "onnxruntime"}
