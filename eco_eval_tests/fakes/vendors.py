"""Anthropic, Gemini and Bedrock on loopback, each in its own API's shape, and the sign-in of their clouds."""

import json
from functools import cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from eco_eval_tests.fakes.server import Server

SIGNATURE = "c2lnbmVk"
MODELS = {
    "anthropic": "claude-sonnet-4-5",
    "google": "gemini-2.5-flash",
    "vertex": "gemini-2.5-flash",
    "bedrock": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
}


class FakeVendor(Server):
    """Answers in the API that the path belongs to. Of 1,000 tokens read, 600 were cached; 20 are written."""

    def __init__(self):
        super().__init__(self._handle)
        self.text, self.ending, self.failure = "ok", None, None
        self.calls = lambda body: []
        """The arguments of each call of the tool `refund`, for a request."""

    @property
    def asked(self):
        return [request for request in self.requests if request.path != "/token"]

    def config(self, provider, **settings):
        return {"provider": provider, "model": MODELS[provider], "base_url": self.url, **settings}

    def service_account(self, path):
        """A file of credentials that only this server gives tokens for."""
        account = {"type": "service_account", "project_id": "shop", "client_email": "tests@example.com"}
        path.write_text(json.dumps(account | {"private_key": _private_key(), "token_uri": f"{self.url}/token"}))
        return str(path)

    def _handle(self, request):
        if request.path == "/token":
            return {"access_token": "token-for-vertex", "expires_in": 3600}
        if self.failure:
            return self.failure
        if "mbedContents" in request.path:
            return {"embeddings": [{"values": [0, 2]} for _ in request.json["requests"]]}
        if request.path.endswith(":embedContent"):
            return {"embedding": {"values": [0, 2]}}
        if request.path.endswith("/invoke"):
            return {"embedding": [0, 2], "inputTextTokenCount": 1}
        write = _gemini if ":generateContent" in request.path else _converse if "/converse" in request.path else _claude
        return write(self.text, self.calls(request.json), self.ending)


def _claude(text, calls, ending):
    uses = [{"type": "tool_use", "id": f"c{n}", "name": "refund", "input": call} for n, call in enumerate(calls)]
    thought = {"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE}
    return {
        "id": "r",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-5-20250929",
        "content": [thought, *(uses or [{"type": "text", "text": text}])],
        "stop_reason": ending or ("tool_use" if calls else "end_turn"),
        "usage": {"input_tokens": 400, "cache_read_input_tokens": 600, "output_tokens": 20},
    }


def _gemini(text, calls, ending):
    uses = [{"functionCall": {"name": "refund", "args": call}, "thoughtSignature": SIGNATURE} for call in calls]
    read = {"promptTokenCount": 1000, "cachedContentTokenCount": 600}
    return {
        "candidates": [
            {"content": {"role": "model", "parts": uses or [{"text": text}]}, "finishReason": ending or "STOP"}
        ],
        "usageMetadata": read | {"candidatesTokenCount": 5, "thoughtsTokenCount": 15, "totalTokenCount": 1020},
        "modelVersion": "gemini-2.5-flash",
    }


def _converse(text, calls, ending):
    uses = [{"toolUse": {"toolUseId": f"c{n}", "name": "refund", "input": call}} for n, call in enumerate(calls)]
    thought = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": SIGNATURE}}}
    return {
        "output": {"message": {"role": "assistant", "content": [thought, *(uses or [{"text": text}])]}},
        "stopReason": ending or ("tool_use" if calls else "end_turn"),
        "usage": {"inputTokens": 400, "cacheReadInputTokens": 600, "outputTokens": 20, "totalTokens": 1020},
    }


@cache
def _private_key():
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65537, 2048).private_bytes(*form).decode()
