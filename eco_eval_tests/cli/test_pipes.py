import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "code"), [(["--help"], 0), (["schema"], 0), (["check", "{}"], 0), (["check", "nowhere"], 2)]
)
def test_a_reader_that_has_gone_does_not_change_the_exit_code(toy, arguments, code):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "eco_eval", *(word.format(toy.folder) for word in arguments)]
    with open(writing) as pipe:
        done = subprocess.run(command, stdout=pipe, stderr=pipe if code else subprocess.PIPE)
    assert done.returncode == code and not done.stderr
