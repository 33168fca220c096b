"""One file against another."""

import json

import numpy as np
import pytest

from eco_eval import api
from eco_eval.errors import BadInput
from eco_eval.reports.plots import drift_plots
from eco_eval_tests.toy import eco_eval
from eco_eval_tests.traffic import records, tripped, write

pytestmark = pytest.mark.slow

TEXTS = {
    "usual": ["Where is my parcel", "How do I return a helmet", "Can I get a refund", "When do you open on Sunday"],
    "new": ["Is the battery of the electric bike removable", "How long does the electric motor battery last"],
}


@pytest.fixture
def against(tmp_path):
    def compare(window, reference=None, **options):
        before = write(tmp_path / "reference.jsonl", reference or records(1, 600))
        return api.drift_between(before, write(tmp_path / "current.jsonl", window), **options)

    return compare


def result(report, label):
    return next(each for each in report.monitors if each.label == label)


def test_quiet_traffic_is_ok_and_leaves_no_state(against, home):
    report = against(records(2))
    assert (report.status, report.exit_code, report.gaps) == ("ok", 0, [])
    assert [each.monitor for each in report.monitors if each.p_value is None] == [
        "latency",
        "cost",
        "error_rate",
        "volume",
    ]
    assert not home.exists()


def test_a_new_topic_is_caught_and_explained(against):
    report = against(records(2, new=0.2))
    assert "query_centroid" in tripped(report) and report.exit_code == 1
    (gap,) = report.gaps
    assert gap.terms == ["battery"] and gap.reference_share < 0.02 and gap.current_share == pytest.approx(0.2, abs=0.01)
    assert gap.retrieval_score < 0.4 < gap.usual_retrieval_score
    assert all("battery" in example.query and example.retrieval_score < 0.6 for example in gap.examples)


def test_the_topic_that_retrieves_badly_ranks_before_a_larger_one_that_does_not(against):
    reference = [row for row in records(1, 900) if "refund" not in row["query"]]
    assert against(records(2, 600, new=0.15), reference).gaps[0].terms == ["battery"]


def test_a_retrieval_drop_in_one_language_names_it_alone(against):
    report = against(records(2, drop="es"))
    assert tripped(report) == ["retrieval_score_psi (es)"] and "has only 1 day" in report.notes[0]
    lowest = result(report, "retrieval_score_psi (es)").bins[0]
    assert lowest.low is None and lowest.current > 5 * lowest.reference and lowest.label in report.reasons[0]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"down": 0.3}, ["thumbs_down_rate"]),
        ({"down": 0.0}, []),
        ({"abstained": True}, ["refusal_rate"]),
        ({"confidence": 0.5}, ["confidence_psi (en)", "confidence_psi (es)"]),
    ],
)
def test_each_monitor_trips_for_its_own_field(against, change, expected):
    assert tripped(against(records(2, **change))) == expected


def timed(number, slow=0.0, factor=1, **fields):
    """A `slow` share of the requests takes `factor` times as long, and costs that much more."""
    amounts = np.random.default_rng(number).lognormal(0, 0.5, 400) * np.where(np.arange(400) < slow * 400, factor, 1)
    rows = zip(records(number, 400, **fields), amounts.tolist(), strict=True)
    return [row | {"latency": amount, "usage": {"cost": amount / 1000}} for row, amount in rows]


@pytest.mark.parametrize(
    ("slow", "factor", "trips"), [(1, 90, True), (1, 2, True), (0.1, 50, True), (1, 1.2, False), (1, 0.1, False)]
)
def test_latency_and_cost_trip_when_the_typical_request_or_the_tail_rises(against, slow, factor, trips):
    assert tripped(against(timed(2, slow, factor), timed(1))) == (["latency", "cost"] if trips else [])


def test_the_first_errors_ever_logged_trip_and_their_missing_answers_do_not(against):
    failed = records(3, 30, error={"type": "Timeout"}, without=["answer", "confidence"])
    assert tripped(against(records(2, error="none") + failed)) == ["error_rate"]
    assert against(records(2, status=200), fields={"error": "status"}).status == "ok"


@pytest.mark.parametrize("field", ["retrieval_score", "answer", "contexts"])
def test_a_field_that_most_records_lack_is_a_finding(against, field):
    full = {"contexts": ["A passage."]}
    report = against(records(2, 40, **full) + records(3, 160, **full | {field: None}), records(1, 600, **full))
    assert tripped(report) == ["missing_fields"] and f"{field} is missing from 80.0%" in report.reasons[0]


def test_figures_are_split_by_release(against):
    report = against(records(2, release=3, latency="500 ms") + records(3, 100, release="4", latency=2, error="down"))
    assert [(each.release, each.records, each.latency, each.error_rate) for each in report.releases] == [
        ("3", 200, 0.5, 0),
        ("4", 100, 2, 1),
    ]


def test_a_third_of_a_small_day_is_new_beside_five_usual_questions(against):
    vectors = np.random.default_rng(0).normal(size=(8, 64)) + 0.3

    def asking(number, questions):
        rows = zip(records(number, len(questions)), questions, strict=True)
        return [row | {"query": f"Question {n}", "embedding": vectors[n].tolist()} for row, n in rows]

    usual = np.random.default_rng(1).integers(5, size=(9, 45))
    reference = [row for number in range(7) for row in asking(number + 1, usual[number])]
    assert against(asking(8, usual[7]), reference).status == "ok"
    assert tripped(against(asking(9, [*usual[8, :30], *[5, 6, 7] * 5]), reference)) == ["query_centroid"]


def test_refusals_are_read_from_the_answer_where_there_is_no_flag(against):
    reference, window = records(1, without=["abstained"]), records(2, without=["abstained"], answer="I don't know.")
    assert tripped(against(window, reference)) == ["refusal_rate"]


def test_a_log_of_complaints_only_gives_a_rate_over_all_requests(against):
    def complaints(rows):
        return [row | {"feedback": None} if row["feedback"] == "up" else row for row in rows]

    report = against(complaints(records(2, down=0.3)), complaints(records(1, 600)))
    assert tripped(report) == ["thumbs_down_rate"] and result(report, "thumbs_down_rate").current_rows == 200


def test_a_shift_too_small_to_matter_is_significant_and_quiet(against):
    reference, window = (records(number, 8000, languages=["en"]) for number in (1, 2))
    report = against([row | {"retrieval_score": row["retrieval_score"] - 0.015} for row in window], reference)
    assert report.status == "ok" and result(report, "retrieval_score_psi (en)").p_value < 1e-6


def test_eight_rows_are_too_little_and_the_minimum_is_named(against):
    report = against(records(2, 8, new=1))
    assert (report.status, report.exit_code, tripped(report)) == ("insufficient_data", 3, [])
    assert "has 8 records" in report.reasons[0] and "minimum is 30" in report.reasons[0]
    assert against([]).exit_code == 3


@pytest.mark.parametrize("field", ["retrieval_score", "confidence", "feedback", "abstained", "language", "embedding"])
def test_a_field_that_vanishes_is_not_ok_and_not_drift(against, field):
    report = against(records(2, without=[field]))
    assert report.status == "insufficient_data" and f"{field} has vanished" in report.reasons[0]


def test_a_field_that_vanishes_in_one_language_is_noticed(against):
    report = against([row | {"confidence": None} if row["language"] == "es" else row for row in records(2)])
    assert report.exit_code == 3 and report.reasons[0].startswith("confidence_psi (es): confidence has vanished")


def test_a_field_that_was_never_there_is_not_applicable(against):
    report = against(records(2, without=["confidence"]), records(1, without=["confidence"]))
    assert report.status == "ok" and result(report, "confidence_psi").status == "not_applicable"


def test_thin_languages_are_pooled_and_a_new_one_is_held_against_all(against):
    usual = ["en"] * 6 + ["it", "nl"]
    report = against(records(2, 135, languages=[*usual, "fr", "fr"], drop="fr"), records(1, 600, languages=usual))
    assert [each.language for each in report.monitors if each.monitor == "confidence_psi"] == ["en", "fr", "other"]
    assert tripped(report) == ["retrieval_score_psi (fr)"]


@pytest.mark.parametrize("change", [{"embedding": [1, 2, 3]}, {"embedding_model": "another"}])
def test_vectors_of_different_models_are_never_compared(against, change):
    report = against(records(2, **change))
    assert report.exit_code == 3 and result(report, "query_centroid").statistic is None
    assert "different models" in report.reasons[0]


def test_two_unnamed_models_are_told_apart_by_what_they_make_of_the_same_queries(against):
    turned = np.linalg.qr(np.random.default_rng(0).normal(size=(64, 64)))[0]

    def embedded(number, space):
        return [row | {"embedding": (row["embedding"] @ space).tolist()} for row in records(number)]

    assert against(embedded(2, turned[:12]), embedded(1, turned[:12])).status == "ok"
    report = against(embedded(2, turned[12:24]), embedded(1, turned[:12]))
    assert report.exit_code == 3 and "different models" in report.reasons[0]


def test_a_fixed_cutoff_and_a_disabled_monitor_are_obeyed(against, shop):
    folder = shop(monitors={"confidence_psi": {"cutoff": 0.001}, "query_centroid": {"enabled": False}}, bins=4)
    report = against(records(3, without=["embedding"]), folder=folder)
    assert tripped(report) == ["confidence_psi (en)", "confidence_psi (es)"] and len(report.monitors[0].bins) == 4


@pytest.mark.slow
def test_text_alone_is_embedded_and_masked(against):
    def asked(number, texts):
        rows = records(number, 120, without=["embedding"])
        return [row | {"query": f"{texts[i % len(texts)]}? I am ann{i}@shop.example"} for i, row in enumerate(rows)]

    assert against(asked(2, TEXTS["usual"]), asked(1, TEXTS["usual"])).status == "ok"
    report = against(asked(2, TEXTS["usual"] + TEXTS["new"]), asked(1, TEXTS["usual"]))
    assert tripped(report) == ["query_centroid"] and "MiniLM" in report.embedder
    examples = {example.query for gap in report.gaps for example in gap.examples}
    assert examples == {f"{text}? I am [email]" for text in TEXTS["new"]}


def test_a_label_stays_text_in_a_plot(against):
    language = ["<script>&"]
    report = against(records(2, languages=language, drop=language[0]), records(1, languages=language))
    (plot,) = drift_plots(report)
    assert "<script>" not in plot and "&lt;script&gt;&amp;" in plot


def test_bad_input_names_the_cause(against, tmp_path):
    with pytest.raises(BadInput, match=r"current.jsonl:1: has no timestamp"):
        against(records(2, without=["timestamp"]))
    with pytest.raises(BadInput, match="no traffic file"):
        api.drift_between(tmp_path / "absent.jsonl", tmp_path / "current.jsonl")
    with pytest.raises(BadInput, match="Did you mean query"):
        against(records(2), fields={"qeury": "text"})
    with pytest.raises(BadInput, match="bins"):
        against(records(2), bins=0)


@pytest.mark.slow
def test_the_command_keeps_the_contract(tmp_path):
    before, after = write(tmp_path / "a.jsonl", records(1)), write(tmp_path / "b.jsonl", records(2, drop="es"))
    done = eco_eval("drift", "--reference", before, "--current", after, "--bins", "5", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], done.stderr) == (1, "drift", "")
    assert all({"monitor", "language", "statistic", "p_value", "tripped"} <= each.keys() for each in report["monitors"])
    assert [(each["language"], len(each["bins"])) for each in report["monitors"] if each["tripped"]] == [("es", 5)]
    assert eco_eval("drift", "--reference", before).returncode == 2


def test_a_language_that_was_rare_and_surged_is_held_against_all(against):
    reference = records(1, 600) + records(3, 3, languages=["fr"])
    assert tripped(against(records(2, languages=["en", "fr"], drop="fr"), reference)) == ["retrieval_score_psi (fr)"]


def test_a_rare_language_that_a_small_reference_missed_is_no_alarm(against):
    window = records(2, 800) + records(3, 24, languages=["fr"], drop="fr")
    assert against(window, records(1, 50)).status == "ok"


def test_a_field_that_only_the_window_has_is_noted(against):
    report = against(records(2), records(1, without=["feedback"]))
    assert report.status == "ok" and "the reference has no feedback" in report.notes[0]


@pytest.mark.parametrize("nothing", [float("nan"), "NULL", "-"])
def test_a_placeholder_for_an_id_makes_no_repeats(against, nothing):
    assert against(records(2, id=nothing)).window.rows == 200


def test_a_placeholder_for_a_timestamp_is_unreadable(against):
    strays = [records(3, 1, timestamp=f"{day}T00:00:00Z")[0] for day in ("0001-01-01", "1970-01-01", "9999-12-31")]
    window = against(records(2) + strays).window
    assert (window.rows, window.unreadable, window.first) == (200, 3, window.last)


def test_a_tied_score_saved_in_single_precision_has_not_moved(against):
    assert against(records(2, confidence=0.699999988079071), records(1, confidence=0.7)).status == "ok"


def test_a_number_that_no_float_holds_spoils_its_record_alone(against):
    huge = records(3, 1, without=["retrieval_score"], contexts=[{"text": "a", "score": 10**400}])
    assert against(records(2) + huge).window.unreadable == 1
