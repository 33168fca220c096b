from eco_eval_tests.toy import cases


def test_the_example_is_a_scorers_miss_wherever_it_lies(toy):
    toy.set_cases(cases(300)).serve(upto=300, crashes=2, flaky={"270": [2]})
    [example] = toy.evaluate().scorecard.example_misses
    assert example.startswith("case c270 misses acc: ") and '"no"' in example


def test_a_perfect_run_has_no_example(toy):
    assert toy.serve(upto=100).evaluate().scorecard.example_misses == []
