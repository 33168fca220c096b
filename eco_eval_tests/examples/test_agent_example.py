import json
import re
from pathlib import Path

import pytest

from eco_eval import api
from eco_eval.files.yaml_file import with_value
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample
from eco_eval.scorers.trajectory import Trajectory


@pytest.mark.slow
def test_it_passes_as_it_ships_and_a_wrong_refund_is_refused_and_shown():
    api.init("shop", example="agent")
    assert api.run("shop").gate.decision == "pass"

    config, cases = Path("shop/ecosystem.yaml"), Path("shop/cases.jsonl")
    config.write_text(with_value(config.read_text(), ["serving", "refund"], "list_price"))
    cases.write_text(cases.read_text().replace("Thank you.", "Thank you.<script>"))
    decision = api.run("shop")
    api.report("shop", out="report.html")

    assert decision.gate.decision == "block"
    assert "refund: amount is 80, expected 64" in decision.scorecard.example_misses[0]
    page = Path("report.html").read_text()
    assert "<script>" not in page
    text = " ".join(re.sub("<[^>]+>", " ", page).replace("&#34;", "").split())
    assert "Assistant I have refunded 120 euros for the lamp. User Thank you.&lt;script&gt;" in text
    assert "refund {order: A102, amount: 98} refund {order: A102, amount: 120} differs" in text


def test_the_trajectory_agrees_with_the_airline_environments_own_verdicts(public_data):
    rows = [json.loads(line) for line in (public_data / "agent_airline_conversations.jsonl").read_text().splitlines()]
    scorer = Trajectory(
        id="t", match="unordered", tools=["book_*", "cancel_*", "send_*", "update_*"], failed_when="^Error"
    )
    samples = [
        Sample(Case("c", {}, {"trajectory": row["expected_calls"]}), {"messages": row["messages"]}) for row in rows
    ]
    agreed = sum(scorer.score(sample).value == row["succeeded"] for sample, row in zip(samples, rows, strict=True))
    assert (agreed, len(rows)) == (96, 100)
