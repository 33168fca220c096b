"""The whole demo, with the real local models."""

import json
import os

import msgspec

from eco_eval import api
from eco_eval.api import demo_story
from eco_eval.spec.ecosystem import load_ecosystem


def test_the_story(monkeypatch):
    monkeypatch.delenv("ECO_EVAL_HOME")
    heard = []

    played = api.demo(on_chapter=heard.append)

    assert heard == played.chapters
    assert len(json.loads(msgspec.json.encode(played))["chapters"]) == len(demo_story.CHAPTERS)
    smoke, unmeasured, weak, fair, good, lucky, gain = (chapter.result for chapter in played.chapters[:7])
    assert sorted(smoke.failures) == ["es-delivery", "es-payment"]
    assert unmeasured.stage is None and "no evaluation" in unmeasured.reasons[0]
    assert [each.stage for each in (weak, fair, good, lucky, gain)] == ["dev", "staging", "prod", "staging", "prod"]
    assert weak.quality < 0.65 < fair.quality < 0.78 < good.quality < lucky.quality < gain.quality
    assert "does not beat the champion" in lucky.reasons[0]
    wrong, inventing = played.chapters[7:9]
    assert wrong.result.stage is None and wrong.result.quality > 0.78 and wrong.details[-1].startswith("correctness")
    assert "faithfulness 1.000" in wrong.details[0] and "faithfulness 1.000" in played.chapters[2].details[0]
    assert inventing.result.stage is None and any("25 euro voucher" in line for line in inventing.details)
    drift, measured = (chapter.result for chapter in played.chapters[9:11])
    assert played.chapters[9].details[0].startswith("day 8: ok, day 9: ok, day 10: ok, day 11: ok")
    assert drift.status == "drift" and "electric" in drift.gaps[0].label
    assert any(name.startswith("traffic-") for name in measured.scorecard.miss_rate)
    assert os.listdir() == ["eco-eval-demo"] and "ECO_EVAL_HOME" not in os.environ

    monkeypatch.setenv("ECO_EVAL_HOME", played.home)
    shipped = api.init("shipped", example="support").folder
    assert api.config("support") == load_ecosystem(shipped).serving
    assert api.history("support").stages["prod"] == gain.version
