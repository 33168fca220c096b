import pytest

from eco_eval.providers import pacer
from eco_eval.providers.chat import Chat
from eco_eval.providers.session import Session
from eco_eval.spec.models import ModelConfig


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.setattr(pacer, "FIRST_BACKOFF", 0.005)
    with Session(tmp_path) as opened:
        yield opened


@pytest.fixture
def chat(llm, session):
    llm.reply = lambda _: "ok"
    return lambda **settings: Chat(ModelConfig(**llm.config(**settings)), session, "judge")
