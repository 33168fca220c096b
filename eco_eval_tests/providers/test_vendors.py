"""Each vendor's real SDK, against a fake of its service."""

import json
import os
import sys
import time

import pytest

from eco_eval.errors import BadInput, CallFailed, CannotMeasure
from eco_eval.providers.chat import Chat
from eco_eval.providers.embeddings import open_embedder
from eco_eval.spec.models import JudgeConfig, ModelConfig
from eco_eval_tests.fakes.server import Response
from eco_eval_tests.fakes.tool_calls import saying
from eco_eval_tests.fakes.vendors import MODELS, SIGNATURE, FakeVendor

pytestmark = pytest.mark.slow
each_vendor = pytest.mark.parametrize("provider", MODELS)
ASK = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Refund A1"}]
SCHEMA = {"type": "object", "properties": {"order": {"type": "string", "minLength": 2}}, "additionalProperties": False}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]
SHAPE = {"type": "json_schema", "json_schema": {"name": "reply", "schema": SCHEMA}}
ARN = "arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/a1"


@pytest.fixture
def vendor(tmp_path, monkeypatch):
    with FakeVendor() as server:
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", server.service_account(tmp_path / "account.json"))
        yield server


@pytest.fixture
def model(vendor, session):
    return lambda provider, role="target", **settings: Chat(
        ModelConfig(**vendor.config(provider, **settings)), session, role
    )


def sent(vendor):
    return json.dumps(vendor.asked[-1].json)


@each_vendor
def test_a_judge_asks_for_its_schema_natively_and_is_billed_at_list_prices(vendor, model, session, provider):
    reply = model(provider, "judge").complete(ASK, schema=SCHEMA, temperature=0, max_tokens=99)
    used = session.meter.usage["judge"]
    assert (reply.text, used.input_tokens, used.cached_tokens, used.output_tokens) == ("ok", 1000, 600, 20)
    assert "order" in sent(vendor) and "Be brief." in sent(vendor) and "tools" not in vendor.asked[0].json
    assert not used.notes and next(iter(used.prices)).startswith("genai-prices")
    if provider == "anthropic":
        assert used.cost == pytest.approx((400 * 3 + 600 * 0.3 + 20 * 15) / 1e6)


@pytest.mark.parametrize(
    ("provider", "parameters", "fields"),
    [
        ("anthropic", {"stop": "END", "top_k": 4}, ['"stop_sequences": ["END"]', '"top_k": 4']),
        ("anthropic", {"metadata": {"user_id": "u"}}, ['"metadata": {"user_id": "u"}']),
        ("anthropic", {"reasoning_effort": "low"}, ['"thinking": {"type": "enabled"']),
        ("anthropic", {"tools": TOOLS, "tool_choice": "required"}, ['"type": "any"', json.dumps(SCHEMA)]),
        ("anthropic", {"tools": TOOLS, "parallel_tool_calls": False}, ['"disable_parallel_tool_use": true']),
        ("anthropic", {"response_format": SHAPE}, [json.dumps(SCHEMA)]),
        ("google", {"seed": 7, "top_p": 0.5, "max_completion_tokens": 50}, ['"seed": 7', '"maxOutputTokens": 50']),
        ("google", {"response_format": {"type": "json_object"}}, ['"responseMimeType": "application/json"']),
        ("google", {"reasoning_effort": "low"}, ['_budget": 2048']),
        ("google", {"cachedContent": "c/1"}, ['"cachedContent": "c/1"']),
        ("vertex", {"tools": TOOLS, "tool_choice": TOOLS[0]}, ['"mode": "ANY"', '"minLength": 2']),
        ("bedrock", {"stop": "END", "top_k": 4}, ['"stopSequences": ["END"]', 'Fields": {"top_k": 4}']),
        ("bedrock", {"tools": TOOLS, "tool_choice": "required"}, ['"toolChoice": {"any": {}}', json.dumps(SCHEMA)]),
        ("bedrock", {"response_format": SHAPE}, ['"textFormat": {"type": "json_schema"', "minLength"]),
        ("bedrock", {"response_format": {"type": "json_object"}}, ['"Be brief."}, {"text": "Reply with one JSON']),
    ],
)
def test_a_targets_settings_reach_the_request(vendor, model, provider, parameters, fields):
    vendor.calls = lambda _: [{}] if "tools" in parameters else []
    model(provider, parameters=parameters).complete(ASK)
    assert [field for field in fields if field not in sent(vendor)] == []


DROPPED_BY_THE_LIBRARY = [
    ("anthropic", {"parameters": {"seed": 7}}, "seed"),
    ("anthropic", {"model": "claude-opus-4-7", "temperature": 0.2}, "temperature"),
    ("anthropic", {"temperature": 0.2, "parameters": {"reasoning_effort": "low"}}, "temperature"),
    ("anthropic", {"parameters": {"response_format": {"type": "json_object"}}}, "response_format"),
    ("google", {"model": "gemini-2.0-flash", "parameters": {"reasoning_effort": "high"}}, "reasoning_effort"),
    ("google", {"model": "gemini-2.5-pro", "parameters": {"reasoning_effort": "none"}}, "reasoning_effort"),
    ("google", {"model": "gemini-3-pro-preview", "parameters": {"reasoning_effort": "medium"}}, "reasoning_effort"),
    ("google", {"parameters": {"tools": TOOLS, "parallel_tool_calls": False}}, "parallel_tool_calls"),
    ("bedrock", {"model": "us.anthropic.claude-opus-4-7", "temperature": 0.2}, "temperature"),
    (
        "bedrock",
        {"model": "meta.llama3-1-70b-instruct-v1:0", "parameters": {"tools": TOOLS, "tool_choice": "required"}},
        "tool_choice",
    ),
]


@pytest.mark.parametrize(("provider", "settings", "name"), DROPPED_BY_THE_LIBRARY)
def test_a_target_is_not_called_without_a_setting(vendor, model, provider, settings, name):
    with pytest.raises(CannotMeasure, match=f"does not take this {name}"):
        model(provider, **settings).complete(ASK)
    assert not vendor.asked


@pytest.mark.parametrize(("provider", "settings", "name"), DROPPED_BY_THE_LIBRARY)
def test_a_judge_goes_without_it_and_says_so(vendor, model, session, provider, settings, name):
    assert model(provider, "judge", **settings).complete(ASK).text == "ok" and len(vendor.asked) == 1
    assert f"refused {name}" in str(session.meter.usage["judge"].notes)


def test_a_limit_above_the_models_own_is_left_for_the_server_to_refuse(vendor, model):
    model("anthropic", max_tokens=10**6).complete(ASK)
    assert vendor.asked[0].json["max_tokens"] == 10**6


@pytest.mark.parametrize(("provider", "name"), [*MODELS.items(), ("bedrock", ARN), ("vertex", "claude-sonnet-4-5")])
def test_reasoning_goes_back_with_the_tools_results(vendor, model, provider, name):
    vendor.calls = lambda _: [{"order": "A1"}]
    chat = model(provider, model=name, parameters={"tools": TOOLS, "tool_choice": "required"})
    reply = chat.complete(ASK)
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("refund", '{"order": "A1"}')]
    chat.complete([*ASK, reply.message, {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "done"}])
    assert f'ignature": "{SIGNATURE}"' in sent(vendor) and '"done"' in sent(vendor)


@pytest.mark.parametrize(("name", "is_noted"), [(ARN, True), (MODELS["bedrock"], False)])
def test_a_judge_whose_model_could_change_unseen_is_noted(model, session, name, is_noted):
    model("bedrock", "judge", model=name)
    assert any("would go unseen" in note for note in session.meter.usage["judge"].notes) == is_noted


@each_vendor
def test_a_history_with_a_tool_call_and_an_image_is_sent(vendor, model, provider):
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"order": "A7"}'}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aW1hZ2Vz"}}
    earlier = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": "done"}]
    model(provider).complete([*ASK, *earlier, {"role": "user", "content": [{"type": "text", "text": "And?"}, image]}])
    assert all(text in sent(vendor) for text in ("A7", "done", "And?", "aW1hZ2Vz"))


@pytest.mark.parametrize(
    ("provider", "cut", "filtered"),
    [
        ("anthropic", "max_tokens", "refusal"),
        ("google", "MAX_TOKENS", "SAFETY"),
        ("bedrock", "max_tokens", "guardrail_intervened"),
    ],
)
def test_a_reply_that_was_stopped_does_not_pass_as_whole(vendor, model, provider, cut, filtered):
    chat, vendor.ending = model(provider), cut
    assert chat.complete(ASK).cut_off
    vendor.ending = filtered
    with pytest.raises(CallFailed, match="content filter"):
        chat.complete(ASK)


@each_vendor
@pytest.mark.parametrize("reply", [Response({"message": "down"}, 500), Response(b"<html>"), Response({})])
def test_no_sdk_adds_tries_of_its_own(vendor, model, provider, reply):
    vendor.failure = reply
    with pytest.raises(CallFailed, match="tried 4 times"):
        model(provider).complete(ASK)
    assert len(vendor.asked) == 4


NO_CREDIT = {"type": "invalid_request_error", "message": "Your credit balance is too low to access the Anthropic API."}
WRONG_KEY = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}


@pytest.mark.parametrize(
    ("provider", "reply", "advice"),
    [
        ("anthropic", Response({"type": "error", "error": NO_CREDIT}, 400), "account's credit"),
        ("anthropic", Response({}, 307, {"Location": "/elsewhere"}), "Redirects are not followed"),
        ("google", Response({"error": {"code": 400, "message": "No.", "details": [WRONG_KEY]}}, 400), "Check the key"),
        ("google", Response({}, 307, {"Location": "/elsewhere"}), "Redirects are not followed"),
        ("vertex", Response({"error": {"code": 403, "message": "No."}}, 403), "Google Cloud credentials"),
        (
            "bedrock",
            Response({"message": "No."}, 403, {"x-amzn-ErrorType": "AccessDeniedException"}),
            "AWS credentials",
        ),
    ],
)
def test_a_refusal_of_every_call_stops_the_run(vendor, model, provider, reply, advice):
    vendor.failure = reply
    with pytest.raises(CannotMeasure, match=advice):
        model(provider).complete(ASK)
    assert len(vendor.asked) == 1


@each_vendor
def test_throttling_is_waited_out_and_silence_is_not(vendor, model, session, provider, closed_port):
    answer = vendor.handler
    slow_down = Response({"error": {"code": 429}}, 429, {"x-amzn-ErrorType": "ThrottlingException"})
    vendor.handler = lambda request: slow_down if len(vendor.asked) == 1 else answer(request)
    chat = model(provider)
    assert chat.complete(ASK).text == "ok" and "throttling" in str(session.meter.usage["target"].notes)
    with pytest.raises(CannotMeasure, match="Cannot reach"):
        model(provider, base_url=f"http://127.0.0.1:{closed_port}").complete(ASK)
    vendor.handler, session.timeout = lambda _: time.sleep(1), 0.2
    with pytest.raises(CallFailed, match="timed out"):
        model(provider).complete(ASK)


@pytest.mark.parametrize(
    ("provider", "key", "address", "header"),
    [
        ("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "Authorization"),
        ("google", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "x-goog-api-key"),
    ],
)
def test_a_vendors_key_goes_only_where_it_belongs(vendor, model, monkeypatch, provider, key, address, header):
    with pytest.raises(BadInput, match="_API_KEY is not set"):
        model(provider, base_url=None)
    monkeypatch.setenv(key, "private-key")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: private-team")
    model(provider).complete(ASK)
    assert "private" not in str(vendor.asked[0].headers)
    monkeypatch.setenv(address, vendor.url)
    model(provider, base_url=None).complete(ASK)
    assert vendor.asked[1].headers[header].endswith("private-key")


@pytest.mark.parametrize(("name", "ending"), [("gemini-2.5-flash", "google"), ("claude-sonnet-4-5", "anthropic")])
def test_vertex_signs_in_with_the_clouds_credentials(vendor, model, monkeypatch, name, ending):
    model("vertex", model=name, region="europe-west4").complete(ASK)
    assert f"/projects/shop/locations/europe-west4/publishers/{ending}/models/{name}:" in vendor.asked[0].path
    assert vendor.asked[0].headers["Authorization"] == "Bearer token-for-vertex"
    vendor.handler = lambda _: Response({"error": "invalid_grant"}, 400)
    with pytest.raises(CannotMeasure, match="gcloud auth"):
        model("vertex", model=name).complete(ASK)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "missing.json")
    with pytest.raises(BadInput, match="gcloud auth"):
        model("vertex", model=name)


@pytest.mark.parametrize(
    ("query", "path"),
    [("", "/openai/v1/chat/completions"), ("?api-version=1", "/openai/deployments/d/chat/completions?api-version=1")],
)
def test_azure_needs_only_the_resources_address_and_key(serve, session, monkeypatch, query, path):
    server = serve(lambda _: saying("ok"))
    with pytest.raises(BadInput, match="Azure needs an address"):
        Chat(ModelConfig(provider="azure", model="d"), session, "judge")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.url}/{query}")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key-for-azure")
    Chat(ModelConfig(provider="azure", model="d"), session, "judge").complete(ASK)
    assert (server.requests[0].path, server.requests[0].headers["api-key"]) == (path, "key-for-azure")


def test_azure_without_a_key_signs_in_with_entra(serve, session, monkeypatch, tmp_path):
    server = serve(lambda _: saying("ok"))
    config = ModelConfig(provider="azure", model="d", base_url=server.url)
    with pytest.raises(CannotMeasure, match="az login"):
        Chat(config, session, "judge").complete(ASK)
    token = {"accessToken": "token-for-azure", "expires_on": int(time.time()) + 3600}
    (tmp_path / "az").write_text(f"#!{sys.executable}\nprint({json.dumps(token)!r})")
    (tmp_path / "az").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")
    Chat(config, session, "judge").complete(ASK)
    assert [request.headers["Authorization"] for request in server.requests] == ["Bearer token-for-azure"]


def test_bedrock_without_credentials_stops_the_run(model, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "missing")
    with pytest.raises(CannotMeasure, match="AWS credentials"):
        model("bedrock").complete(ASK)


def test_cloud_credentials_do_not_follow_a_judge_to_another_address():
    judge = JudgeConfig(provider="vertex", model="m", region="global").with_options(base_url="http://localhost:1/v1")
    assert (judge.provider, judge.region) == ("openai", None)


@pytest.mark.parametrize("provider", ["google", "vertex", "bedrock"])
def test_embeddings(vendor, session, provider):
    embedder = open_embedder(ModelConfig(**vendor.config(provider, model="gemini-embedding-001")), session)
    assert embedder.embed(["a", "b"]).tolist() == [[0, 1], [0, 1]]


def test_anthropic_has_no_embeddings(vendor, session):
    with pytest.raises(BadInput, match="no embeddings"):
        open_embedder(ModelConfig(**vendor.config("anthropic")), session)
