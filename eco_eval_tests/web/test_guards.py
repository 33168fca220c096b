import socket

import pytest
from fastapi.testclient import TestClient

from eco_eval.errors import BadInput
from eco_eval.web import guards
from eco_eval.web.stack import serve
from eco_eval_tests.toy import eco_eval

TOKEN = "a-token-for-this-test-only"
DISMISS = "/api/ecosystems/toy/golden/proposed/p1/dismiss"


def test_another_sites_page_cannot_act(client, proposed):
    for headers in [
        {"Origin": "http://evil.test"},
        {"Origin": "null"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "http://localhost.evil.test"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "evil.test", "Origin": "http://evil.test"},
    ]:
        assert client.post(DISMISS, headers=headers).status_code == 403
    assert len(client.get("/api/ecosystems/toy/golden/proposed").json()) == 1
    assert client.post(DISMISS, headers={"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}).is_success


def test_only_loopback_names_are_answered(client):
    for host in ("localhost:8000", "127.0.0.1", "[::1]:8000"):
        assert client.get("/", headers={"Host": host}).is_success
    for host in ("evil.test", "localhost.evil.test", "127.0.0.1.evil.test", "evil.test@localhost", "[", ""):
        assert client.get("/", headers={"Host": host}).status_code == 403
    assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]


def test_a_token_guards_every_page_and_route(app_for):
    client = TestClient(app_for(TOKEN), "http://evals.test", follow_redirects=False)
    for path in ("/api/ecosystems", "/api/ecosystems/toy/golden", "/openapi.json"):
        assert client.get(path).status_code == 401
        assert client.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert client.get(path, headers={"Authorization": f"Bearer {TOKEN}"}).is_success
    sign_in = client.get("/ecosystems/toy/cases?show=failed").headers["Location"]
    assert "Sign in" in client.get(sign_in).text
    assert client.post(sign_in, data={"token": "wröng"}).status_code == 401 and not client.cookies
    response = client.post(sign_in, data={"token": TOKEN})
    assert response.headers["Location"] == "/ecosystems/toy/cases?show=failed"
    assert "HttpOnly" in response.headers["Set-Cookie"] and TOKEN not in response.headers["Set-Cookie"]
    assert client.get("/ecosystems/toy").is_success
    assert client.post(DISMISS, headers={"Origin": "http://evil.test"}).status_code == 403
    assert client.post("/login?next=//evil.test", data={"token": TOKEN}).headers["Location"] == "/"
    session = dict(client.cookies)
    assert "Sign out" in client.get("/").text and client.post("/logout").headers["Location"] == "/login"
    client.cookies.update(session)
    assert client.get("/api/ecosystems").status_code == 401


def test_a_wrong_method_is_told_all_the_right_ones(client):
    response = client.delete("/api/ecosystems/toy/golden")
    assert (response.status_code, response.headers["Allow"]) == (405, "GET, PATCH")


def test_ids_cannot_leave_the_store(toy, client, store):
    toy.evaluate()
    store.save("other/golden/secret.json", [])
    for path in [
        "/api/ecosystems/%2E%2E/history",
        "/api/ecosystems/..%2Fecosystems%2Ftoy",
        "/ecosystems/toy?evaluation=../registry",
        "/ecosystems/toy/golden?version=../../other/golden/secret",
        "/static/%2E%2E/app.py",
    ]:
        assert client.get(path).status_code == 404


def test_bodies_have_a_limit_and_are_strict_json(client, monkeypatch):
    url, as_json = "/api/ecosystems/toy/golden", {"Content-Type": "application/json"}
    monkeypatch.setitem(guards.LARGER_BODIES, "/golden/upload", 1000)
    assert client.post(f"{url}/upload", files={"file": ("a.jsonl", b" " * 2000)}).status_code == 413
    undeclared = (b" " * 2**20 for _ in range(5))
    assert client.patch(url, content=undeclared, headers=as_json).status_code == 413
    for value in ("NaN", "1e999", '"\\ud800"', '1, "n": 2', "[" * 200 + "]" * 200):
        body = '{"base_version": "x", "add": [{"name": "a", "inputs": {"n": ' + value + "}}]}"
        assert client.patch(url, content=body, headers=as_json).status_code == 422


@pytest.mark.parametrize(
    ("body", "kind", "advice"),
    [("{}", "application/x-www-form-urlencoded", "Content-Type"), ("{", "application/json", "not valid JSON")],
)
def test_a_body_that_is_not_json_is_told_so(client, body, kind, advice):
    problem = client.post("/api/ecosystems/toy/runs/_eval/launch", content=body, headers={"Content-Type": kind}).json()
    assert advice in problem["detail"] and problem["fields"] == ["body"]


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        yield busy.getsockname()[1]


@pytest.mark.parametrize(("token", "message"), [("", "needs a token"), ("short", "too short")])
def test_another_address_needs_a_token(tmp_path, monkeypatch, busy_port, token, message):
    monkeypatch.setenv("ECO_EVAL_TOKEN", token)
    with pytest.raises(BadInput, match=message):
        serve(tmp_path, "0.0.0.0", busy_port, print)


def test_a_busy_port_is_named(tmp_path, busy_port):
    done = eco_eval("up", tmp_path, "--port", busy_port)
    assert done.returncode == 2 and f"Cannot use port {busy_port}" in done.stderr and "--port" in done.stderr
