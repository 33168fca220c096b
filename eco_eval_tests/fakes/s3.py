"""S3 on loopback, served by moto. Import both fixtures: `from eco_eval_tests.fakes.s3 import bucket, s3_endpoint`."""

import logging
import threading
import uuid

import boto3
import pytest

OUTAGE = []
"""A request fails with 503 while its path holds one of these texts."""


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto, turn = create_backend_app("s3"), threading.Lock()

    def one_at_a_time(environ, start_response):
        if any(text in environ["PATH_INFO"] for text in OUTAGE):
            start_response("503 Service Unavailable", [("Content-Length", "0")])
            return []
        # S3 checks a write's condition and stores it in one step; moto takes two.
        with turn:
            return moto(environ, start_response)

    server = make_server("127.0.0.1", 0, one_at_a_time, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """The s3:// URL of a new, empty bucket, which this process and its children can reach."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    name = f"test-{uuid.uuid4().hex[:12]}"
    boto3.client("s3", endpoint_url=s3_endpoint).create_bucket(Bucket=name)
    yield f"s3://{name}"
    OUTAGE.clear()
