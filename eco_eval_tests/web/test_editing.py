"""The forms in Chromium, with Back, reload, two tabs and a stopped server."""

from datetime import date

import pytest
from playwright.sync_api import expect

from eco_eval.golden.case import Conversation, Turn
from eco_eval.monitoring.proposals import propose
from eco_eval.monitoring.records import Proposal
from eco_eval_tests.toy import cases

pytestmark = pytest.mark.slow


def submit(page, button, outcome):
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.get_by_text(outcome)).to_be_visible()
    page.wait_for_load_state()


def field(page, name):
    return page.get_by_label(name, exact=True)


def add_field(group, name):
    group.get_by_role("button", name="Add a field").last.click()
    group.page.keyboard.type(f"{name}\n")


def test_a_case_is_edited_without_json_and_what_is_untouched_stays_exact(toy, site, browser_page):
    page = browser_page
    awkward = {"n": 0, "big": 2**63 + 1, "whole": 1.0, "blank": "", "lines": "\na\r\nb", "code": "007", "none": None}
    awkward = dict(reversed(awkward.items()))  # its order must stay too, though the other cases start with n
    toy.set_cases([cases(1)[0] | {"inputs": awkward | {"who": {"age": 30, "member": True}}}, *cases(9, 1)])
    page.goto(f"{site.url}/golden?label=language%3Den")
    page.get_by_role("link", name="c000").click()
    field(page, "age").fill("31")
    field(page, "member").uncheck()
    field(page, "language").select_option("de")
    add_field(field(page, "Expected"), "should_abstain")
    field(page, "Kind of should_abstain").select_option("Yes or no")
    field(page, "should_abstain").check()
    submit(page, "Save case", "The case was saved.")
    edited = toy.plan.golden.cases[0]
    assert repr(edited.inputs) == repr(awkward | {"who": {"age": 31, "member": False}})
    assert (edited.expected["should_abstain"], edited.labels) == (True, {"language": "de"})
    assert page.url.endswith("/golden?label=language%3Den")

    page.get_by_role("link", name="Add a case").click()
    field(page, "Name").fill("talk")
    field(page, "n").fill("9")
    field(page, "label").select_option("Something else…")
    field(page, "label").fill("maybe")
    page.get_by_text("Conversation", exact=True).click()
    for text in ("I am Ada", "Who am I?"):
        page.get_by_role("button", name="Add a turn").click()
        page.keyboard.type(text)
    field(field(page, "turn 2"), "Fill in expected").click()
    field(field(page, "turn 2"), "label").select_option("yes")
    submit(page, "Save case", 'no other case has "maybe" as its label')
    submit(page, "It is right: save it anyway", "The case was saved.")
    assert toy.plan.golden.cases[-1].test == [
        {"n": 9},
        {"label": "maybe"},
        Conversation([Turn("I am Ada"), Turn("Who am I?", {"label": "yes"})]),
    ]


def test_two_tabs_back_and_reload_lose_nobodys_edit(toy, site, browser_page):
    mine, theirs, editor = browser_page, browser_page.context.new_page(), f"{site.url}/golden/case?name="
    toy.set_cases(cases(4))

    def edit(page, name, values):
        page.goto(editor + name)
        for key, text in values.items():
            field(page, key).fill(text)

    edit(mine, "c000", {"archetype": "mine"})
    submit(mine, "Save case", "The case was saved.")
    edit(theirs, "c000", {"archetype": "theirs"})
    submit(theirs, "Save case", "The case was saved.")
    mine.go_back()
    expect(field(mine, "archetype")).to_have_value("theirs")

    field(mine, "archetype").fill("typed")
    mine.reload()
    expect(field(mine, "archetype")).to_have_value("typed")
    edit(theirs, "c000", {"archetype": "rival", "n": "77"})
    submit(theirs, "Save case", "The case was saved.")
    submit(mine, "Save case", "Someone else changed the same thing")
    expect(mine.get_by_role("dialog")).to_contain_text("Yours: typed Theirs: rival")
    mine.get_by_label("Yours").check()
    submit(mine, "Keep these", "They set inputs › n to: 77")
    assert toy.plan.golden.cases[0].labels["archetype"] == "rival"

    edit(theirs, "c001", {"n": "88"})
    submit(theirs, "Save case", "The case was saved.")
    submit(mine, "Save case", "The case was saved.")
    first, second = toy.plan.golden.cases[:2]
    assert (first.inputs, first.labels["archetype"], second.inputs) == ({"n": 77}, "typed", {"n": 88})

    edit(mine, "c003", {"n": "5"})
    toy.set_cases(cases(3))
    submit(mine, "Save case", "has no case named")
    submit(mine, "Save case", "The case was saved.")
    assert toy.plan.golden.cases[-1].name == "c003" and toy.plan.golden.cases[-1].inputs == {"n": 5}


def test_a_stopped_server_is_named_and_an_open_page_follows_the_verdict(toy, site, browser_page):
    page, scorecard = browser_page, browser_page.context.new_page()
    toy.evaluate()
    scorecard.goto(site.url)
    expect(scorecard.get_by_role("heading", level=1)).to_contain_text("May ship")
    page.goto(f"{site.url}/settings")
    expect(page.get_by_role("region", name="Serving")).to_contain_text("upto")
    page.get_by_label("acc at least").fill("0.99")
    site.stop()
    submit(page, "Save settings", "What you typed is still here")
    scorecard.evaluate("dispatchEvent(new Event('focus'))")
    expect(scorecard.get_by_text("may be out of date")).to_be_visible()
    site.start()
    toy.configure("evaluation", timeout=30)
    submit(page, "Save settings", "someone else has changed the settings")
    submit(page, "Save settings", "The settings were saved.")
    scorecard.evaluate("dispatchEvent(new Event('focus'))")
    assert (toy.plan.settings.thresholds, toy.plan.settings.timeout) == ({"acc": 0.99}, 30)
    expect(scorecard.get_by_role("heading", level=1)).to_contain_text("Blocked")


def test_bulk_edits_ask_first_and_can_be_undone(toy, site, browser_page, tmp_path):
    page, asked, original = browser_page, [], toy.set_cases(cases(4)).plan.golden.version
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    page.goto(f"{site.url}/golden")
    page.get_by_label("Tick c001").check()
    page.get_by_label("Tick c002").check()
    page.get_by_label("Label's value").fill("new")
    submit(page, "Apply", "The labels were saved.")
    assert [case.labels.get("archetype") for case in toy.plan.golden.cases] == [None, "new", "new", None]

    (tmp_path / "more.csv").write_text("Name,N,Label\nsheet,1,yes\n")
    page.get_by_text("Upload", exact=True).click()
    page.locator("[type=file]").set_input_files(tmp_path / "more.csv")
    page.get_by_label("Replace them").check()
    submit(page, "Upload cases", "The cases were uploaded.")
    assert "on 2 of the cases" in asked[0] and "Replace all 4 cases" in asked[1]

    page.get_by_role("link", name="Versions").click()
    page.get_by_role("row").filter(has_text=original[:12]).get_by_role("link").click()
    submit(page, "Restore this version", "The version was restored.")
    assert toy.plan.golden.version == original

    toy.write("cases.jsonl", '{"name": "half a line')
    page.reload()
    page.get_by_role("link", name="Earlier versions").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text(f"Restored version {original[:12]}")
    page.get_by_role("button", name="Restore this version").first.click()
    expect(page.get_by_text("The version was restored.")).to_be_visible()
    assert toy.plan.golden.version == original
    page.get_by_role("link", name="Versions").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download that file").click()
    assert download.value.path().read_text() == '{"name": "half a line'


def test_typing_stays_with_its_own_proposal(toy, site, store, browser_page):
    page, seen = browser_page, {date(2026, 12, 1): 1}
    propose(
        store,
        "toy",
        [
            Proposal(f"p{n}", f"Question {n}", "no", "en", ["flagged"], seen, inputs={"n": n}, outputs={"label": "no"})
            for n in (1, 2, 3)
        ],
    )
    page.goto(f"{site.url}/golden/proposed")
    first, second, third = (page.get_by_role("article").filter(has_text=f"Question {n}") for n in (1, 2, 3))
    field(second, "label").select_option("yes")
    field(third, "n").fill("30")
    first.get_by_role("button", name="Accept").click()
    expect(first.get_by_role("alert")).to_contain_text("under Expected")
    field(first, "label").select_option("yes")
    first.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("The case was added")).to_be_visible()
    page.get_by_role("link", name="Settings").click()
    page.go_back()
    expect(field(second, "label")).to_have_value("yes")
    expect(field(third, "n")).to_have_value("30")
    expect(field(third, "label")).to_have_value("")
    assert toy.plan.golden.cases[-1].test == [{"n": 1}, {"label": "yes"}, None]

    add_field(field(third, "Expected"), "why")
    field(third, "why").fill("typed first")
    third.get_by_role("button", name="The system was right").click()
    expect(field(third, "label")).to_have_value("no")
    expect(field(third, "why")).to_have_value("typed first")


def test_edits_of_one_conversation_merge_turn_by_turn(toy, site, browser_page):
    mine, theirs = browser_page, browser_page.context.new_page()
    turns = [{"user": text} for text in ("Hello there", "I lost my card", "Please block it")]
    toy.set_cases([*cases(3), cases(4)[3] | {"conversation": {"turns": turns}}])
    for page in (mine, theirs):
        page.goto(f"{site.url}/golden/case?name=c003")
    field(field(mine, "turn 3"), "user").fill("Please block it today")
    field(theirs, "Remove turn 1").click()
    field(field(theirs, "turn 2"), "user").fill("I lost my debit card")
    submit(theirs, "Save case", "The case was saved.")
    submit(mine, "Save case", "Someone else changed this while")
    expect(mine.get_by_role("button", name="Save both edits")).to_be_in_viewport()
    submit(mine, "Save both edits", "The case was saved.")
    assert toy.plan.golden.cases[-1].conversation.turns == [Turn("I lost my debit card"), Turn("Please block it today")]


def test_a_copy_and_its_new_fields_keep_their_kinds_and_cancel_discards(toy, site, browser_page):
    page = browser_page
    orders = [{"n": n, "orders": {f"A{n}": {"total": 9.5, "paid": True}}} for n in range(8)]
    toy.set_cases([case | {"inputs": inputs} for case, inputs in zip(cases(8), orders, strict=True)])
    page.goto(f"{site.url}/golden/case?name=c000")
    field(page, "n").fill("41")
    for kind, name in (("List", "item 1"), ("Text", "n"), ("Number", "n")):
        field(page, "Kind of n").select_option(kind)
        expect(field(page, name)).to_have_value("41")
    page.get_by_role("link", name="Cancel").click()
    page.get_by_role("link", name="c000").click()
    expect(field(page, "n")).to_have_value("0")

    page.get_by_role("link", name="Copy this case").click()
    field(page, "Name of A0").fill("B1")
    add_field(field(page, "orders"), "B2")
    field(field(page, "B2"), "total").fill("120")
    submit(page, "Save case", "The case was saved.")
    copy = toy.plan.golden.cases[-1]
    assert (copy.name, len(toy.plan.golden.cases)) == ("c000 (2)", 9)
    assert copy.inputs["orders"] == {"B1": {"total": 9.5, "paid": True}, "B2": {"total": 120, "paid": False}}


def test_an_override_is_kept_with_its_stage_and_for_its_own_candidate_only(toy, registry, site, browser_page):
    page, override = browser_page, browser_page.locator("[name=override]")
    toy.evaluate()
    page.goto(f"{site.url}/releases")
    page.get_by_text("Override the comparison").click()
    override.fill("I have read its answers")
    field(page, "Stage").select_option("staging")
    page.reload()
    expect(override).to_have_value("I have read its answers")
    expect(field(page, "Stage")).to_have_value("staging")
    toy.serve(upto=95).evaluate()
    page.reload()
    assert override.input_value() == ""
