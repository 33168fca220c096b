import pytest

from eco_eval_tests.traffic import REFERENCE, records


@pytest.fixture
def shop(lay_out):
    """shop(**monitoring) is an ecosystem with no target, and three days of reference."""

    def make(**monitoring):
        config = {"name": "shop", "monitoring": {"traffic": "traffic/", "reference": REFERENCE} | monitoring}
        return lay_out(config, {f"traffic/{number}.jsonl": records(number) for number in (1, 2, 3)})

    return make
