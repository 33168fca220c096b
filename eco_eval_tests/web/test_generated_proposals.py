from eco_eval.golden.case import Case
from eco_eval.monitoring.proposals import propose
from eco_eval.monitoring.records import Proposal


def test_a_generated_case_is_shown_with_its_quote_as_text(client, store):
    expected = {"answer": "75 euros", "contexts": ["A <b>service</b> costs 75 euros."]}
    case = Case("generated-1", {"question": "How much?"}, expected, {"documents": ["workshop.md"]})
    propose(store, "toy", [Proposal("1", "How much?", None, None, ["model-written"], {}, generated=case)])
    page = client.get("/ecosystems/toy/golden/proposed").text
    assert "Quoted from workshop.md" in page and "“A &lt;b&gt;service&lt;/b&gt; costs 75 euros.”" in page
    assert "The system answered" not in page and "data-expects" not in page
