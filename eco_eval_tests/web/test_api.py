import json
import os
import shutil

import msgspec
import pytest
import yaml

from eco_eval import api
from eco_eval.promotion.mlflow_access import open_mlflow
from eco_eval.promotion.promote import promote
from eco_eval.store.project import Project
from eco_eval_tests.toy import cases

TOY = "/api/ecosystems/toy"


def test_the_deploy_check_gives_the_answer_of_gate(toy, client):
    def check():
        response = client.get(f"{TOY}/deploy-check")
        assert response.json() == json.loads(msgspec.json.encode(api.gate(toy.folder)))
        return response.status_code

    toy.configure("evaluation", thresholds={"acc": 0.8})
    assert check() == 409
    toy.evaluate(max_cases=5)
    assert check() == 409
    preview = client.get(TOY, params={"artifact": "scorecard"}).json()
    assert (preview["scorecard"]["cases"], preview["scorecard"]["preview"], preview["gate"]["allow_deploy"]) == (
        5,
        True,
        False,
    )
    toy.evaluate()
    assert check() == 200
    assert client.get(TOY, params={"artifact": "scorecard"}).json()["scorecard"]["metrics"]["acc"]["median"] == 0.9
    toy.configure("evaluation", thresholds={"acc": 0.95})
    assert check() == 409
    toy.configure("evaluation", gate="warn")
    assert check() == 200
    toy.configure(None, evaluation=None)
    assert check() == 409 and 'class="card verdict bad"' in client.get("/ecosystems/toy").text


@pytest.mark.parametrize(("file", "old", "new"), [("cases.jsonl", '"yes"', '"yez"'), ("app.py", '"no"', '"on"')])
def test_no_yes_outlives_an_edit_that_keeps_the_time_and_size(toy, client, file, old, new):
    toy.evaluate()
    assert client.get(f"{TOY}/deploy-check").status_code == 200
    assert "May ship" in client.get("/ecosystems/toy").text
    path = toy.folder / file
    before = path.stat()
    path.write_text(path.read_text().replace(old, new, 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert client.get(f"{TOY}/deploy-check").status_code == 409
    for page in ("/", "/ecosystems/toy"):
        assert "May ship" not in client.get(page).text


def test_rollback_and_an_alias_moved_by_hand(toy, registry, client):
    toy.release(upto=80)
    assert client.post(f"{TOY}/rollback").status_code == 409
    toy.release(upto=95)
    assert client.post(f"{TOY}/rollback", json={"to": 9.0}).status_code == 409
    assert "Version 1: " in client.get("/ecosystems/toy/releases").text
    with open_mlflow(Project.here()) as mlflow:
        mlflow.set_registered_model_alias("toy", "prod", "1")
    assert client.get(f"{TOY}/deploy-check").status_code == 503
    for page in ("/", "/ecosystems/toy", "/ecosystems/toy/releases"):
        text = client.get(page).text
        assert "moved by hand" in text and "May ship" not in text
    assert "Repair MLflow</button>" in text and "eco-eval repair" not in text
    assert client.post(f"{TOY}/repair").json()["action"] == "repair"
    assert client.get(f"{TOY}/deploy-check").status_code == 200
    toy.write("ecosystem.yaml", "name: [")
    assert client.post(f"{TOY}/rollback", json={"to": 1, "reason": "Too <b>slow"}).json()["version"] == 1
    assert "Too &lt;b&gt;slow" in client.get("/ecosystems/toy/releases").text
    assert client.get(f"{TOY}/history").json()["stages"]["prod"] == 1


def test_a_copy_that_kept_the_name_says_no_yes_for_the_original(toy, client):
    toy.configure("evaluation", gate="off")
    shutil.copytree(toy.folder, toy.folder.with_name("backup"))
    toy.configure("evaluation", gate="block").folder.rename(toy.folder.with_name("original"))
    response = client.get(f"{TOY}/deploy-check")
    assert response.status_code == 422 and "has this name too" in response.json()["detail"]


def test_a_malformed_ecosystem_keeps_its_name_in_any_folder(toy, client):
    toy.write("ecosystem.yaml", "name: toy\ntarget: [").folder.rename(toy.folder.with_name("my app"))
    assert [each["id"] for each in client.get("/api/ecosystems").json()] == ["toy"]
    assert client.get(f"{TOY}/deploy-check").status_code == 422
    assert client.get(f"{TOY}/history").json()["name"] == "toy"


def test_a_candidate_that_nobody_reviewed_is_not_promoted(toy, client):
    response = client.post(f"{TOY}/promote", json={"candidate": "v1-000000000000"})
    assert response.status_code == 409 and "current candidate is now" in response.json()["reasons"][0]


def test_an_action_from_an_outdated_page_moves_nothing(toy, registry, client):
    for upto in (80, 90, 100):
        toy.release(upto=upto)
    response = client.post(f"{TOY}/rollback", json={"to": 1, "champion": 2})
    assert response.status_code == 409 and "version 3 has become the champion" in response.json()["detail"]
    toy.serve(upto=85).evaluate()
    for seen in ({"champion": 2}, {"evaluation": toy.archive.evaluation_ids()[-1]}):
        response = client.post(f"{TOY}/promote", json={"override": "wanted"} | seen)
        assert response.status_code == 409 and "Review it first" in response.json()["reasons"][0]
    assert promote(toy.plan, toy.archive.store, None, "prod", "wanted", champion=2).stage is None
    assert client.get(f"{TOY}/history").json()["stages"]["prod"] == 3
    assert client.post(f"{TOY}/rollback", json={"champion": 3}).json()["version"] == 2


def test_cases_sort_filter_and_search_in_any_run_against_any_other(toy, client):
    first = toy.serve(upto=97).evaluate().scorecard.evaluation
    toy.serve(first=2, upto=99, flaky={"5": [0]}).evaluate()

    def names(**query):
        return [each["case"]["name"] for each in client.get(f"{TOY}/runs/_eval/cases", params=query).json()["results"]]

    assert names(sort="acc")[:5] == ["c000", "c001", "c099", "c005", "c002"]
    assert names(sort="-acc", page=2)[-4:] == ["c005", "c000", "c001", "c099"]
    assert names(at_least=0.5, below=1) == ["c005"]
    for in_output_or_reason in ('"label":"NO"', "got"):
        assert names(q=in_output_or_reason, label="language=de") == ["c001", "c099", "c005"]
    assert names(evaluation=first, show="failed") == ["c097", "c098", "c099"]
    assert names(against=first, show="fixed") == ["c097", "c098"]
    assert "Did you mean acc?" in client.get(f"{TOY}/runs/_eval/cases?sort=ac").json()["detail"]
    report = client.get(f"{TOY}/report", params={"format": "markdown", "evaluation": first}).text
    assert "0.970" in report and "The gate does not go by it now" in report

    second = toy.archive.evaluation_ids()[0]
    added = {"id": "new", "field": "other", "scorer": "categorical"}
    toy.configure("evaluation", metrics=[*toy.plan.settings.metrics, added])
    assert names(evaluation=second, against=first, show="broken") == ["c000", "c001"]


def test_a_launch_without_dagster_is_an_error_and_evaluates_nothing(toy, client):
    response = client.post(f"{TOY}/runs/_eval/launch")
    assert response.status_code == 503 and "Dagster" in response.json()["detail"]
    assert client.post(f"{TOY}/runs/_eval/launch", json={"replicates": 0}).json()["fields"] == ["replicates"]
    assert toy.archive.run_ids() == []


def test_users_code_is_never_imported(toy, client, proposed, tmp_path):
    toy.write("app.py", f"open({str(tmp_path / 'imported')!r}, 'w')")
    toy.configure("evaluation", metrics=[{"id": "acc", "python": "app:score"}])
    block, version = client.get(f"{TOY}/evaluation").json()["evaluation"], client.get(f"{TOY}/golden").json()["version"]
    assert client.get(f"{TOY}/deploy-check").status_code == 409
    assert client.put(f"{TOY}/evaluation", json={"evaluation": block | {"gate": "warn"}}).is_success
    assert client.patch(f"{TOY}/golden", json={"base_version": version, "add": cases(101, 100)}).is_success
    assert client.post(f"{TOY}/golden/proposed/p1/accept", json={"answer": "No."}).is_success
    assert not (tmp_path / "imported").exists()


def test_results_filter(toy, registry, client):
    toy.release(upto=90)
    toy.serve(first=2, upto=91, flaky={"5": [0]}).evaluate()

    def names(**query):
        return [each["case"]["name"] for each in client.get(f"{TOY}/runs/_eval/cases", params=query).json()["results"]]

    assert names(show="broken") == ["c000", "c001"]
    assert names(show="fixed") == ["c090"]
    assert names(show="flaky") == ["c005"]
    assert names(show="failed", label="language=de") == ["c001", "c091", "c093", "c095", "c097", "c099", "c005"]
    assert names(q="C04 2") == ["c042"]
    assert len({*names(), *names(page=2)}) == 100


def test_golden_edits_apply_once_and_a_stale_one_conflicts(toy, client):
    base = client.get(f"{TOY}/golden").json()["version"]
    edit = {
        "base_version": base,
        "add": cases(101, 100),
        "update": {"c001": cases(2)[1] | {"name": "renamed"}},
        "remove": ["c002"],
        "label": {"cases": ["c000"], "name": "archetype", "value": "easy"},
    }
    saved = client.patch(f"{TOY}/golden", json=edit).json()
    golden, content = toy.plan.golden, (toy.folder / "cases.jsonl").read_bytes()
    assert saved == {"version": golden.version, "cases": 100}
    assert {case.name for case in golden.cases} ^ {case["name"] for case in cases(100)} == {
        "c001",
        "c002",
        "c100",
        "renamed",
    }
    read = client.get(f"{TOY}/golden", params={"label": "archetype=easy"}).json()
    assert [case["name"] for case in read["cases"]] == ["c000"] and {*read["versions"]} == {base, golden.version}
    assert client.patch(f"{TOY}/golden", json={"base_version": base, "remove": ["c003"]}).status_code == 409
    for change, message in [
        ({"add": cases(1)}, "is repeated"),
        ({"remove": ["nope"]}, "no case 'nope'"),
        ({"add": [{"name": "x", "inputs": {}}]}, "has no expected.label"),
        ({"remove": [case.name for case in golden.cases]}, "has no cases"),
    ]:
        response = client.patch(f"{TOY}/golden", json={"base_version": golden.version} | change)
        assert response.status_code == 422 and message in response.json()["detail"]
    assert (toy.folder / "cases.jsonl").read_bytes() == content


def test_edits_of_other_cases_merge_and_of_the_same_case_conflict(toy, client):
    seen = client.get(f"{TOY}/golden").json()["case_versions"]

    def relabel(name, value, versions):
        edit = {"case_versions": versions, "label": {"cases": [name], "name": "topic", "value": value}}
        return client.patch(f"{TOY}/golden", json=edit).status_code

    assert relabel("c000", "first", {"c000": seen["c000"]}) == 200
    assert relabel("c001", "other", {"c001": seen["c001"]}) == 200
    assert relabel("c000", "second", {"c000": seen["c000"]}) == 409
    assert relabel("c000", "second", {}) == 422
    assert [case.labels.get("topic") for case in toy.plan.golden.cases[:3]] == ["first", "other", None]


def test_an_earlier_version_has_a_date_and_can_be_restored(toy, client):
    first = toy.plan.golden.version
    second = client.patch(f"{TOY}/golden", json={"base_version": first, "remove": ["c001"]}).json()["version"]
    versions = client.get(f"{TOY}/golden/versions").json()
    assert [(each["version"], each["cases"], each["note"]) for each in versions] == [
        (second, 99, "removed c001"),
        (first, 100, ""),
    ]
    assert all(each["at"] for each in versions)
    assert client.get(f"{TOY}/golden", params={"version": first}).json()["total"] == 100
    assert client.post(f"{TOY}/golden/restore", json={"version": first, "base_version": first}).status_code == 409
    assert client.post(f"{TOY}/golden/restore", json={"version": first, "base_version": second}).is_success
    assert toy.plan.golden.version == first


def test_an_uploads_faults_name_its_own_rows(toy, client):
    def upload(text):
        return client.post(f"{TOY}/golden/upload", files={"file": ("more.csv", text.encode())}).json()

    assert upload('N,Label,Notes\n1,yes,"a\nb\nc"\n\n2,,\n')["detail"].startswith(
        "more.csv, row 4: has no expected.label"
    )
    assert "row 3: the name 'a' is repeated (first on row 2)" in upload('Name,N,Notes\na,1,"x\ny"\na,2,\n')["detail"]
    assert "row 2: case 'c007': the golden set has this case already" in upload("Name,N,Label\nc007,1,yes\n")["detail"]
    assert "row 2: n: " in upload("N,Label\nabout 9,yes\n")["detail"]
    assert upload("N,Label,Source\n1E+00,yes,faq\n")["cases"] == 101
    assert toy.plan.golden.cases[-1].test == [{"n": 1}, {"label": "yes", "source": "faq"}, None]


def test_cases_are_listed_in_the_files_present_order(toy, client):
    for rows in (cases(3), cases(3)[::-1]):
        toy.set_cases(rows)
        assert client.get(f"{TOY}/golden").json()["cases"] == rows


def test_uploads(toy, client):
    def upload(name, content, **form):
        return client.post(
            f"{TOY}/golden/upload", files={"file": (name, content)}, data=form | {"despite_doubts": True}
        )

    base, table = toy.plan.golden.version, "\ufeffname;inputs.n;expected.label\r\nnew;007;yes\r\n".encode()
    assert upload("../../more.csv", table).json()["cases"] == 101
    assert toy.plan.golden.cases[-1].inputs == {"n": "007"}
    assert "more.jsonl:2:" in upload("more.jsonl", b'{"name": "a", "inputs": {}}\n{oops').json()["detail"]
    assert upload("more.csv.gz", b"").status_code == 422
    assert upload("more.csv", table, mode="replace").status_code == 422
    assert upload("more.csv", table, mode="replace", base_version=base).status_code == 409
    assert upload("more.csv", table, mode="replace", base_version=toy.plan.golden.version).json()["cases"] == 1


def test_a_proposed_case_needs_its_truth(toy, client, proposed):
    assert client.post(f"{TOY}/golden/proposed/p1/accept", json={}).status_code == 422
    assert [each["id"] for each in client.get(f"{TOY}/golden/proposed").json()] == ["p1"]
    assert client.post(f"{TOY}/golden/proposed/p2/dismiss").status_code == 404
    assert client.post(f"{TOY}/golden/proposed/p1/dismiss").is_success
    assert client.get(f"{TOY}/golden/proposed").json() == [] and len(toy.plan.golden.cases) == 100


CONFIG = """\
# The toy.
name: toy
target: {python: "app:decide"}
evaluation:
  golden_set: cases.jsonl  # größer soon
  replicates: 3  # enough
  smoke_set: smoke.jsonl
  run_mode: |
    headless
  judge: {model: small, base_url: "http://localhost:1/v1", api_key_env: JUDGE_KEY}
  metrics:
  - {id: acc, field: label, scorer: categorical}
  - {id: own, python: "app:score"}
  thresholds:
    # Agreed with risk.
    acc: 0.8

# Below the block.
serving: {upto: 90}
"""


@pytest.fixture
def save(toy, client):
    toy.write("ecosystem.yaml", CONFIG)
    read = client.get(f"{TOY}/evaluation").json()

    def put(**changes):
        block = {key: value for key, value in (read["evaluation"] | changes).items() if value is not None}
        return client.put(f"{TOY}/evaluation", json={"evaluation": block, "base_version": read["version"]})

    return put


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_saving_the_block_keeps_the_rest_as_typed(toy, save, line_end):
    path = toy.folder / "ecosystem.yaml"
    path.write_bytes(CONFIG.replace("\n", line_end).encode())
    assert save(
        replicates=5, smoke_set=None, run_mode="ci", thresholds={"acc": 0.85, "own": 0.5}, gate="off"
    ).is_success
    wanted = CONFIG.replace("3  #", "5  #").replace("  smoke_set: smoke.jsonl\n", "").replace("|\n    headless", "ci")
    wanted = wanted.replace("0.8\n", "0.85\n    own: 0.5\n  gate: 'off'\n")
    assert path.read_bytes() == wanted.replace("\n", line_end).encode()
    assert save(replicates=7).status_code == 409


def test_metrics_and_the_judges_model_may_change(toy, save):
    block = yaml.safe_load(CONFIG)["evaluation"]
    metrics = [*block["metrics"], {"id": "shape", "scorer": "json_schema", "schema": {"type": "object"}}]
    assert save(metrics=metrics, judge=block["judge"] | {"model": "large"}).is_success
    saved = yaml.safe_load((toy.folder / "ecosystem.yaml").read_text())
    assert (saved["evaluation"]["metrics"], saved["serving"]) == (metrics, {"upto": 90})


def test_a_malformed_or_reaching_block_is_refused_by_field(toy, save):
    judge, acc = (yaml.safe_load(CONFIG)["evaluation"][key] for key in ("judge", "metrics"))
    toy.write("other.jsonl", (toy.folder / "cases.jsonl").read_text()).write("schema.json", '{"type": "object"}')
    for field, change in [
        ("replicates", {"replicates": "many"}),
        ("gaet", {"gaet": "warn"}),
        ("thresholds.nope", {"thresholds": {"nope": 0.5}}),
        ("cluster_by", {"cluster_by": "nobody_has_this"}),
        ("metrics.0.scorer", {"metrics": [{"scorer": "categorial"}]}),
        ("metrics.2", {"metrics": [*acc, {"scorer": "json_schema", "schema": {"type": "objekt"}}]}),
        ("golden_set", {"golden_set": "other.jsonl"}),
        ("smoke_set", {"smoke_set": "s3://bucket/smoke.jsonl"}),
        ("judge.base_url", {"judge": judge | {"base_url": "http://localhost:2/v1"}}),
        ("judge.base_url", {"judge": {"model": "small", "api_key_env": "JUDGE_KEY"}}),
        ("judge.api_key_env", {"judge": judge | {"api_key_env": "OTHER_KEY"}}),
        ("judge.labels", {"judge": judge | {"labels": "other.jsonl"}}),
        ("judge.embeddings", {"judge": judge | {"embeddings": {"model": "any"}}}),
        ("metrics.2.python", {"metrics": [*acc, {"id": "new", "python": "app:other"}]}),
        ("metrics.2.schema", {"metrics": [*acc, {"scorer": "json_schema", "schema": "schema.json"}]}),
        ("metrics.2.schema", {"metrics": [*acc, {"scorer": "json_schema", "schema": {"file": "schema.json"}}]}),
        ("run_mode", {"run_mode": "${OTHER_KEY}"}),
    ]:
        response = save(**change)
        assert (response.status_code, response.json()["fields"]) == (422, [f"evaluation.{field}"])
    assert (toy.folder / "ecosystem.yaml").read_text() == CONFIG


def test_a_local_judge_cannot_become_a_remote_one(toy, client):
    block = client.get(f"{TOY}/evaluation").json()["evaluation"] | {"judge": {"model": "gpt-5"}}
    assert client.put(f"{TOY}/evaluation", json={"evaluation": block}).json()["fields"] == ["evaluation.judge.model"]
