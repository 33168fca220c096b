"""`pytest --eco-eval DIR` runs an ecosystem once, and reports a test for its gate and one for each case.

pytest loads this file in every run, so it imports the rest of eco_eval only when the option is given.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from eco_eval.api.outcome import Outcome


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("eco-eval")
    group.addoption("--eco-eval", action="append", default=[], metavar="DIR", help="Evaluate the ecosystem in DIR.")
    group.addoption("--eco-eval-baseline", metavar="FILE|git:REF", help="It may not be worse than this baseline.")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Any:
    report = yield
    if isinstance(collector, pytest.Session):
        for folder in dict.fromkeys(collector.config.getoption("--eco-eval")):
            path = Path(collector.config.invocation_params.dir, folder).resolve()
            report.result.append(EcosystemTests.from_parent(collector, name=folder, nodeid=folder, path=path))
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> Any:
    """`-m unit` or `-k` must not deselect a gate that was asked for, since pytest would then exit with 0."""
    gates = [item for item in items if type(item) is GateTest]
    yield
    items += [gate for gate in gates if gate not in items]


class EcosystemTests(pytest.Collector):
    """Collecting reads the cases. The first test that runs starts the evaluation, and the others share it."""

    def collect(self) -> Iterator[pytest.Item]:
        from eco_eval.errors import BadInput
        from eco_eval.plan.compile import compile_plan
        from eco_eval.spec.ecosystem import load_ecosystem

        if hasattr(self.config, "workerinput"):
            raise self.CollectError("Each xdist worker would pay for a run of its own. Use --eco-eval without -n.")
        try:
            self.plan = compile_plan(load_ecosystem(self.path), verify=False)
        except BadInput as error:
            raise self.CollectError(str(error)) from None
        yield GateTest.from_parent(self, name="gate")
        yield from (
            CaseTest.from_parent(self, name=f"case[{each.name}]", case=each.name) for each in self.plan.golden.cases
        )

    @cached_property
    def outcome(self) -> "Outcome | str":
        """The decision, or why there is none."""
        from eco_eval import api
        from eco_eval.errors import EcoEvalError

        try:
            return api.run(self.path, baseline=self.config.getoption("--eco-eval-baseline"))
        except EcoEvalError as error:
            return str(error)

    @cached_property
    def misses(self) -> dict[str, str]:
        """For each case that was tried, why it missed, or nothing."""
        from eco_eval.results.results import why_missed

        results = () if isinstance(self.outcome, str) else self.outcome.results
        return {result.case.name: why_missed(self.plan, result) for result in results}


class GateTest(pytest.Item):
    """Passes when the candidate may ship."""

    parent: EcosystemTests

    def runtest(self) -> None:
        if isinstance(outcome := self.parent.outcome, str):
            pytest.fail(outcome, pytrace=False)
        if not outcome.gate.allow_deploy or outcome.gate.decision == "unmeasured":
            pytest.fail("\n".join([outcome.headline, *outcome.gate.reasons[1:]]), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid


class CaseTest(GateTest):
    """A missed case fails only when the gate refuses, since a golden set always has some that are missed."""

    def __init__(self, *, case: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._case = case

    def runtest(self) -> None:
        if isinstance(outcome := self.parent.outcome, str) or (why := self.parent.misses.get(self._case)) is None:
            pytest.skip("The run ended before this case was scored. The gate's test says why.")
        if why and outcome.gate.allow_deploy:
            pytest.xfail(why)
        if why:
            pytest.fail(why, pytrace=False)
