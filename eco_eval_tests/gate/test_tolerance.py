"""A difference within a metric's tolerance is neither a regression nor a win, and such differences cannot add up."""

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.files.git import git
from eco_eval.judges import KEYLESS_TOLERANCES, LLM_TOLERANCE
from eco_eval.reports.scorecard import comparison_rows
from eco_eval_tests.toy import eco_eval, fall, refusals

FIELDS = {"acc": "label", "other": "other"}
WRITER = """
def decide(inputs, context):
    parcel = inputs.get("question", "")[11:-4].capitalize()
    answer = context.serving["style"].format(parcel)
    return {"label": "yes", "answer": answer, "contexts": [f"{parcel} goes to door 7."]}
"""


@pytest.fixture
def tolerant(toy):
    return toy.configure("evaluation", tolerance={"acc": 0.1}, slices=[])


def test_a_fall_within_the_tolerance_ships_and_a_larger_one_does_not(tolerant, registry):
    tolerant.release(upto=95)
    decision = tolerant.serve(upto=87).evaluate()
    assert decision.gate.allow_deploy
    [row] = comparison_rows(decision.comparison)
    assert (row["tolerance"], row["finding"]) == ("0.1", "tolerated") and float(row["detects"]) > 0.1

    tolerant.configure("evaluation", tolerance=None)
    refused = api.gate(tolerant.folder)
    assert (
        refusals(refused) == ["did_not_regress: acc"] and refused.scorecard.evaluation == decision.scorecard.evaluation
    )
    assert refused.changes == ["tolerance of acc was removed (it was 0.1)"]

    tolerant.configure("evaluation", tolerance={"acc": 0.1})
    assert refusals(tolerant.serve(upto=84).evaluate()) == ["did_not_regress: acc"]


def test_a_slice_has_its_metrics_tolerance(tolerant, registry):
    tolerant.configure("evaluation", slices=["language"]).release(upto=100)
    german = {str(n): [0, 1, 2] for n in range(1, 20, 2)}
    assert refusals(tolerant.serve(upto=100, flaky=german).evaluate()) == ["did_not_regress: acc for language de"]
    tolerant.configure("evaluation", tolerance={"acc": 0.2})
    assert api.gate(tolerant.folder).gate.allow_deploy


def test_a_lead_within_the_tolerance_does_not_win(tolerant, registry):
    tolerant.release(upto=80)
    close = tolerant.release(upto=89)
    assert close.stage == "staging" and "beyond the tolerance of 0.1" in close.reasons[0]
    assert tolerant.release(upto=95).stage == "prod"


def test_exact_scorers_have_no_tolerance_and_judged_ones_have_their_judges(toy, monkeypatch):
    toy.set_cases([{"name": "a", "inputs": {"question": "Why?"}, "expected": {"answer": "So.", "label": "yes"}}])
    metrics = [{"id": "acc", "field": "label", "scorer": "categorical"}, {"id": "rag", "scorer": "ragas"}]
    toy.configure("evaluation", metrics=metrics, tolerance={"answer_relevance": 0.11})
    keyless = {"rag" if name == "ragas" else name: most for name, most in KEYLESS_TOLERANCES.items()}
    assert toy.plan.tolerances == keyless | {"acc": 0, "answer_relevance": 0.11}
    monkeypatch.setenv("JUDGE_MODEL", "an-llm")
    assert toy.plan.tolerances == dict.fromkeys(keyless, LLM_TOLERANCE) | {"acc": 0, "answer_relevance": 0.11}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tolerance": {"ac": 0.1}}, "Did you mean acc"),
        ({"tolerance": {"acc": 5}}, "0.5"),
        ({"metrics": [{"id": "acc", "scorer": "categorical", "tolerance": 0.1}]}, "tolerance: {acc: 0.03}"),
    ],
)
def test_a_tolerance_that_would_not_apply_is_an_error(toy, settings, message):
    with pytest.raises(BadInput, match=message):
        toy.configure("evaluation", **settings).plan.check_target()


@pytest.fixture
def trading(tolerant):
    """Challengers win on `other`, and pay for it with `acc`."""
    metrics = [{"id": name, "field": field, "scorer": "categorical"} for name, field in FIELDS.items()]
    return tolerant.configure("evaluation", metrics=metrics).configure(
        "promotion", quality="other", staging=0, production=0
    )


def test_tolerated_falls_do_not_add_up_over_promotions(trading, registry):
    first = trading.release(upto=100, other=10)
    assert [trading.release(upto=upto, other=other).stage for upto, other in ((96, 20), (92, 30))] == ["prod"] * 2
    refused = trading.release(upto=88, other=40)
    assert refused.stage is None
    assert fall(decision := api.gate(trading.folder)) == (1, 0.88) and decision.peaks[0].baseline == first.candidate

    assert trading.promote(override="We accept it").stage == "prod"
    assert trading.serve(upto=84, other=50).evaluate().gate.allow_deploy
    api.rollback("toy")
    assert refusals(api.gate(trading.folder))[0] == "did_not_slide: acc"


def test_a_peak_outlives_a_partial_recovery_and_gives_way_to_a_higher_one(trading, registry):
    for step, upto in enumerate((90, 82, 85), 1):
        assert trading.release(upto=upto, other=10 * step).stage == "prod"
    assert fall(trading.serve(upto=78, other=40).evaluate()) == (0.9, 0.78)
    for step, upto in enumerate((100, 92), 3):
        assert trading.release(upto=upto, other=20 * step).stage == "prod"
    assert fall(trading.serve(upto=85, other=100).evaluate()) == (1, 0.85)


def test_a_slice_cannot_slide_while_the_whole_improves(trading, registry):
    def release(step):
        """English gains more cases than German loses."""
        wrong = [*range(1, 20 * step, 2), *range(30 * step, 80, 2)]
        return trading.release(upto=100, other=10 + 20 * step, flaky={str(n): [0, 1, 2] for n in wrong})

    trading.configure("evaluation", slices=["language"], tolerance={"acc": 0.25})
    assert [release(0).stage, release(1).stage] == ["prod", "prod"]
    assert release(2).stage is None and refusals(api.gate(trading.folder)) == ["did_not_slide: acc for language de"]


@pytest.mark.slow
def test_tolerated_falls_do_not_add_up_from_one_baseline_file_to_the_next(tolerant, tmp_path, monkeypatch):
    def pull_request(upto):
        """Each has an empty home, and is merged whatever the gate says."""
        monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / f"home-{upto}"))
        tolerant.serve(upto=upto).evaluate()
        decision = api.gate(tolerant.folder, baseline=file if file.exists() else None)
        api.baseline(tolerant.folder, file)
        return decision

    file = tmp_path / "baseline.json"
    decisions = [pull_request(upto) for upto in (100, 96, 92, 88, 84)]
    assert [each.gate.allow_deploy for each in decisions] == [True, True, True, False, True]
    assert decisions[2].caveats[0].text == "acc is 0.080 worse than an earlier baseline, within its tolerance of 0.1."
    assert fall(decisions[3]) == (1, 0.88)


@pytest.fixture
def pull_request(tolerant, monkeypatch, tmp_path):
    """Merges what there is, and gates a change to it against that commit."""

    def gate(upto, empty_store=False, **serving):
        if empty_store:
            monkeypatch.setenv("ECO_EVAL_HOME", str(tmp_path / "runner"))
        git(tolerant.folder, "add", ".")
        git(tolerant.folder, "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-m", "Merge")
        tolerant.serve(upto=upto, **serving).evaluate()
        return api.gate(tolerant.folder, baseline="git:HEAD")

    tolerant.configure(None, ignore=None).configure("evaluation", replicates=1)
    git(tolerant.serve(upto=99).write(".gitignore", "__pycache__").folder, "init")
    return gate


@pytest.mark.slow
def test_tolerated_falls_do_not_add_up_over_commits_that_one_store_has_seen(tolerant, pull_request):
    assert pull_request(100).gate.allow_deploy and pull_request(93).gate.allow_deploy
    api.gate(tolerant.folder, baseline="git:HEAD^")  # a lower baseline does not lower its peak
    assert fall(pull_request(89)) == (1, 0.89)


@pytest.mark.slow
def test_a_commit_does_not_become_known_by_being_compared_with_itself(tolerant, pull_request):
    assert pull_request(99).gate.allow_deploy
    assert refusals(api.run(tolerant.serve(upto=92).folder, baseline="git:HEAD")) == ["cannot_slide_unseen: acc"]
    assert api.runs(tolerant.folder)[0].verdict == "Blocked"


@pytest.mark.slow
def test_with_an_empty_store_only_a_threshold_lets_a_tolerance_be_spent(tolerant, pull_request):
    [finding] = pull_request(92).gate.findings
    assert (finding.rule, finding.fields) == ("cannot_slide_unseen", {"threshold": "0.89"})
    tolerant.configure("evaluation", thresholds={"acc": 0.89})
    assert api.gate(tolerant.folder, baseline="git:HEAD").gate.allow_deploy
    assert refusals(pull_request(85, empty_store=True)) == ["meets_its_thresholds: acc"]


def missing(numbers):
    return {str(n): [0] for n in numbers}


@pytest.mark.slow
@pytest.mark.parametrize(("english_misses", "fields"), [(10, {"threshold": "0.73"}), (30, {})])
def test_with_an_empty_store_a_slice_cannot_slide_behind_a_steady_whole(tolerant, pull_request, english_misses, fields):
    """German loses ten cases, and English gains ten. A slice threshold is offered only if English would meet it."""
    tolerant.configure("evaluation", slices=["language"], tolerance={"acc": 0.25}, thresholds={"acc": 0.5})
    pull_request(99, flaky=missing(range(0, 2 * english_misses, 2)))
    change = {"flaky": missing([*range(1, 20, 2), *range(20, 2 * english_misses, 2)])}
    [finding] = pull_request(99, empty_store=True, **change).gate.findings
    assert (finding.rule, finding.fields) == ("cannot_slide_unseen", fields) and "for language de" in finding.text
    if fields:
        assert "slice_thresholds: {acc: {language: 0.73}}" in finding.text
        tolerant.configure("evaluation", slice_thresholds={"acc": {"language": 0.73}})
        decision = api.gate(tolerant.folder, baseline="git:HEAD")
        assert decision.gate.allow_deploy and "acc for language de is 0.200 worse" in decision.caveats[0].text


@pytest.mark.slow
def test_a_yes_admits_what_the_keyless_judge_could_not_see(toy, registry):
    toy.write("app.py", WRITER).set_cases(
        [{"name": f"c{n}", "inputs": {"question": f"Where does parcel {n} go?"}} for n in range(12)]
    )
    toy.configure("evaluation", metrics=[{"scorer": "ragas"}], replicates=1)
    toy.configure(None, promotion={"min_cases": 1, "production": 0.65}).release(style="{} goes to door 7.")
    assert not toy.serve(style="{} goes to door 7.", timeout=5).evaluate().caveats

    decision = toy.serve(style="{} goes to the door 7.").evaluate()
    assert decision.headline.startswith("May ship") and decision.headline.endswith("the keyless judge can see.")
    for format in ("html", "markdown", "junit"):
        assert "The wording of 100% of the answers changed" in api.report(toy.folder, format=format)
    assert "An LLM judge could see that" in eco_eval("gate", toy.folder).stdout.replace("\n", " ").replace("  ", " ")


def test_a_remote_system_that_reports_no_build_cannot_slide_either(tolerant, serve, tmp_path):
    knows, file, allowed = [100], tmp_path / "baseline.json", []
    server = serve(lambda request: {"label": "yes" if request.json["inputs"]["n"] < knows[0] else "no"})
    tolerant.configure(None, target={"http": server.url}).configure("evaluation", replicates=1)
    for knows[0] in (100, 93, 86):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ECO_EVAL_HOME", str(tmp_path / f"home-{knows[0]}"))
            tolerant.evaluate()
            allowed.append(api.gate(tolerant.folder, baseline=file if file.exists() else None).gate.allow_deploy)
            api.baseline(tolerant.folder, file)
    assert allowed == [True, True, False]
