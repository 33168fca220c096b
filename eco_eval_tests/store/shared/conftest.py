import pytest

from eco_eval_tests.fakes.s3 import bucket, s3_endpoint  # noqa: F401

APP = """
import random

def decide(inputs, context):
    n = inputs["n"]
    slips = n >= context.serving["right_below"] and random.Random(n + context.replicate).random() < 0.9
    return {"parity": ["even", "odd"][(n + slips) % 2]}
"""
CASES = [{"name": f"n{n}", "inputs": {"n": n}, "expected": {"parity": ["even", "odd"][n % 2]}} for n in range(60)]


@pytest.fixture
def parity(lay_out):
    """parity(folder, right_below) lays out one candidate of the same ecosystem, which is right on that many cases."""

    def write(folder, right_below, app=APP, **evaluation):
        config = {
            "name": "parity",
            "target": {"python": "app:decide"},
            "serving": {"right_below": right_below},
            "evaluation": {
                "golden_set": "cases.jsonl",
                "smoke_set": "smoke.jsonl",
                "metrics": [{"id": "accuracy", "field": "parity", "scorer": "categorical"}],
                "thresholds": {"accuracy": 0.8},
                **evaluation,
            },
            "promotion": {"quality": "accuracy"},
        }
        written = lay_out(config, {"app.py": app, "cases.jsonl": CASES, "smoke.jsonl": CASES[:1]})
        return written.rename(written.with_name(folder))

    return write
