"""Tries the target under serving configs other than its own. No call is paid for twice."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from eco_eval.errors import CannotMeasure
from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.progress import track
from eco_eval.providers.session import Session
from eco_eval.run.calls import Job, call_target
from eco_eval.run.trial import Trial
from eco_eval.store import Store
from eco_eval.store.digest import digest


class Trials:
    """Outputs are kept under `prefix` as they arrive. `before_call` may raise, to stop at a budget."""

    def __init__(
        self, plan: Plan, store: Store, prefix: str, session: Session, before_call: Callable[[], None] = lambda: None
    ) -> None:
        self._plan, self._store, self._prefix, self._session = plan, store, prefix, session
        self._before_call, self._call = before_call, plan.target.connect(session)
        self._kept: dict[tuple[str, str, int], Trial] = {}
        # Failures have a journal of their own, so that they can be forgotten.
        self._journals = {False: f"{prefix}/outputs", True: f"{prefix}/failures"}
        for journal in self._journals.values():
            for config, output in store.replay(journal, tuple[str, Trial]):
                self._kept[config, output.case, output.replicate] = output

    @property
    def so_far(self) -> list[Trial]:
        return list(self._kept.values())

    def outputs(self, serving: dict[str, Any], cases: Sequence[Case], label: str, replicates: int = 1) -> list[Trial]:
        """By case and then by replicate."""
        config = digest(serving)
        jobs = [(case, replicate) for replicate in range(replicates) for case in cases]
        if missing := [job for job in jobs if (config, job[0].name, job[1]) not in self._kept]:
            self._collect(serving, missing, label)
        return [self._kept[config, case.name, replicate] for case in cases for replicate in range(replicates)]

    def require_working(self, outputs: Sequence[Trial], what: str) -> None:
        """Stop if too many of these calls failed. The next invocation tries every failed call again."""
        failed = [output for output in outputs if output.error is not None]
        if len(failed) > self._plan.settings.max_error_rate * len(outputs):
            self._store.delete(self._journals[True])
            raise CannotMeasure(
                f"The target failed on {len(failed)} of {len(outputs)} calls with {what} "
                f"({failed[0].case}: {failed[0].error}). The same command tries them again."
            )

    def _collect(self, serving: dict[str, Any], jobs: Sequence[Job], label: str) -> None:
        plan, config, build = self._plan, digest(serving), serving.get("build")

        def allowed() -> Iterator[Job]:
            for job in jobs:
                self._before_call()
                yield job

        def keep(output: Trial) -> None:
            if build is not None and output.error is None and output.build != str(build):
                output.error = f"build {output.build} answered, and serving.build is {build}"
            line = msgspec.json.encode([config, output]) + b"\n"
            if output.error is None:
                append(line)
            else:
                failures.append(line)
            self._kept[config, output.case, output.replicate] = output
            task.advance()

        failures: list[bytes] = []
        try:
            with self._store.journal(self._journals[False]) as append, track(label, len(jobs)) as task:
                call_target(plan.target, self._session, serving, plan.settings.run_mode, allowed(), keep, self._call)
        finally:
            if failures:
                with self._store.journal(self._journals[True]) as append_failures:
                    append_failures(b"".join(failures))
