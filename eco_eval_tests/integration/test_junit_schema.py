import pytest
import xmlschema

from eco_eval import api
from eco_eval_tests.integration.conftest import INSTALLED


@pytest.mark.parametrize(
    ("mode", "serving"),
    [("block", {"upto": 100}), ("block", {"upto": 20}), ("warn", {"upto": 20}), ("block", {"upto": 90, "crashes": 50})],
)
def test_a_junit_report_fits_the_schema(toy, mode, serving):
    schema = xmlschema.XMLSchema(INSTALLED / "junit-10.xsd")
    toy.configure("evaluation", gate=mode, thresholds={"acc": 0.8}).serve(**serving)
    schema.validate(api.report(toy.folder, format="junit"))
    toy.evaluate()
    schema.validate(api.report(toy.folder, format="junit"))
