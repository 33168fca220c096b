"""Exact match on an instant target. The report is written to disk, since eco_eval stores every output too."""

from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected
from pydantic_evals.reporting import EvaluationReportAdapter
from workloads import shouting_cases


async def shout(text):
    return text.upper()


def prepare(cases, replicates=3, store=True):
    pairs = shouting_cases(cases)

    def evaluate():
        listed = [Case(name=text, inputs=text, expected_output=expected) for text, expected in pairs]
        dataset = Dataset(name="shouting", cases=listed, evaluators=[EqualsExpected()])
        report = dataset.evaluate_sync(shout, repeat=replicates, max_concurrency=16, progress=False)
        if store:
            Path("report.json").write_bytes(EvaluationReportAdapter.dump_json(report))
        return {"trials": len(report.cases), "score": round(report.averages().assertions, 3)}

    return evaluate
