"""What an output does not report never helps it to meet a ceiling."""

import pytest

from eco_eval_tests.toy import evaluated


@pytest.mark.parametrize(
    ("latencies", "decision"),
    [([4, None, None, None], "unmeasured"), ([None] * 4, "unmeasured"), ([4, 0.1, 0.1, 0.1], "pass")],
)
def test_a_missing_latency_never_helps_to_meet_a_ceiling(system, latencies, decision):
    rows = [{"name": f"c{n}", "answer": "yes", "latency": seconds} for n, seconds in enumerate(latencies)]
    inputs = [{"question": str(n)} for n in range(4)]
    folder = system({"recorded": "outputs.jsonl"}, inputs, files={"outputs.jsonl": rows}, thresholds={"latency": 1.5})
    assert evaluated(folder).gate.decision == decision


def test_outputs_that_do_not_report_their_calls_meet_no_ceiling_on_them(system):
    rows = [{"name": "c0", "answer": "yes", "trajectory": ["search"]}, {"name": "c1", "answer": "yes"}]
    inputs, files = [{"question": "a"}, {"question": "b"}], {"outputs.jsonl": rows}
    found = evaluated(system({"recorded": "outputs.jsonl"}, inputs, files=files, thresholds={"steps": 3}))
    assert (found.gate.decision, found.scorecard.metrics["steps"].errors) == ("unmeasured", 1)
