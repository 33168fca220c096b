import base64
import json
from urllib.parse import quote, quote_plus

import pytest

from eco_eval.errors import BadInput, CallFailed
from eco_eval.masking import Masker, unmask, without_fragments
from eco_eval.secrets import redact, without_secrets
from eco_eval.spec.ecosystem import load_ecosystem

KEY = "sk-9fQ2/x+7Lm0 pZ4=TT81b"


@pytest.mark.parametrize(
    ("name", "value", "text", "hidden"),
    [
        ("DATABASE_URL", "postgres://app:hunter2x@db/shop", "password 'hunter2x' was refused", "hunter2x"),
        ("DATABASE_URL", "postgres://app:p%40ss-word@db/shop", "password p@ss-word was refused", "ss-word"),
        ("CACHE", "redis://:abc@cache", "cannot reach redis://:abc@cache", "abc"),
        ("UNRELATED", "1", "cannot reach mysql://root:typed-in-code@db", "typed-in-code"),
        ("DSN", "host=db password=opensesame user=app", "bad dsn: opensesame", "opensesame"),
        ("PGPASSWORD", "swordfish", "swordfish is wrong", "swordfish"),
        ("MYSQL_PWD", "hunter2", "hunter2 is wrong", "hunter2"),
        ("SHOP_KEY", KEY, f"GET /?key={quote(KEY, safe='')}", "9fQ2"),
        ("SHOP_KEY", KEY, f"GET /?key={quote_plus(KEY)}", "9fQ2"),
        *[
            ("SHOP_KEY", KEY, encoded := base64.b64encode(f"{user}:{KEY}".encode()).decode(), encoded[12:24])
            for user in ("a", "ab", "abc")
        ],
    ],
)
def test_a_secret_is_struck_out_however_it_is_spelt(monkeypatch, name, value, text, hidden):
    monkeypatch.setenv(name, value)
    assert hidden in text and hidden not in redact(text)


@pytest.mark.parametrize(
    ("name", "value"),
    [("PARTITION_KEY", "customer_id"), ("TOKEN_LIMIT", "10000000"), ("USE_API_KEY", "true"), ("PWD", "/home/ada/shop")],
)
def test_a_setting_is_not_a_secret(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert redact(value) == value == without_secrets(name, value)


def test_only_the_secret_part_of_a_value_may_rotate():
    assert without_secrets("OPENAI_API_KEY", "one") is None
    assert without_secrets("MODEL_KEY", "gpt-4o-mini-2024-07-18") is not None
    old, rotated, moved = (without_secrets("DB", f"pg://app:{rest}/shop") for rest in ("a@db", "b@db", "a@other"))
    assert old == rotated != moved


def test_masks_give_back_the_very_output(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", KEY)
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    output = {"answer": f"[redacted] postgres\n{KEY}", KEY: [{"url": quote(KEY)}, 3]}
    masked, masks = Masker().mask(output)
    assert not any(part in json.dumps(masked) + repr(masks) for part in ("9fQ2", "postgres"))
    assert unmask(masked, masks) == output
    assert unmask(masked, masks, keys_too=False)["answer"] == "[redacted] postgres\n[redacted]"
    assert without_fragments([f"got {KEY[:12].upper()}..."], masks) == ["got [redacted]..."]
    monkeypatch.setenv("SHOP_KEY", "sk-rotated-0123456789")
    assert unmask(masked, masks)["answer"].endswith("sk-rotated-0123456789")
    monkeypatch.setenv("DB_PASSWORD", "different")
    with pytest.raises(CallFailed, match="DB_PASSWORD"):
        unmask(masked, masks)


@pytest.mark.parametrize(
    "serving",
    [
        {"api_key": "abcd-1234-efgh"},
        {"db": {"password": "x1"}},
        {"headers": {"Authorization": "Bearer abcdefgh"}},
        {"index": "postgres://app:hunter2@db/shop"},
        {"keys": ["sk-proj-abcdefghij0123456789"]},
    ],
)
def test_a_secret_typed_into_serving_is_refused_without_quoting_it(toy, serving):
    with pytest.raises(BadInput, match=r"ecosystem.yaml:\d+: serving\.\S+: serving is stored and shown in MLflow"):
        load_ecosystem(toy.serve(**serving).folder)


def test_settings_that_only_sound_secret_may_be_served(toy, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "postgres")
    serving = {"api_key": "SHOP_API_KEY", "sort_key": "customer_id", "eos_token": "<|endoftext|>", "db": "postgres"}
    assert load_ecosystem(toy.serve(**serving).folder).serving == serving
