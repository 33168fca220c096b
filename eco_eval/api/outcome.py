"""A decision that can also show its results: as a DataFrame, and in a notebook."""

from typing import TYPE_CHECKING, Any

import msgspec

from eco_eval.gate.decision import Decision
from eco_eval.plan.plan import Plan
from eco_eval.store import Store

if TYPE_CHECKING:
    import pandas

    from eco_eval.results.results import Results


class Outcome(Decision, dict=True):
    """What `run`, `gate` and `evaluate` return. As JSON it is a `Decision`."""

    if TYPE_CHECKING:

        @property
        def _source(self) -> tuple[Plan, Store] | None: ...

    @classmethod
    def of(cls, decision: Decision, plan: Plan | None = None, store: Store | None = None) -> "Outcome":
        outcome = cls(**msgspec.structs.asdict(decision))
        outcome.__dict__["_source"] = (plan, store) if plan and store else None
        return outcome

    @property
    def results(self) -> "Results | tuple[()]":
        """Each case with its outputs and scores. Empty when nothing was measured."""
        from eco_eval.results.archive import Archive
        from eco_eval.results.results import Results

        if not (self.scorecard and self._source):
            return ()
        return Results(Archive(self._source[1], self._source[0].name), self.scorecard)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each case and replicate: its fields, the output's, and each metric's score and reason."""
        import pandas

        from eco_eval.results.results import is_missed

        rows = []
        for result in self.results:
            assert self._source is not None
            about = {
                f"{section}.{key}": value
                for section in ("inputs", "expected", "labels")
                for key, value in getattr(result.case, section).items()
            }
            for replicate, trial in enumerate(result.attempts):
                row: dict[str, Any] = {"case": result.case.name, "replicate": replicate}
                row |= {"missed": is_missed(self._source[0], trial)} | {
                    name: s.value for name, s in trial.scores.items()
                }
                row |= about | {f"output.{key}": value for key, value in (trial.output or {}).items()}
                row |= {f"reason.{name}": score.error or score.reason for name, score in trial.scores.items()}
                rows.append(row | {"error": trial.error, "latency": trial.latency, "cost": trial.cost})
        return pandas.DataFrame(rows)

    def _repr_html_(self) -> str:
        """The HTML report, in a frame, so that its styles and the notebook's stay apart."""
        from html import escape

        from eco_eval.reports.html import html_report
        from eco_eval.reports.run_view import view_run

        if not (self.scorecard and self._source):
            return f"<p>{escape(self.headline)}</p>"
        page = escape(html_report(view_run(self._source[0], self, store=self._source[1])))
        look = f'title="{escape(self.headline)}" style="width:100%;height:40rem;border:0"'
        return f'<iframe sandbox {look} srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return f"<{self.headline}>"
