import msgspec
import pytest

from eco_eval.plan.compile import compile_plan
from eco_eval.run.calls import call_target
from eco_eval.spec.ecosystem import load_ecosystem


@pytest.fixture
def system(lay_out):
    """Lays out an ecosystem with this target, and a case named c0, c1, ... for each of the inputs."""

    def write(target, inputs=({"question": "Hi?"},), serving=None, files=None, **settings):
        cases = [{"name": f"c{n}", "inputs": each, "expected": {"answer": "yes"}} for n, each in enumerate(inputs)]
        evaluation = {"golden_set": "cases.jsonl", "replicates": 1, "metrics": [{"scorer": "categorical"}], **settings}
        config = {"name": "eco", "target": target, "serving": serving or {}, "evaluation": evaluation}
        return lay_out(config, {"cases.jsonl": cases, **(files or {})})

    return write


@pytest.fixture
def call(system):
    """Calls such a target as a run does. Gives the outputs in order, with `.output` decoded; see `call.notes`."""

    def run(*arguments, **settings):
        plan, outputs = compile_plan(load_ecosystem(system(*arguments, **settings))), []
        jobs = [(case, replicate) for case in plan.golden.cases for replicate in range(plan.settings.replicates)]
        with plan.session() as session:
            call_target(plan.target, session, plan.ecosystem.serving, "headless", jobs, outputs.append)
        for output in outputs:
            output.output = msgspec.json.decode(output.output)
        run.notes = " ".join(session.meter.usage["target"].notes)
        return sorted(outputs, key=lambda output: (int(output.case[1:]), output.replicate))

    return run
