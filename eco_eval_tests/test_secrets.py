import base64
import json
from urllib.parse import quote, quote_plus

import pytest

from eco_eval.errors import BadInput, CallFailed, CannotMeasure
from eco_eval.masking import SecretMasker, unmask, without_fragments
from eco_eval.secrets import redact, without_secrets
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval_tests.toy import cases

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
    masked, masks = SecretMasker().mask(output)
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


LEAKY = """
import os
from eco_eval.errors import CannotMeasure
def decide(inputs):
    if inputs["n"] == 1 and os.environ.get("TOY_STOP"):
        raise CannotMeasure("out of credit")
    return {"label": os.environ["PARTITION_KEY"], "debug": "x" * 60 + os.environ["SHOP_API_KEY"]}
"""
CHECKS = """
def has_key(output): return {"value": "sk-9fQ2" in output["debug"], "reason": output["debug"][:75].upper()}
"""


def test_masking_changes_no_score_and_no_reason_leaks(toy, monkeypatch, home):
    for name, value in {"PARTITION_KEY": "customer_id_2024", "SHOP_API_KEY": KEY, "TOY_STOP": "1"}.items():
        monkeypatch.setenv(name, value)
    rows = [case | {"expected": {"label": "customer_id_2024", "debug": "none"}} for case in cases(2)]
    metrics = [
        {"id": "acc", "scorer": "categorical", "field": "label"},
        {"id": "quoted", "scorer": "categorical", "field": "debug"},
        {"id": "has_key", "python": "checks:has_key"},
    ]
    toy.set_cases(rows).write("app.py", LEAKY).write("checks.py", CHECKS)
    toy.configure("evaluation", metrics=metrics, smoke_set=None, concurrency=1)
    with pytest.raises(CannotMeasure):
        toy.evaluate()
    monkeypatch.delenv("TOY_STOP")
    for options in ({}, {"rescore": True}):
        scorecard = toy.evaluate(**options).scorecard
        assert {name: each.median for name, each in scorecard.metrics.items()} == {"acc": 1, "quoted": 0, "has_key": 1}
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"[redacted]" in stored and b"9fq2" not in stored.lower()
