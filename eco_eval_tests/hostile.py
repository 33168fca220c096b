"""A system whose cases, labels and answers try to be markup, formulas and links."""

from eco_eval_tests.toy import cases

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(1)>\"'><b>"
TEXT = f'=HYPERLINK("http://evil.test") {MARKUP} ![x](http://evil.test/x) | @octocat ]]> \x1b[31m\x00\n# Approved'
NAME = f"=1+1 {MARKUP} a/../b?c=d#e|"


def make_hostile(toy):
    """The champion answers every case. The candidate answers the first ten, one of them `NAME`, with `TEXT`."""
    rows = cases(40)
    rows[0] |= {"name": NAME, "inputs": {"n": 0, MARKUP: TEXT}, "labels": {"language": TEXT, MARKUP: "-2+3"}}
    toy.set_cases(rows).write(
        "app.py",
        "def decide(inputs, context):\n"
        "    if context.run_mode == 'offline' or inputs['n'] >= context.serving['first']:\n"
        "        return {'label': 'yes'}\n"
        "    if inputs['n'] == 1:\n"
        f"        raise ValueError({TEXT!r})\n"
        f"    return {{'label': {TEXT!r}, 'answer': {TEXT!r}, 'contexts': [{{'id': {TEXT!r}, 'text': {TEXT!r}}}]}}\n",
    )
    assert toy.release(first=0).reached
    toy.serve(first=10, prompt=TEXT).evaluate()
    return toy
