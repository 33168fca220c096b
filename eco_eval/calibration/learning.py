"""Teaches a judge from people's labels, tests the lesson on labels that it did not see, and writes it to a file."""

from collections.abc import Callable, Sequence
from itertools import chain, zip_longest
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from eco_eval.calibration.labelling import LabelQueue
from eco_eval.errors import CannotMeasure
from eco_eval.files.location import decode, update_location, write_location
from eco_eval.files.yaml_file import dump_yaml, with_value
from eco_eval.golden.case import Case
from eco_eval.judges import LOCAL_MODELS
from eco_eval.judges.base import JudgeTask
from eco_eval.providers.session import Session
from eco_eval.run.engine import Engine
from eco_eval.run.limits import too_many_errors
from eco_eval.scorers.base import Sample, Score, Scorer
from eco_eval.scorers.labelling import Exhibit
from eco_eval.spec.ecosystem import CONFIG_FILE, MAX_CONFIG_BYTES, Ecosystem, load_ecosystem
from eco_eval.spec.models import LESSONS_FILE, GradedExample, JudgeConfig, LabelledTask, Lesson, Lessons, read_lessons
from eco_eval.stats.agreement import balanced, best_cut_off, is_real_gain
from eco_eval.stats.noise import Array

Rows = NDArray[np.intp]
FOLDS = 5
LEAST_LABELS, LEAST_OF_EACH = 20, 5
HIGHEST_CUT_OFF = {"support": 0.85, "correctness": 0.95}
"""A local judge is surer than this of an exact copy, which no labels should make it fail."""
EXAMPLES_OF_EACH = 2
LONGEST_EXAMPLE = 6000
"""In characters. Every call pays for the examples, and one that was cut short would no longer show its point."""

HEADER = "# What the judge learned from people's labels, written by `eco-eval learn`. Commit it with ecosystem.yaml.\n"


class Teaching(NamedTuple):
    """One labelled output."""

    key: str
    shown: Exhibit
    passes: bool
    weight: float = 1


class Learning(msgspec.Struct):
    """The result of learning from one metric's labels."""

    metric: str
    labels: int
    adopted: bool
    reason: str
    before: float | None = None
    """The balanced accuracy of today's judge."""
    after: float | None = None
    """That of the taught judge, each label being judged with a lesson from the others."""


def is_enough(passed: int, failed: int) -> bool:
    """Whether there are enough labels to learn from some and test on the others."""
    return passed + failed >= LEAST_LABELS and min(passed, failed) >= LEAST_OF_EACH


def learn(
    metric: str, blank: Lesson, rows: Sequence[Teaching], config: JudgeConfig, session: Session
) -> tuple[Learning, Lesson | None]:
    """The lesson, if it is a real gain over today's judge. `blank` says what kind of lesson it is to be."""
    good = sum(row.passes for row in rows)
    if not is_enough(good, len(rows) - good):
        reason = (
            f"Learning needs {LEAST_LABELS} labels, with {LEAST_OF_EACH} of each kind. "
            f"There are {good} passed and {len(rows) - good} failed."
        )
        return Learning(metric, len(rows), False, reason), None

    def ask(lesson: Lesson, some: Sequence[Teaching]) -> Array:
        return _confidences(config.taught({metric: lesson}), session, blank.task, some)

    today, is_local = config.learned.get(metric, blank), config.model in LOCAL_MODELS
    confidence = ask(probe(blank) if is_local else today, rows)
    people, weights = np.array([row.passes for row in rows]), np.array([row.weight for row in rows], float)
    before = confidence >= today.cut_off

    def teach(known: Rows) -> Lesson:
        if is_local:
            cut_off = best_cut_off(confidence[known], people[known], weights[known], HIGHEST_CUT_OFF[blank.task])
            return blank.model_copy(update={"cut_off": cut_off})
        examples = _examples([rows[index] for index in known], (before != people)[known].tolist())
        return blank.model_copy(update={"examples": examples})

    def judge(lesson: Lesson, held_out: Rows) -> Array:
        found = confidence[held_out] if is_local else ask(lesson, [rows[index] for index in held_out])
        return found - lesson.cut_off

    usable = np.flatnonzero(~np.isnan(confidence))
    _require_verdicts(len(usable), len(rows))
    margins = _cross_validate(usable[np.argsort(people[usable], kind="stable")], len(rows), teach, judge)
    kept = ~np.isnan(margins)
    _require_verdicts(int(kept.sum()), len(rows))
    before_kept, after, truth = before[kept], margins[kept] >= 0, people[kept]
    was, now = (round(float(balanced(truth, weights[kept]) @ (said == truth)), 3) for said in (before_kept, after))
    if not is_real_gain(before_kept, after, truth, weights[kept]):
        reason = f"Learning gave no real gain: balanced accuracy {was:.2f} before, and {now:.2f} on held-out labels."
        return Learning(metric, len(rows), False, reason, was, now), None
    lesson = teach(usable).model_copy(update={"accuracy": now, "learned_from": " ".join(row.key for row in rows)})
    learned = f"a cut-off of {lesson.cut_off:g}" if is_local else f"{len(lesson.examples)} examples"
    reason = f"With {learned}, balanced accuracy rose from {was:.2f} to {now:.2f} on held-out labels."
    return Learning(metric, len(rows), True, reason, was, now), lesson


def probe(blank: Lesson) -> Lesson:
    """With this lesson a local judge gives its bare confidence, and fails only the claims that no cut-off can pass."""
    return blank.model_copy(update={"cut_off": 0.01}) if blank.task == "support" else blank


def _cross_validate(
    order: Rows, count: int, teach: Callable[[Rows], Lesson], judge: Callable[[Lesson, Rows], Array]
) -> Array:
    """Each row is judged with a lesson from the other folds. Rows that are not in `order` get NaN."""
    margins = np.full(count, np.nan)
    for fold in range(FOLDS):
        held_out = order[fold::FOLDS]
        margins[held_out] = judge(teach(np.setdiff1d(order, held_out)), held_out)
    return margins


def _examples(rows: Sequence[Teaching], misjudged: Sequence[bool]) -> list[GradedExample]:
    """Of each kind, those that the judge got wrong, and the shortest first."""
    ranked = sorted(zip(rows, misjudged, strict=True), key=lambda pair: (not pair[1], pair[0].shown.length))
    short = [row for row, _ in ranked if row.shown.length <= LONGEST_EXAMPLE]
    kinds = ([row for row in short if row.passes == kind][:EXAMPLES_OF_EACH] for kind in (True, False))
    chosen = filter(None, chain(*zip_longest(*kinds)))
    return [GradedExample(**msgspec.structs.asdict(row.shown), passes=row.passes) for row in chosen]


class _Confidence(Scorer):
    """Asks the judge about an exhibit. From one half up, the judge passes it."""

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = ("support", "correctness", "grade")
    task: LabelledTask

    def score(self, sample: Sample) -> Score:
        judge, shown = sample.judge, msgspec.convert(sample.output, Exhibit)
        assert judge is not None
        if self.task == "support":
            claims = judge.support(shown.question, shown.answer, shown.contexts)
            return Score(min((claim.confidence or 1 if claim.supported else 0 for claim in claims), default=0))
        if self.task == "correctness":
            check = judge.correctness(shown.question, shown.answer, shown.references)
            return Score(check.value if check.confidence is None else check.confidence)
        grade = judge.grade(shown.criteria, shown.question, shown.answer, next(iter(shown.references), None))
        return Score(float(grade.value == 1))


def _confidences(config: JudgeConfig, session: Session, task: LabelledTask, rows: Sequence[Teaching]) -> Array:
    recorded = [(Case(row.key, {}), msgspec.to_builtins(row.shown)) for row in rows]
    scores = Engine(session, judge_config=config).score_recorded(_Confidence(id=task, task=task), recorded)
    return np.array([score.value for (score,) in scores], float)


def _require_verdicts(given: int, asked: int) -> None:
    if too_many_errors(1 - given / asked):
        raise CannotMeasure(
            f"The judge gave no verdict on {asked - given} of {asked} labelled outputs, so nothing was learned."
        )


def learn_from_labels(queue: LabelQueue, name: str | None, session: Session) -> list[Learning]:
    """For one metric, or for each that has labels. A lesson is written as soon as it has proved itself."""
    ecosystem, outcomes = queue.plan.ecosystem, []
    labelled = [each for each in queue.metrics.values() if each.has_labels and not name]
    for metric in labelled or [queue.metric(name)]:
        rows = [
            Teaching(each.output.key, queue.read(metric, each.output)[0], each.people == 1, each.weight)
            for each in metric.labelled
        ]
        blank = Lesson(judge=ecosystem.judge.model, task=metric.of.task, criteria=metric.of.criteria)
        outcome, lesson = learn(metric.of.metric, blank, rows, ecosystem.judge, session)
        if lesson:
            queue.keep_strata()
            _write(ecosystem, metric.of.metric, lesson)
            if lesson.examples:
                outcome.reason += " The file of lessons holds their text, so read it before it is committed."
        outcomes.append(outcome)
    return outcomes


def _write(ecosystem: Ecosystem, metric: str, lesson: Lesson) -> None:
    name = ecosystem.judge.lessons or LESSONS_FILE
    path, config = ecosystem.folder / name, ecosystem.folder / CONFIG_FILE
    # A file that the config no longer names holds lessons that someone chose to drop.
    kept = read_lessons(path).metrics if _is_named(ecosystem) else {}
    lessons = Lessons(metrics=kept | {metric: lesson}).model_dump(exclude_defaults=True)
    write_location(str(path), (HEADER + dump_yaml(lessons)).encode())

    def name_it(content: bytes) -> bytes:
        text = decode(content, str(config))
        return with_value(text, ["evaluation", "judge", "lessons"], name, str(config)).encode()

    update_location(str(config), MAX_CONFIG_BYTES, name_it)


def _is_named(ecosystem: Ecosystem) -> bool:
    """Read afresh, since the lesson for another metric may have been written a moment ago."""
    return bool(load_ecosystem(ecosystem.folder).judge.lessons)
