import re
from pathlib import Path

import pytest

from eco_eval_tests.fakes.tool_calls import asking, saying

AGENT = """
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

agent = Agent(OpenAIChatModel("m", provider=OpenAIProvider(base_url=URL, api_key="none")), system_prompt="Help.")

@agent.tool_plain
def refund(order: str, amount: float) -> dict:
    if order != "A1":
        raise ModelRetry("No such order")
    return {"refunded": amount}
"""


def model(body):
    """Asks for the order, gets its number wrong once, and refunds the amount that was named in the first turn."""
    messages = body["messages"]
    if messages[-1]["content"].startswith("Refund"):
        return saying("Which order?")
    if "refunded" in messages[-1]["content"]:
        return saying("Done.")
    order, amount = "A1" if messages[-1]["role"] == "tool" else "A2", messages[1]["content"].split()[-1]
    return asking(("refund", f'{{"order": "{order}", "amount": {amount}}}'))


@pytest.mark.slow
def test_the_manuals_recipe_evaluates_a_real_agent(agent, llm):
    page = (Path(__file__).parents[3] / "docs/guides/agents.md").read_text()
    recipe = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    llm.reply = model
    expected = {"trajectory": [{"name": "refund", "arguments": {"order": "A1", "amount": 98}}]}
    cases = [
        {"name": amount, "conversation": {"turns": [f"Refund {amount}", "A1"]}, "expected": expected}
        for amount in ("98", "980")
    ]
    files = {"my_agent.py": f"URL = {llm.base_url!r}\n{AGENT}"}

    outcome = agent(recipe, cases, [{"scorer": "trajectory", "match": "exact"}], files=files).run()

    right, wrong = (trial.scores["trajectory"] for trial in outcome.trials.values())
    assert (right.value, wrong.reason) == (1, "expected call 1, refund: amount is 980, expected 98")
    assert outcome.scorecard.resources["tool_errors"].median == 1
    assert len(recipe.splitlines()) <= 10
