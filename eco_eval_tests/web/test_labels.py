"""Labelling on the page, and by several people at once."""

import json

import pytest
from playwright.sync_api import expect

from eco_eval import api
from eco_eval.calibration.labelling import LabelQueue

pytestmark = pytest.mark.slow

APP = """
def decide(inputs, context):
    n = inputs["n"]
    fact = f"The parcel of order {n} arrives by van in {n + 100} days."
    answer = f"{fact} The parcel arrives by <lorry>." if n % 2 else fact
    return {"answer": context.serving.get("opening", "") + (answer if n % 4 else "In 999 days."), "contexts": [fact]}
"""


@pytest.fixture
def shop(toy):
    cases = [{"name": f"c{n}", "inputs": {"n": n, "question": f"When does order {n} arrive?"}} for n in range(32)]
    toy.write("app.py", APP).configure(None, promotion=None).set_cases(cases)
    return toy.configure("evaluation", metrics=[{"id": "ragas", "scorer": "ragas"}], smoke_set=None, replicates=1)


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_outputs_are_labelled_by_keyboard_and_the_judge_is_taught(shop, site, browser_page):
    page, case = browser_page, browser_page.locator("#case")
    page.goto(f"{site.url}/label")
    expect(page.get_by_role("heading", name="Nothing to label")).to_be_visible()
    shop.evaluate()
    page.reload()
    page.get_by_label("Your name").fill("Zoë; O'Neil")
    press(page, "Enter")
    first = case.inner_text()
    assert "judge" not in page.get_by_role("region", name="Output").inner_text().lower()
    press(page, "s")
    assert case.inner_text() != first
    press(page, "u")
    assert case.inner_text() == first

    site.stop()
    page.keyboard.press("y")
    expect(page.get_by_role("alert").filter(has_text="still here")).to_be_visible()
    site.start()
    page.keyboard.press("Control+y")
    press(page, "y" if int(first[1:]) % 4 else "n")
    expect(page.get_by_role("heading", name="1 label")).to_be_visible()
    expect(page.get_by_role("group", name="Labellers")).to_contain_text("Zoë; O'Neil1")
    expect(page.get_by_role("button", name="Teach the judge")).to_be_disabled()

    queue = LabelQueue.open(shop.plan, shop.plan.store)
    for output in queue.metric(None).waiting_for(""):
        queue.save(None, output.key, int(output.case[1:]) % 4 > 0)
    page.reload()
    expect(page.get_by_role("region", name="Disagreements")).to_contain_text("16 disagreements")
    expect(page.get_by_role("region", name="Disagreements")).to_contain_text("by <lorry>.")
    expect(page.get_by_role("complementary", name="Agreement")).to_contain_text("0.67")
    page.get_by_role("button", name="Teach the judge").click()
    expect(page.locator("#learned")).to_contain_text("rose from 0.67 to 1.00")
    assert shop.plan.ecosystem.judge.learned["faithfulness"].cut_off < 0.5


def test_a_label_from_a_stale_tab_is_not_given_to_another_output(shop, client):
    shop.evaluate()
    url = "/api/ecosystems/toy/labels"
    label = {"metric": "faithfulness", "key": client.get(url).json()["next"]["key"], "passes": True}
    shop.serve(opening="Sure. ")
    shop.evaluate()
    assert "no longer" in client.put(url, json=label).json()["detail"]
    assert client.get(url).json()["progress"]["left"] == 32
    assert client.get(url, params={"metric": "nope"}).status_code == 422


def test_two_labellers_get_different_outputs_and_neither_overwrites_the_other(shop, client, tmp_path):
    shop.evaluate()
    ann, bob, ann_again = (api.next_to_label(shop.folder, by=name) for name in ("Ann", "Bob", "Ann"))
    assert ann == ann_again != bob
    api.save_label(shop.folder, ann, True, by="Ann")
    api.save_label(shop.folder, ann, False, by="Bob")
    api.save_label(shop.folder, bob, True, by="Bob")
    api.label(shop.folder, tmp_path / "labels.jsonl")
    rows = {row["case"]: row for row in map(json.loads, (tmp_path / "labels.jsonl").read_text().splitlines())}
    assert (rows[ann.case]["faithful"], rows[ann.case]["labelled_by"]) == (0.5, "Ann, Bob")

    url = "/api/ecosystems/toy/labels"
    client.post(f"{url}/withdraw", json={"metric": ann.metric, "key": ann.key, "by": "Bob"})
    shop.set_cases([{"name": "edited", "inputs": {"n": 1, "question": "When?"}}])
    progress = client.get(url, params={"by": "Ann"}).json()["progress"]
    assert (progress["labellers"], progress["passed"], progress["last"]) == ({"Ann": 1, "Bob": 1}, 2, ann.key)
    assert "Your labels are kept" in client.get("/ecosystems/toy/label").text


def test_a_skipped_output_goes_to_the_others_and_many_skips_withhold_the_figures(shop):
    shop.evaluate()
    queue = LabelQueue.open(shop.plan, shop.plan.store)
    for turn, output in enumerate(queue.metric(None).waiting_for("Ann")[:20]):
        queue.save(None, output.key, None if turn < 6 else turn % 2 == 0, "Ann")
    progress = api.labelling_progress(shop.folder)
    assert (progress.balanced_accuracy, progress.corrected) == (None, None) and "6 of 20" in progress.notes[-1]
    api.save_label(shop.folder, api.next_to_label(shop.folder, by="Bob"), True, by="Bob")
    assert api.labelling_progress(shop.folder).balanced_accuracy is not None
