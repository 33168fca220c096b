"""Learns from an ecosystem's labels, and writes what was learned into its folder."""

from eco_eval.calibration.desk import LabellingDesk
from eco_eval.calibration.learning import Learning, Teaching, learn
from eco_eval.files.location import update_location, write_location
from eco_eval.files.text import decode
from eco_eval.files.yaml_edit import with_value
from eco_eval.files.yaml_file import dump_yaml
from eco_eval.providers.session import Session
from eco_eval.spec.ecosystem import CONFIG_FILE, MAX_CONFIG_BYTES, Ecosystem, load_ecosystem
from eco_eval.spec.models import LESSONS_FILE, Lesson, Lessons, read_lessons

HEADER = "# What the judge learned from people's labels, written by `eco-eval learn`. Commit it with ecosystem.yaml.\n"


def learn_from_labels(desk: LabellingDesk, name: str | None, session: Session) -> list[Learning]:
    """For one metric, or for each that has labels. A lesson is written as soon as it has proved itself."""
    ecosystem, outcomes = desk.plan.ecosystem, []
    labelled = [each for each in desk.metrics.values() if each.has_labels and not name]
    for metric in labelled or [desk.metric(name)]:
        rows = [
            Teaching(each.output.key, desk.read(metric, each.output)[0], each.people == 1, each.weight)
            for each in metric.labelled
        ]
        blank = Lesson(judge=ecosystem.judge.model, task=metric.of.task, criteria=metric.of.criteria)
        outcome, lesson = learn(metric.of.metric, blank, rows, ecosystem.judge, session)
        if lesson:
            desk.keep_strata()
            _write(ecosystem, metric.of.metric, lesson)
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
