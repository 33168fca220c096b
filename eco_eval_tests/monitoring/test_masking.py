import time
import timeit
from functools import partial

import pytest

from eco_eval.monitoring.masking import Masker, without_keys
from eco_eval_tests.traffic import records, write


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to ann.o'neil+shop@mail.example.co.uk.", "Write to [email]."),
        ("josé@correo.example 请发到ann@shop.example谢谢", "[email] 请发到[email]谢谢"),
        ("/orders?user=bob.roe%40example.com&page=2", "/orders?user=[email]&page=2"),
        ("no account for bob.roe@exa", "no account for [email]"),
        ("Call +1 (415) 555-0132, 415.555.0132 or 555-0132", "Call [phone], [phone] or [phone]"),
        ("+49 30 / 1234 5678 9012, 06.12.34.56.78 or 电话13800138000", "[phone], [phone] or 电话[phone]"),
        ("4111 1111 1111 1111, 4111-1111-1111-1111 or 378282246310005", "[card], [card] or [card]"),
        ("電話は０９０－１２３４－５６７８, 415—555—0132", "電話は[phone], [phone]"),
        ("On 2025-11-01 415 555 0132 rang", "On 2025-11-01 [phone] rang"),
        ("Pay DE89 3704 0044 0532 0130 00 or ring 612 345 678", "Pay [account] or ring [phone]"),
        ("Ask Maria Gonzalez's colleague, Dr. Wei Okonkwo", "Ask [name]'s colleague, Dr. [name]"),
        ("my name is priya patel and i need a refund", "my name is [name] and i need a refund"),
        ("Send it to 42 Elm Street, Springfield, IL 62704 today", "Send it to [address] today"),
        ("Ich wohne in der Hauptstraße 12, 10115 Berlin.", "Ich wohne in der [address]."),
        ("Use sk-proj-4fT9aa1LmQ07xYzBc3 as my password is hunter22", "Use [redacted] as my password is [redacted]"),
        (
            "I was born on 3 March 2020, and my wife's DOB is 4/7/88",
            "I was born on [birth date], and my wife's DOB is [birth date]",
        ),
        ("Sure: March 14th, 1985 or 1985-03-14", "Sure: [birth date] or [birth date]"),
        (
            "my password is sunshine, and the PIN for my card is 4821",
            "my password is [redacted], and the PIN for my card is [redacted]",
        ),
        (
            'I tried summer2024 as the password. Passphrase: "a b c d"',
            "I tried [redacted] as the password. Passphrase: [redacted]",
        ),
        ("Tr0ub4dor&3", "[redacted]"),
        ("My password is not working, and the new password is expired since 3 March 2026", None),
        ("Order 123456 of 01.11.2025 cost $1234567 or 12345.67 in 2024-2025", None),
        ("sizes 26 27.5 28 29, or 38 40 42 44, from 2023 2024", None),
        ("Will Apple Pay work? It was 3 days on the way to New York.", None),
    ],
)
def test_masking(text, masked):
    assert Masker().text(text) == (masked or text)


def test_numbers_and_values_under_telling_keys_are_masked_too():
    inputs = {"phone": 4155550132, "cards": [4111111111111111], "income": 1_200_000, "surname": "Roe", "api_key": "abc"}
    assert Masker().within({"dob": "4.7.88", "card_pin": 4821}) == {"dob": "[birth date]", "card_pin": "[redacted]"}
    masked = {
        "phone": "[phone]",
        "cards": ["[card]"],
        "income": 1_200_000,
        "surname": "[name]",
        "api_key": "[redacted]",
    }
    assert Masker().within(inputs) == masked


def test_secrets_go_even_when_masking_is_off(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "r4nd0m-v4lue-0815")
    assert Masker(personal=False).text("ann@shop.example: r4nd0m-v4lue-0815") == "ann@shop.example: [redacted]"


@pytest.mark.parametrize("padding", [40, 52])
def test_nothing_that_was_cut_short_reaches_the_store(shop, check, store, monkeypatch, padding):
    monkeypatch.setenv("SHOP_API_KEY", "zq4nd0m-v4lue-0815-and-on")
    rows = records(4, 60, new=0.5)
    for row, told in zip(rows, ["zqbob.roe@example.com", "zq4nd0m-v4lue-0815-and-on"] * 30, strict=True):
        row["query"] = f"{'x' * (942 + padding)} {told}"
    folder = shop(reference={"days": 4})
    write(folder / "traffic/bad.jsonl", [row | {"confidence": row["query"][942:]} for row in rows[:2]])
    assert len(check(folder, 4, rows).window.faults) == 2 and check(folder, 5, records(5)).reference.rows == 660
    assert not [key for key in store.keys("") if key.endswith(".json") and b"zq" in store.read(key)]
    assert "zq" not in Masker().start_of(rows[0]["query"], 1000) + Masker().start_of(rows[1]["query"], 1000)


@pytest.mark.parametrize("unit", ["a", "1", "a.", "1 ", "(", "Ann ", "a@", "%40", "1 b ", "pin ", "password is "])
def test_masking_takes_linear_time(unit):
    masker, seconds = Masker(), []
    for length in (10, 100, 1000):
        # This counts neither other threads nor the garbage collector, which timeit turns off.
        seconds.append(timeit.timeit(partial(masker.error, unit * length), timer=time.thread_time, number=1))
    assert seconds[2] < 30 * seconds[1] + 0.05


def test_a_key_in_a_pair_of_headers_is_struck_out_and_the_next_field_of_an_object_is_not():
    key = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
    for pair in (f"('api-key', '{key}')", f"(b'x-api-key', b'{key}')", f'(\\"api_key\\", \\"{key}\\")'):
        assert without_keys(pair) == pair.replace(key, "[redacted]")
    for text in ('{"asked": "access_token", "temperature": 0}', "('sort_key', 'customer_id')"):
        assert without_keys(text) == text
