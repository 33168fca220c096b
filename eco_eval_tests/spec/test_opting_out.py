import pytest

from eco_eval.errors import BadInput
from eco_eval.spec.ecosystem import load_ecosystem

BLOCK = "  golden_set: cases.jsonl\n  metrics: [{scorer: contains}]\n"
INDENTED = "  evaluation:\n" + BLOCK.replace("  ", "    ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("evaluation:\n", ":2: evaluation: is empty"),
        ("evaluation: {}\n", "golden_set: is required"),
        ("evaluation: false\n", "should be a mapping"),
        (f"evalution:\n{BLOCK}", "Did you mean evaluation"),
        (f"serving:\n  model: a\n{INDENTED}", ":4: serving.evaluation: is inside `serving`"),
        (f"target:\n  python: app:f\n{INDENTED}", "is inside `target`"),
        (f"serving:\n  model: a\n{BLOCK}", "serving.golden_set: is inside"),
        ("serving:\n  Evalution:\n", "is inside `serving`"),
        (f"serving:\n prompt: |\n  Be brief.\n{INDENTED}", "have become part of this text"),
    ],
)
def test_a_slip_is_not_taken_for_opting_out(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        load_ecosystem(tmp_path, f"name: shop\n{text}")


def test_a_file_with_no_trace_of_an_evaluation_opts_out(tmp_path):
    text = "name: shop\nserving: {prompt: Write an evaluation., thresholds: {refund: 5}, evaluation: strict}\n"
    assert load_ecosystem(tmp_path, text).config.evaluation is None
