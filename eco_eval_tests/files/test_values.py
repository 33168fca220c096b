from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from eco_eval.files.values import as_boolean, as_list, as_number, as_object, as_timestamp

MOMENT = datetime(2026, 11, 23, 14, 5, tzinfo=UTC)
READ = {
    as_boolean: [("TRUE", True), (" yes", True), (1, True), ("No", False), ("0", False), (False, False)],
    as_number: [
        *[("0,5", 0.5), ("0,123", 0.123), ("12.345", 12.345), ("1,234.5", 1234.5), ("1.234,5", 1234.5)],
        *[("1,234,567", 1234567), ("1\u00a0234", 1234), ("−3", -3), ("7 %", 0.07), ("1E-3", 0.001), (2, 2)],
    ],
    as_list: [
        *[('["a | b", "c;d"]', ["a | b", "c;d"]), ("['a', 'b']", ["a", "b"]), ("['a'\n \"it's\"]", ["a", "it's"])],
        *[("a, b", ["a, b"]), ("[1] says so", ["[1] says so"]), ("[]", []), ("", [])],
    ],
    as_object: [("{'a': None}", {"a": None}), ('{"a": null}', {"a": None})],
    as_timestamp: [
        (text, MOMENT)
        for text in (
            *("2026-11-23T14:05:00Z", "2026-11-23 16:05+02:00", "2026/11/23 14:05", "2026-11-23 14:05:00 UTC"),
            *("23.11.2026 14:05", "11/23/2026 2:05 PM", "Mon, 23 Nov 2026 16:05:00 GMT+2", MOMENT),
            *(1795442700, "1795442700000", 1795442700e6),
        )
    ],
}
REFUSED = {
    as_boolean: ["", "maybe", 2, None],
    as_number: ["1,234", "NaN", "inf", "1e999", "1,2,3", "12 34", "1_0", True, None, float("nan"), "9" * 5000],
    as_list: ["['a', 'b'", "[a, b]", "[" * 5000, "[{1, 2}]", 3],
    as_object: ["[]", "{1: 2}", "open('x')"],
    as_timestamp: ["01/02/2024", "13/02/24", "Nov 23", "14:05", "23 Nov 2026 14:05 CST", "2026-13-01", 46349, "", None],
}


@pytest.mark.parametrize(("read", "typed", "value"), [(read, *pair) for read in READ for pair in READ[read]])
def test_reads_what_people_type(read, typed, value):
    assert read(typed) == value


@pytest.mark.parametrize(
    ("read", "typed"), [(read, typed) for read in REFUSED for typed in REFUSED[read]], ids=lambda it: str(it)[:20]
)
def test_never_guesses(read, typed):
    with pytest.raises(ValueError, match="Write"):
        read(typed)


def test_a_dot_is_ambiguous_beside_decimal_commas():
    with pytest.raises(ValueError, match="could be 1234"):
        as_number("1.234", decimal_comma=True)
    assert as_number("0.234", decimal_comma=True) == 0.234


def test_a_time_without_an_offset_is_in_the_given_zone():
    assert as_timestamp("2026-11-23 15:05", ZoneInfo("Europe/Berlin")) == MOMENT
