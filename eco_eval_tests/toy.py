"""A system whose score is whatever its serving config says, and quick ways to evaluate and promote it."""

import json
import subprocess
import sys
from contextlib import contextmanager

import yaml

from eco_eval import api
from eco_eval.gate.evaluation import evaluate
from eco_eval.gate.runs import RunOptions
from eco_eval.plan.compile import compile_plan
from eco_eval.promotion.ledger import read_ledger
from eco_eval.promotion.promote import champion_of, promote
from eco_eval.results.archive import Archive
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store.project import Project
from eco_eval.targets.base import Context

APP = """
import json, os

def decide(inputs, context):
    # TOY_REMOTE stands for a remote system that changes while its config does not.
    serving = context.serving | json.loads(os.environ.get("TOY_REMOTE", "{}"))
    if context.run_mode == "offline":
        return {"label": serving.get("smoke", "yes")}
    if log := os.environ.get("TOY_CALLS"):
        with open(log, "a") as file:
            file.write(f"{context.case} {context.replicate}\\n")
    n = inputs["n"]
    if n < serving.get("crashes", 0):
        raise TimeoutError("no reply")
    unlucky = context.replicate in serving.get("flaky", {}).get(str(n), [])
    right = serving.get("first", 0) <= n < serving["upto"] and not unlucky
    return {"label": "yes" if right else "no", "other": "yes" if n < serving.get("other", 10**9) else "no"} | {
        key: serving[key] for key in ("usage", "build") if key in serving
    }
"""


def cases(count, first=0):
    return [
        {
            "name": f"c{n:03d}",
            "inputs": {"n": n},
            "expected": {"label": "yes", "other": "yes"},
            "labels": {"language": ["en", "de"][n % 2]},
        }
        for n in range(first, count)
    ]


class Toy:
    """100 cases, of which those from `first` up to `upto` are answered rightly."""

    def __init__(self, lay_out):
        self.folder = lay_out(
            {
                "name": "toy",
                "target": {"python": "app:decide"},
                "serving": {"upto": 90},
                "ignore": ["$TOY_*"],
                "evaluation": {
                    "golden_set": "cases.jsonl",
                    "smoke_set": "smoke.jsonl",
                    "metrics": [{"id": "acc", "field": "label", "scorer": "categorical"}],
                },
                "promotion": {"quality": "acc"},
            },
            {
                "app.py": APP,
                "cases.jsonl": cases(100),
                "smoke.jsonl": [{"name": "s", "inputs": {"n": 0}, "expected": {"label": "yes"}}],
            },
        )

    def configure(self, block, **keys):
        """Set keys of a block (None for the top level); a value of None removes its key."""
        path = self.folder / "ecosystem.yaml"
        config = yaml.safe_load(path.read_text())
        section = config[block] if block else config
        section.update(keys)
        for key in [key for key, value in keys.items() if value is None]:
            del section[key]
        path.write_text(yaml.safe_dump(config, sort_keys=False))
        return self

    def serve(self, **serving):
        return self.configure(None, serving=serving)

    def set_cases(self, rows):
        return self.write("cases.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self

    @property
    def plan(self):
        return compile_plan(load_ecosystem(self.folder))

    @property
    def archive(self):
        return Archive(Project.here().store, "toy")

    def evaluate(self, **options):
        return evaluated(self.folder, **options)

    def against(self, baseline):
        """What `run --baseline` decides, without Dagster around it."""
        self.evaluate()
        return api.gate(self.folder, baseline=baseline)

    def promote(self, aim="prod", override=None):
        return promote(self.plan, Project.here().store, plain_tracking, aim, override)

    def release(self, **serving):
        self.serve(**serving).evaluate()
        return self.promote()


def evaluated(folder, **options):
    """What `run` does, without Dagster around it. It raises where `run` would say "not measured"."""
    plan, store = compile_plan(load_ecosystem(folder)), Project.here().store
    return evaluate(plan, Archive(store, plan.name), champion_of(read_ledger(store, plan.name)), RunOptions(**options))


def refusals(decision):
    """Each finding's rule, with the metric or slice that it is about."""
    return [
        f"{each.rule}: {about}" if (about := each.fields.get("figure", each.metric)) else each.rule
        for each in decision.gate.findings
    ]


def fall(decision):
    """The baseline's and the candidate's score on the metric of the first finding, which must be a regression."""
    finding = decision.gate.findings[0]
    assert finding.kind == "regression" and not decision.gate.allow_deploy
    found = (decision.peaks if finding.rule == "did_not_slide" else decision.baselines)[-1].metrics[finding.metric]
    return round(found.baseline, 3), round(found.challenger, 3)


@contextmanager
def plain_tracking(experiment):
    import mlflow

    with mlflow.start_run(experiment_id=mlflow.get_experiment_by_name(experiment).experiment_id):
        yield mlflow


def start(*arguments, before="", **options):
    """`eco-eval` in a process of its own, after the Python in `before`."""
    program = f"{before}\nfrom eco_eval.cli.main import main\nmain()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def eco_eval(*arguments, **options):
    process = start(*arguments, **options)
    out, err = process.communicate(timeout=300)
    return subprocess.CompletedProcess(arguments, process.returncode, out, err)


@contextmanager
def system_of(folder):
    """The function `(inputs, run_mode, **changes to serving)` that calls an ecosystem's target."""
    plan = compile_plan(load_ecosystem(folder))
    with plan.session() as session:
        call = plan.target.connect(session)
        yield (
            lambda inputs, run_mode="headless", **changes: (
                call(inputs, Context(json.dumps(plan.ecosystem.serving | changes).encode(), "", 0, run_mode)).output
            )
        )
