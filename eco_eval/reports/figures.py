"""Works out the scales and positions in the scorecard's drawings, which the templates then draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor

from eco_eval.files.lookup import as_text
from eco_eval.plan.plan import Plan
from eco_eval.reports.run_view import RunView
from eco_eval.reports.scorecard import deciding_first, metric_rows, slice_score
from eco_eval.results.scorecard import Metric, Scorecard, Slice

MOST_SLICES = 40
LONGEST_CHANGE = 50
MEANINGS = {
    "Ragas": "Overall quality of the answers",
    "faithfulness": "Claims are backed by the sources",
    "RagasWithCorrectness": "Overall quality of the answers",
    "correctness": "Answers agree with the expected one",
    "answer_relevance": "Answers address the question",
    "context_precision": "Useful sources come first",
    "context_recall": "The sources hold the answer",
    "Correctness": "Answers agree with the expected one",
    "Abstention": "Declines exactly when it should",
    "RetrievalHit": "The expected source was found",
    "ReciprocalRank": "An expected source comes early",
    "Ndcg": "The expected sources come first",
    "Contains": "The expected text is there",
    "CitationResolves": "Citations point at real sources",
    "Trajectory": "The expected tools were called",
    "JsonMatch": "The data is as expected",
    "Extraction": "The right values, and no others",
    "Preference": "Above 0.5, preferred to the baseline",
    "GoalReached": "The user got what they came for",
}
"""What a high score means, by the name of a metric or of its scorer's class."""


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, values: Sequence[float]) -> "Scale":
        """From the tenth below the lowest to the tenth above the highest."""
        low, high = floor(min(values) * 10 - 0.1) / 10, ceil(max(values) * 10 + 0.1) / 10
        return cls(max(low, 0), min(high, 1))

    def at(self, value: float) -> float:
        """In percent of the way along."""
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)


@dataclass(frozen=True)
class MetricRow:
    name: str
    metric: Metric
    text: dict[str, str]
    champion: float | None
    scale: Scale
    meaning: str


def metric_figures(run: RunView) -> list[MetricRow]:
    """Scores share one scale. Latency and cost each have their own."""
    card, scorer_of = run.card, run.plan.scorer_of
    # The two sides are paired on the cases that both were scored on. So the ring is placed by the change alone.
    changes = run.comparison.metrics if run.comparison else {}
    scores = {name: metric.cautious for name, metric in card.metrics.items() if metric.cautious is not None}
    champion = {name: score - changes[name].difference for name, score in scores.items() if name in changes}
    extents = {name: list(_extent(metric, champion.get(name))) for name, metric in card.metrics.items()}
    shared = Scale.around([1, *(value for name in extents if name not in card.resources for value in extents[name])])
    parts = {name for stored in card.scores for name in stored.metrics[1:]}
    rows = {text["metric"]: text for text in metric_rows(card, run.verdict.deciding)}
    return [
        MetricRow(
            name,
            card.metrics[name],
            text,
            champion.get(name),
            Scale(0, 1.2 * max(extents[name], default=0) or 1) if name in card.resources else shared,
            MEANINGS.get(name if name in parts else type(scorer_of.get(name)).__name__, ""),
        )
        for name, text in rows.items()
    ]


@dataclass(frozen=True)
class SliceCell:
    found: Slice
    score: float
    fell_from: float | None
    """The baseline's score, if this slice regressed."""
    is_short: bool
    """Whether the slice misses the threshold that is set for the whole golden set."""

    @property
    def tone(self) -> str:
        if self.fell_from is not None or self.found.verdict in ("fail", "inconclusive"):
            return "bad"
        return "warn" if self.found.verdict == "within_noise" or (self.is_short and not self.found.verdict) else ""


@dataclass(frozen=True)
class SliceTable:
    label: str
    metrics: list[str]
    rows: dict[str, list[SliceCell | None]]
    hidden: int


def slice_figures(run: RunView) -> list[SliceTable]:
    """A slice that stops the change is always shown, however many slices and metrics there are."""
    parts = run.comparison.parts if run.comparison else []
    fallen = {(each.metric, each.label, each.value): each.found.baseline for each in parts if each.found.regressed}
    cells: dict[str, dict[str, dict[str, SliceCell]]] = {}
    shown = {*leading_metrics(run.plan), *run.plan.settings.slice_thresholds, *(key[0] for key in fallen)}
    names = [name for name in deciding_first(run.card, run.verdict.deciding) if name in shown]
    for name in names:
        metric = run.card.metrics[name]
        for label, values in metric.slices.items():
            for value, found in values.items():
                score = slice_score(metric, found)
                gap = 0 if metric.threshold is None else metric.threshold - score
                is_short = gap < 0 if metric.lower_is_better else gap > 0
                cell = SliceCell(found, score, fallen.get((name, label, value)), is_short)
                cells.setdefault(label, {}).setdefault(value, {})[name] = cell
    tables = []
    for label, by_value in cells.items():
        room = 0 if label in run.plan.classes.values() else MOST_SLICES  # classes have a table of their own
        rows = {
            value: [row.get(name) for name in names]
            for place, (value, row) in enumerate(by_value.items())
            if place < room or any(cell.tone == "bad" for cell in row.values())
        }
        tables += [SliceTable(label, names, rows, len(by_value) - len(rows))] if rows else []
    return tables


@dataclass(frozen=True)
class TrendLine:
    name: str
    points: list[tuple[float, Scorecard, Metric]]
    """Each with its place along the line, in percent."""
    threshold: float | None
    scale: Scale


def leading_metrics(plan: Plan) -> list[str]:
    """Each scorer's main metric, and any other metric that has a threshold."""
    gated = [name for name in plan.scorer_of if name in plan.settings.thresholds]
    return list(dict.fromkeys([*(scorer.id for scorer in plan.scorers), *gated]))


def trend_figures(run: RunView) -> Iterator[TrendLine]:
    plan, cards = run.plan, run.trend
    for name in leading_metrics(plan):
        points = [
            (round(100 * (index + 0.5) / len(cards), 2), card, card.metrics[name])
            for index, card in enumerate(cards)
            if name in card.metrics and card.metrics[name].median is not None
        ]
        if points:
            threshold = plan.settings.thresholds.get(name)
            ends = [(metric.cautious or 0) + side * metric.band for *_, metric in points for side in (-1, 1)]
            yield TrendLine(name, points, threshold, Scale.around(ends if threshold is None else [*ends, threshold]))


def what_changed(before: Scorecard, after: Scorecard) -> list[str]:
    """The parts in which two evaluations' candidates differ. Short settings are shown with their values."""
    old, new = before.evaluated, after.evaluated
    changes = [part for part in new.changed_since(old) if part != "serving config"]
    for key in new.serving | old.serving:
        was, now = (as_text(side.serving.get(key)) or "none" for side in (old, new))
        if was != now:
            changes.append(f"{key} {was} → {now}" if len(was + now) <= LONGEST_CHANGE else key)
    if not changes and old.system != new.system:
        return ["a file, package or variable that it uses"]
    return changes


def _extent(metric: Metric, champion: float | None) -> Iterator[float]:
    if (score := metric.cautious) is not None:
        yield from (score - metric.band, score + metric.band, *(metric.interval or ()))
    yield from (value for value in (metric.threshold, champion) if value is not None)
