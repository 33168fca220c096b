import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eco_eval.errors import BadInput
from eco_eval.files.yaml_file import YamlFile, dump_yaml, with_value

LIMITS = "limits: {\n  # Agreed with risk.\n  a: 0.8,  # why\n  b: 0.5  # last\n}\nother:   True\n"
CASES = "- name: a  # first\n  expected: &same {x: 1}\n# between\n- name: b  # second\n  expected: *same\n"


@pytest.mark.parametrize(
    ("value", "old", "new"),
    [
        ({"a": 0.9, "b": 0.5}, "0.8", "0.9"),
        ({"a": 0.8, "b": 0.5, "c": "no"}, "}", ", c: 'no'}"),
        ({"b": 0.5}, "  a: 0.8,  # why\n", ""),
    ],
)
def test_comments_inside_brackets_are_kept(value, old, new):
    assert with_value(LIMITS, ["limits"], value) == LIMITS.replace(old, new)


def test_a_list_keeps_each_comment_with_its_item():
    a, b = YamlFile("", CASES).data
    assert with_value(CASES, [], [a, b, {"name": "c"}]) == CASES + "- name: c\n"
    assert with_value(CASES, [], [a | {"n": 1}]) == CASES.partition("# between")[0] + "  n: 1\n# between\n"
    with pytest.raises(BadInput, match="anchor"):
        with_value(CASES, [], [a | {"expected": {"x": 2}}, b])


values = st.recursive(
    st.sampled_from([None, 1, 1.0, True, "", "a", "no", "a: b, #c", "é\n"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "name"]), inner),
    max_leaves=6,
)


@settings(max_examples=100, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(values, values, st.booleans())
def test_any_value_can_replace_any_other(old, new, flow):
    edited = with_value(f"# top\n{dump_yaml({'key': old}, flow=flow)}# end\n", ["key"], new)
    assert YamlFile("", edited).data == {"key": new}
    assert edited.startswith("# top\n") and edited.endswith("# end\n")
