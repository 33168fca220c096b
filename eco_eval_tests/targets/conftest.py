import msgspec
import pytest

from eco_eval.experiments.variants import variant_log
from eco_eval.plan.compile import compile_plan
from eco_eval.run.engine import Engine
from eco_eval.run.sources import target_source
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.memory import MemoryStore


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
        plan = compile_plan(load_ecosystem(system(*arguments, **settings)))
        batch = variant_log(plan, MemoryStore(), "eco", plan.ecosystem.serving, plan.settings.replicates).batch()
        with plan.session() as session:
            Engine(session, target_source(plan, session)).run([batch])
        outputs = batch.trials()
        for output in outputs:
            output.output = msgspec.json.decode(output.output)
        run.reused = session.meter.usage["target"].reused
        run.notes = " ".join(session.meter.usage["target"].notes)
        return sorted(outputs, key=lambda output: (int(output.case[1:]), output.replicate))

    return run
