import time
from concurrent.futures import ThreadPoolExecutor

from eco_eval.judges.llm.examiner import VerdictCache
from eco_eval.judges.llm.judge import LlmJudge
from eco_eval.spec.models import JudgeConfig


def test_a_verdict_is_stored_before_its_slot_goes_to_the_next_call(llm, session, monkeypatch):
    session.concurrency, sent_when_stored, keep = 1, [], VerdictCache._keep

    def keep_slowly(cache, entry):
        time.sleep(0.05)
        sent_when_stored.append(len(llm.chats))
        keep(cache, entry)

    monkeypatch.setattr(VerdictCache, "_keep", keep_slowly)
    judge = LlmJudge(JudgeConfig(**llm.config()), session)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: judge.grade("Is right.", "Which?", f"Number {n}.", "Number 1."), range(4)))
    assert sent_when_stored == [1, 2, 3, 4]
