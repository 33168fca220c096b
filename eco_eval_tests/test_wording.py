from eco_eval.wording import told_apart


def test_long_texts_that_begin_alike_get_labels_that_differ():
    texts = [
        f"{role} for a bicycle shop, and answer {how}" for role in ("Write", "Speak") for how in ("briefly", "well")
    ]
    labels = told_apart([*texts, "small", "smaller", ""], 20)
    assert list(labels.values()) == ["…briefly", "…well", "…briefly (2)", "…well (2)", "small", "smaller", ""]
