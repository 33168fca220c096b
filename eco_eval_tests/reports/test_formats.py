import csv
import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.reports.marking import mark_claims, word_diff
from eco_eval_tests.hostile import NAME, TEXT, make_hostile
from eco_eval_tests.toy import eco_eval


def parse_html(text):
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, attributes: tags.append((tag, dict(attributes))),
        words.append,
    )
    parser.feed(text)
    return tags, "".join(words)


def test_model_output_stays_text_in_every_format(toy, registry):
    folder = make_hostile(toy).folder

    tags, words = parse_html(api.report(folder, format="html"))
    assert not [tag for tag, attributes in tags if tag in ("script", "img", "link") or {"src", "href"} & {*attributes}]
    assert TEXT in words and NAME in words
    assert "Blocked: acc regressed against the champion" in words

    markdown = re.sub(r"</?(details|summary)>", "", api.report(folder, format="markdown"))
    assert "evil.test" in markdown and "newly broken" in markdown
    assert not re.search(r"<(script|img|b)|(?<!\\)\[|http://|@octocat|\n# Approved|[\0\x1b]", markdown)
    assert (
        len({len(re.findall(r"(?<!\\)\|", line)) for line in markdown.split("Missed cases")[1].split("\n")[2:14]}) == 1
    )

    root = ElementTree.fromstring(api.report(folder, format="junit"))
    failed = [case.get("name") for case in root.iter("testcase") if case.find("failure") is not None]
    assert failed[:3] == ["may ship", "acc", NAME] and root.get("failures") == "12" and root.get("tests") == "42"

    rows = list(csv.DictReader(io.StringIO(api.report(folder, format="csv").removeprefix("\ufeff"))))
    assert len(rows) == 120 and sum(row["missed"] == "1" for row in rows) == 30
    assert (rows[0]["case"], rows[0]["change"], rows[0]["labels.language"]) == (f"'{NAME}", "broken", f"'{TEXT}")
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]


@pytest.mark.parametrize(
    ("mode", "threshold", "crashes", "counts"),
    [
        ("block", 0.8, 0, (0, 0, 10)),
        ("block", 0.95, 0, (12, 0, 0)),
        ("warn", 0.95, 0, (0, 0, 12)),
        ("block", 0.8, 20, (0, 32, 0)),
    ],
)
def test_junit_fails_exactly_when_the_gate_refuses(toy, mode, threshold, crashes, counts):
    toy.configure("evaluation", gate=mode, thresholds={"acc": threshold}).serve(upto=90, crashes=crashes).evaluate()
    root = ElementTree.fromstring(api.report(toy.folder, format="junit"))
    assert tuple(sum(int(suite.get(name)) for suite in root) for name in ("failures", "errors", "skipped")) == counts


def test_a_report_never_passes_off_another_candidate_or_a_preview(toy):
    toy.evaluate()
    assert "May ship" in api.report(toy.folder, format="markdown")
    toy.serve(upto=91)
    for format in ("html", "markdown", "junit"):
        text = api.report(toy.folder, format=format)
        assert "there is no evaluation" in text and "May ship" not in text and "0.900" not in text
    assert len(api.report(toy.folder, format="csv").splitlines()) == 1
    toy.evaluate(max_cases=5)
    assert "The gate does not go by these figures" in api.report(toy.folder)
    assert "they are from a preview" in api.report(toy.folder, format="markdown")


def test_the_format_follows_the_suffix(toy, tmp_path):
    toy.evaluate()
    for name, start in {"a.html": "<!doctype", "a.MD": "###", "new/a.xml": "<?xml", "a.csv": '\ufeff"case"'}.items():
        api.report(toy.folder, out=tmp_path / name)
        assert (tmp_path / name).read_text().startswith(start)
    for options, message in [
        ({"out": "a.pdf"}, "Cannot tell the format"),
        ({"format": "markdwn"}, "Did you mean markdown"),
        ({"format": "csv", "out": toy.folder / "cases.jsonl"}, "own files"),
    ]:
        with pytest.raises(BadInput, match=message):
            api.report(toy.folder, **options)
    printed = eco_eval("report", toy.folder, "--format", "markdown")
    assert (printed.returncode, printed.stdout) == (0, api.report(toy.folder, format="markdown"))


def test_unsupported_claims_are_marked_even_when_reworded():
    answer = "Returns are free. You get a 25% voucher (a+b) too. We are open daily."
    assert mark_claims(answer, ["The customer gets a 25% voucher too", "open daily", "Pigs can fly", ""]) == [
        ("", "Returns are free. "),
        ("unsupported", "You get a 25% voucher (a+b) too."),
        ("", " We are "),
        ("unsupported", "open daily"),
        ("", "."),
    ]


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ("It costs 1.25 euros.", "It costs 1.50 euros.", ["1.25", "1.50"]),
        ("配送需要两天。", "配送需要三天。", ["两", "三"]),
        ("", "a", ["a"]),
    ],
)
def test_a_diff_holds_both_texts(before, after, changed):
    pieces = word_diff(before, after)
    assert [text for kind, text in pieces if kind] == changed
    assert "".join(text for kind, text in pieces if kind != "added") == before
    assert "".join(text for kind, text in pieces if kind != "removed") == after
