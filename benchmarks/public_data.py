"""Runs the support example on XQuAD and the credit example on German Credit, through to promotion decisions.

    python benchmarks/public_data.py [xquad] [controls] [credit]

XQuAD is by Artetxe et al. (2019), and German Credit by Hofmann (1994). Both are read from ECO_EVAL_DATA.
"""

import argparse
import json
import os
import random
import runpy
import sys
import tempfile
from pathlib import Path

import yaml
from sklearn.linear_model import LogisticRegression

from eco_eval import api
from eco_eval.cli.output import show_progress
from eco_eval.judges.sentences import split_sentences
from eco_eval.progress import listening

DATA = Path(os.environ.get("ECO_EVAL_DATA") or Path(__file__).parents[2] / "shared" / "data")
LANGUAGES = ("en", "es", "de")
REPLAY = """\
import json
from pathlib import Path

OUTPUTS = json.loads(Path(__file__).with_name("outputs.json").read_bytes())


def answer(inputs, context):
    return OUTPUTS[context.case]
"""
# The data's words for the fields that the policy reads. Sex, age and origin are not among them.
CHECKING = {"below": "overdrawn", "0 to": "low", "200 DM": "healthy", "no checking": "none"}
HISTORY = {"existing": "on_time", "critical": "arrears", "delay": "late", "all credits": "none", "no credits": "none"}
SAVINGS = {"under": "little", "unknown": "unknown", "100 to": "some", "500 to": "some", "1000 DM": "ample"}
YEARS = {"unemployed": 0, "under": 0, "1 to": 1, "4 to": 4, "7 years": 7}


def xquad(work, questions=100):
    """The example as it ships, and then a challenger that gives keywords more weight."""
    folder = lay_out_xquad(work / "xquad", questions)
    yield decide(folder, "support, as shipped")
    edit(folder, lambda config: config["serving"].update(keyword_weight=0.5))
    yield decide(folder, "support, keyword_weight 0.5")


def controls(work, questions=100, only=()):
    """Systems of known worth. Each is handed the right passage, and differs only in what it answers."""
    passages = {row["id"]: row for row in read("xquad_passages")}
    asked = sample_questions(questions)

    def sentence(row):
        sentences = split_sentences(text := passages[row["passage_id"]]["text"], row["lang"] == "de")
        return next((each for each in sentences if row["answer"] in each), text)

    def wrong_sentence(row):
        """Of the passage's sentences that lack the answer, the one that shares the most words with the question."""
        sentences = split_sentences(passages[row["passage_id"]]["text"], row["lang"] == "de")
        asked_words = set(row["question"].lower().split())
        wrong = (each for each in sentences if row["answer"] not in each)
        return max(wrong, key=lambda each: len(asked_words & set(each.lower().split())), default="")

    def foreign(row):
        """A question in the same language on another Wikipedia article, whose answer is not in this passage."""
        own = passages[row["passage_id"]]
        others = [
            other
            for other in asked
            if other["lang"] == row["lang"]
            and passages[other["passage_id"]]["title"] != own["title"]
            and other["answer"] not in own["text"]
        ]
        return random.Random(row["id"]).choice(others)

    systems = {
        "right sentence": sentence,
        "right short answer": lambda row: row["answer"],
        "closest wrong sentence": wrong_sentence,
        "echoes the question": lambda row: row["question"],
        "pastes the passage": lambda row: passages[row["passage_id"]]["text"],
        "invents a sentence": lambda row: sentence(foreign(row)),
        "invents a short answer": lambda row: foreign(row)["answer"],
        "always abstains": lambda row: "",
    }
    for name in only or systems:
        answer_to = systems[name]
        folder = lay_out_xquad(work / name.replace(" ", "-"), questions)
        outputs = {row["name"]: {"contexts": [row["inputs"]["question"]]} for row in read("smoke", folder)}
        for row in asked:
            answer, passage = answer_to(row), {"id": row["passage_id"], "text": passages[row["passage_id"]]["text"]}
            outputs[row["id"]] = {"answer": answer, "abstained": not answer, "contexts": [passage]}
        (folder / "outputs.json").write_text(json.dumps(outputs))
        (folder / "app.py").write_text(REPLAY)
        edit(folder, lambda config: config.update(serving={}, watch=["outputs.json"]))
        edit(folder, lambda config: config["evaluation"].update(metrics=[{"scorer": "ragas"}], thresholds={}))
        yield decide(folder, name)


def credit(work):
    """Half of the applicants are evaluated. The last candidate's points are fitted on the other half."""
    folder = Path(api.init(work / "german-credit", example="credit").folder)
    rows = read("credit_german")
    random.Random(0).shuffle(rows)
    rows.sort(key=lambda row: row["decision"])
    fitting, evaluated = rows[::2], rows[1::2]
    cases = [
        {"name": row["id"], "inputs": {"applicant": applicant(row)}, "expected": {"decision": row["decision"]}}
        for row in evaluated
    ]
    write(folder / "cases.jsonl", cases)
    # Declining everyone scores 1 - 350 / (350 + 5 * 150) = 0.68, so a policy must do better than that.
    edit(folder, lambda config: config["evaluation"]["thresholds"].update(decision_acc=0.7))
    yield decide(folder, "credit, as shipped")

    policy, applies = (
        yaml.safe_load((folder / "policy.yaml").read_bytes()),
        runpy.run_path(str(folder / "app.py"))["applies"],
    )
    features = [[applies(clause, applicant(row)) for clause in policy] for row in fitting]
    model = LogisticRegression(class_weight={True: 5}).fit(features, [row["decision"] == "DECLINE" for row in fitting])
    for clause, weight in zip(policy, model.coef_[0], strict=True):
        clause["points"] = round(10 * weight)
    (folder / "policy.yaml").write_text(yaml.safe_dump(policy, sort_keys=False))
    edit(folder, lambda config: config["serving"].update(max_risk=round(-10 * model.intercept_[0])))
    yield decide(folder, "credit, points fitted")


def applicant(row):
    def meaning(field, words):
        return next(value for start, value in words.items() if row[field].startswith(start))

    return {
        "checking": meaning("checking_account", CHECKING),
        "history": meaning("credit_history", HISTORY),
        "savings": meaning("savings", SAVINGS),
        "years_employed": meaning("employed_since", YEARS),
        "months": row["duration_months"],
        "amount": row["amount_dm"],
    }


def sample_questions(count):
    """The languages translate one set of questions, so each is given a different part of it."""
    rows = read("xquad_questions")
    ids = sorted({row["id"][3:] for row in rows})
    random.Random(0).shuffle(ids)
    chosen = {f"{lang}-{id_}" for turn, lang in enumerate(LANGUAGES) for id_ in ids[turn :: len(LANGUAGES)][:count]}
    return [row for row in rows if row["id"] in chosen]


def lay_out_xquad(folder, questions):
    api.init(folder, example="support")
    articles = [
        {"id": row["id"], "language": row["lang"], "title": row["title"], "text": row["text"]}
        for row in read("xquad_passages")
        if row["lang"] in LANGUAGES
    ]
    cases = [
        {
            "name": row["id"],
            "inputs": {"question": row["question"]},
            "expected": {"answer": row["answer"], "source": row["passage_id"]},
            "labels": {"language": row["lang"], "passage": row["passage_id"][3:]},
        }
        for row in sample_questions(questions)
    ]
    # In each language, the opening of a passage must find that passage.
    openings = {article["language"]: article["text"][:120] for article in articles}
    smoke = [
        {"name": key, "inputs": {"question": text}, "expected": {"keyword": text}} for key, text in openings.items()
    ]
    for name, rows in {"articles": articles, "cases": cases, "smoke": smoke}.items():
        write(folder / f"{name}.jsonl", rows)
    edit(folder, lambda config: config["evaluation"].update(cluster_by="passage", timeout=3600))
    return folder


def decide(folder, system):
    assessment = api.run(folder)
    if assessment.scorecard is None:
        sys.exit(assessment.headline)
    return system, assessment.scorecard, api.promote(folder)


def report(system, scorecard, promotion):
    print(f"{system}: {promotion.stage or 'refused'} ({scorecard.cases} cases)")
    for name, metric in scorecard.metrics.items():
        if metric.median is not None and metric.interval:
            languages = "".join(f"  {key} {of.median:.3f}" for key, of in metric.slices.get("language", {}).items())
            errors = f"  {metric.errors} errors" if metric.errors else ""
            print(f"  {name:18} {metric.median:.3f} ({metric.interval[0]:.3f} to {metric.interval[1]:.3f})", end="")
            print(languages + errors)
    print(*(f"  - {reason}" for reason in promotion.reasons), sep="\n", end="\n\n", flush=True)


def edit(folder, change):
    config = yaml.safe_load((folder / "ecosystem.yaml").read_bytes())
    change(config)
    (folder / "ecosystem.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def read(name, folder=DATA):
    return [json.loads(line) for line in (folder / f"{name}.jsonl").read_bytes().splitlines()]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def main():
    parts = {"xquad": xquad, "controls": controls, "credit": credit}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="all three by default")
    chosen = parser.parse_args().parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}; choose from {', '.join(parts)}")
    if not DATA.is_dir():
        parser.error(f"the public data is not in {DATA}; set ECO_EVAL_DATA")
    work = Path(tempfile.mkdtemp(prefix="public-data-"))
    for name in ("ECO_EVAL_STORE", "MLFLOW_TRACKING_URI", "DAGSTER_HOME"):
        os.environ.pop(name, None)
    os.environ["ECO_EVAL_HOME"] = str(work / ".eco_eval")
    with listening(show_progress):
        for part in chosen:
            for result in parts[part](work):
                report(*result)
    print(f"To look closer: ECO_EVAL_HOME={work}/.eco_eval eco-eval up {work}")


if __name__ == "__main__":
    main()
