"""A click on a cell of a confusion matrix, or of a table of fields, opens its cases."""

import re
from html import unescape

from eco_eval import api

APP = """
def decide(inputs, context):
    return inputs.get("output", {"label": "yes"})
"""
MARKUP = "<b>R&D</b>"


def case(number, expected, output):
    return {"name": f"c{number:03d}", "inputs": {"output": output}, "expected": expected}


def opened(client, page, title):
    """The cases behind the link with this text or title."""
    link = re.search(rf'<a href="([^"]+)"[^>]*{title}', page)[1]
    return set(re.findall(r">(c\d{3})<", client.get(unescape(link)).text))


def test_a_cell_of_a_matrix_of_150_classes_opens_its_cases(toy, client):
    labels = [MARKUP, *(f"Class {n}" for n in range(1, 150))]
    answers = {0: "class 7.", 150: "Class 7", 300: "", 5: "nonsense"}
    cases = [case(n, {"label": labels[n % 150]}, {"label": answers.get(n, labels[n % 150])}) for n in range(450)]
    toy.write("app.py", APP).set_cases(cases).evaluate()
    page = client.get("/ecosystems/toy").text
    assert MARKUP not in page and MARKUP not in api.report(toy.folder)
    assert "12 most often missed of 150 classes" in page and "never recognised" in page
    assert opened(client, page, 'title="Expected &lt;b&gt;R&amp;D&lt;/b&gt;, answered Class 7"') == {"c000", "c150"}
    assert opened(client, page, r'answered \(no label\)"') == {"c300"}
    assert opened(client, page, 'title="Expected Class 5, answered Class 5"') == {"c155", "c305"}


def test_a_cell_of_the_table_of_fields_opens_its_cases(toy, client):
    outputs = ({"order": {"ID": n, "VAT": 20 if n < 2 else None}} for n in range(10))
    toy.write("app.py", APP).set_cases([case(n, {"order": {"ID": n}}, each) for n, each in enumerate(outputs)])
    toy.configure("evaluation", metrics=[{"id": "acc", "scorer": "extraction", "field": "order"}]).evaluate()
    assert opened(client, client.get("/ecosystems/toy").text, 'class="bad toned">2<') == {"c000", "c001"}
