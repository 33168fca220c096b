import fcntl

import pytest

from eco_eval import api
from eco_eval.errors import BadInput


def test_json_goes_in_and_comes_out_with_no_shell_between(call):
    inputs = {"question": "$(touch x); `y` é" + "z" * 200_000}
    (output,) = call({"command": "cat -"}, [inputs], {"k": 1})
    assert output.output == {"inputs": inputs, "context": {"serving": {"k": 1}, "replicate": 0, "run_mode": "headless"}}


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("echo 'no such model' >&2; exit 2", "exit code 2: no such model"),
        ("echo loading; echo '{}'", "Print one JSON object"),
        ("true", "Print one JSON object"),
        ("head -c 17000000 /dev/zero; sleep 30", "more than the limit"),
    ],
)
def test_a_failure_is_that_calls_error(call, script, error):
    assert error in call({"command": ["sh", "app.sh"]}, files={"app.sh": script})[0].error


def test_children_die_at_the_timeout(call, tmp_path):
    held = tmp_path / "held"
    script = f"flock {held} sleep 600 & wait"
    assert "timed out after 0.5 s" in call({"command": ["sh", "-c", script]}, timeout=0.5)[0].error
    with held.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # waits for as long as the child lives


def test_a_child_left_behind_does_not_hold_up_the_answer(call):
    assert call({"command": ["sh", "-c", "sleep 3 & echo '{\"a\": 1}'"]}, timeout=2)[0].output == {"a": 1}


def test_editing_the_script_makes_a_new_candidate(system):
    one, two = (api.check(system({"command": "sh app.sh"}, files={"app.sh": text})).candidate for text in "12")
    assert one != two


@pytest.mark.parametrize(
    ("command", "fault"),
    [("no-such-program", "check PATH"), ("./app.sh", "Make it executable"), ("cat | cat", "no shell runs this")],
)
def test_check_names_the_fault(system, command, fault):
    with pytest.raises(BadInput, match=fault):
        api.check(system({"command": command}, files={"app.sh": ""}))
