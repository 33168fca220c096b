import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.generation import GenerationMode

from eco_eval_tests.toy import cases

pytestmark = pytest.mark.slow

CONFIG = {
    "checks": {
        # Dagster is down here, and 503 is the documented answer to that.
        "not_a_server_error": {"expected-statuses": ["2xx", "4xx", "503"]},
        # A schema cannot say which metrics or cases exist.
        "positive_data_acceptance": {"expected-statuses": ["2xx", "404", "409", "422", "503"]},
    }
}


def test_the_api_keeps_to_its_schema(toy, registry, proposed, app_for):
    toy.set_cases(cases(30)).release(upto=30)
    schema = schemathesis.openapi.from_asgi(
        "/openapi.json", app_for(), config=schemathesis.Config.from_dict(CONFIG), headers={"Host": "localhost"}
    )
    operations, answered = [result.ok() for result in schema.get_all_operations()], set()
    for operation in operations:
        for mode in GenerationMode:
            if mode.is_negative and not (operation.body or operation.query):
                continue

            @given(operation.as_strategy(generation_mode=mode, path_parameters=_known(operation)))
            @settings(
                max_examples=6,
                derandomize=True,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            def conforms(case):
                answered.add(case.call_and_validate(headers={"Host": "localhost"}).status_code)

            conforms()
    assert len(operations) > 15 and {200, 409, 422} <= answered and 403 not in answered


def _known(operation):
    return {
        each.name: {"id": "toy", "proposal": "p1", "job": "routing"}[each.name] for each in operation.path_parameters
    }
