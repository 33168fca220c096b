"""What masking misses and what it masks wrongly, on a model-labelled set and on public queries."""

import re
from collections import Counter
from pathlib import Path

from public_data import read

from eco_eval.monitoring.masking import Masker

MARKED = re.compile(r"\{(\w+)\|(.*?)\}")


def labelled(masker):
    """An item is missed if any word of it is left."""
    totals, wrong = Counter(), Counter()
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()[1:]:
        masked, items = masker.text(text := MARKED.sub(r"\2", line)), MARKED.findall(line)
        left = Counter(re.findall(r"\w+", masked)) - Counter(re.findall(r"\w+", MARKED.sub("", line)))
        outcomes = [(f"{kind} missed", any(left[word] for word in re.findall(r"\w+", item))) for kind, item in items]
        for kind, is_wrong in outcomes or [("harmless line masked", masked != text)]:
            totals[kind] += 1
            wrong[kind] += is_wrong
            if is_wrong:
                print(f"  {kind}: {masked}")
    return [f"{kind}: {wrong[kind]} of {total}" for kind, total in totals.items()]


def public(masker):
    """Some of these do name people, so this is the most that can be wrong."""
    for name, field in (("routing_clinc150", "text"), ("routing_shop", "query")):
        queries = [each[field] for each in read(name)]
        yield f"{name}: {sum(masker.text(query) != query for query in queries) / len(queries):.1%} of queries changed"


if __name__ == "__main__":
    print(*labelled(Masker()), *public(Masker()), sep="\n")
