"""Reads the conventional fields of a case and an output, wherever a metric says they are."""

import re
from functools import cache
from typing import Any

import msgspec
from pydantic import Field, field_validator

from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.plain_text import bare, without_thousands
from eco_eval.golden.case import Case
from eco_eval.spec.validation import Options
from eco_eval.transcript import readable_transcript

ID_KEYS = ("id", "source", "doc_id")
TEXT_KEYS = ("text", "content", "page_content")
FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def as_flag(value: Any) -> bool | None:
    """True or false, also as a spreadsheet writes them. None for anything else."""
    return value if isinstance(value, bool) else FLAGS.get(bare(as_text(value)))


def as_list(value: Any) -> list[Any]:
    """One value is a list of one."""
    return value if isinstance(value, list) else [value]


def as_label(value: Any) -> str:
    """One spelling for values that are the same, to use as a key."""
    if isinstance(value, str):
        return bare(value)
    whole = isinstance(value, float) and value.is_integer()
    return bare(msgspec.json.encode(int(value) if whole else value, order="sorted").decode())


def same_value(a: Any, b: Any) -> bool:
    """Equal but for case, typography and a closing full stop. True is not 1; "3" is 3 and 3.0, but "007" is not "7"."""
    if isinstance(a, str) and isinstance(b, str):
        return a == b or bare(a) == bare(b)
    if isinstance(a, str) or isinstance(b, str):
        return _spells(a, b) if isinstance(a, str) else _spells(b, a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_value, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_value(value, b[key]) for key, value in a.items())
    return a is not MISSING and isinstance(a, bool) == isinstance(b, bool) and a == b


def _spells(text: str, value: Any) -> bool:
    if isinstance(value, bool):
        return bare(text) == as_text(value)
    try:
        # JSON's grammar, so that "007" is a code and not the number 7.
        return (
            isinstance(value, int | float)
            and msgspec.json.decode(without_thousands(bare(text)), type=int | float) == value
        )
    except (msgspec.DecodeError, UnicodeError):
        return False


class Passage(msgspec.Struct, gc=False):
    """One retrieved context."""

    id: str | None
    text: str
    score: float | None = None


def passages(value: Any) -> list[Passage]:
    """A list of strings or of `{id, text, score}`, one of them alone, or a mapping of id to text."""
    if isinstance(value, dict) and not any(key in value for key in ("id", "text", "page_content")):
        return [Passage(str(name), as_text(text)) for name, text in value.items()]
    items = value if isinstance(value, list) else [value] if value and isinstance(value, str | dict) else []
    return [_passage(item) if isinstance(item, dict) else Passage(None, as_text(item)) for item in items]


def first_of(item: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    """The text under the first of `keys` that has a value."""
    for key in keys:
        if (value := item.get(key)) is not None:
            return as_text(value)
    return None


def ids_of(item: Any) -> list[str]:
    """Every name that a context goes by. LangChain's documents have their source under `metadata`."""
    places = (item, item.get("metadata")) if isinstance(item, dict) else ()
    return [as_text(own[key]) for own in places if isinstance(own, dict) for key in ID_KEYS if own.get(key) is not None]


def _passage(item: dict[str, Any]) -> Passage:
    text, score = first_of(item, TEXT_KEYS), item.get("score")
    if text is None:
        text = as_text({key: value for key, value in item.items() if key not in (*ID_KEYS, "score")} or None)
    return Passage(next(iter(ids_of(item)), None), text, score if type(score) in (int, float) else None)


class Fields(Options):
    """Says where the question, the answer, the contexts and so on are, as dotted paths."""

    question_path: str = Field("question", alias="question")
    """In the case's inputs."""
    reference_path: str = Field("answer", alias="reference")
    """The reference answer, in the case's expected."""
    should_abstain_path: str = Field("should_abstain", alias="should_abstain")
    """In the case's expected."""
    answer_path: str = Field("answer", alias="answer")
    """In the output, as are all that follow."""
    contexts_path: str = Field("contexts", alias="contexts")
    abstained_path: str = Field("abstained", alias="abstained")
    citations_path: str = Field("citations", alias="citations")
    evidence_path: str = Field("evidence", alias="evidence")

    @field_validator("question_path")
    @classmethod
    def _within_inputs(cls, path: str) -> str:
        return path.removeprefix("inputs.")

    @field_validator("reference_path", "should_abstain_path")
    @classmethod
    def _within_expected(cls, path: str) -> str:
        return path.removeprefix("expected.")

    def question(self, case: Case) -> str:
        """The case's question, or an empty text."""
        return as_text(lookup(case.inputs, self.question_path))

    def reference(self, case: Case) -> str | None:
        """The case's reference answer, if it has one."""
        return as_text(lookup(case.expected, self.reference_path)).strip() or None

    def references(self, case: Case) -> list[str]:
        """The acceptable answers, of which a case may give one or a list."""
        texts = (as_text(each).strip() for each in as_list(lookup(case.expected, self.reference_path)))
        return [text for text in texts if text]

    def should_abstain(self, case: Case) -> bool:
        return as_flag(lookup(case.expected, self.should_abstain_path)) is True

    def answer(self, output: dict[str, Any]) -> str:
        """The output's answer, or an empty text."""
        return as_text(lookup(output, self.answer_path))

    def contexts(self, output: dict[str, Any]) -> list[Passage]:
        """The retrieved contexts, best first. If the output has none, its tools' results are used."""
        if (found := passages(lookup(output, self.contexts_path))) or not output.keys() & {"messages", "trajectory"}:
            return found
        transcript = readable_transcript(output)
        return passages(transcript.tool_results) if transcript else []

    def abstained(self, output: dict[str, Any]) -> bool:
        """Whether the system declined, going by its flag, or else by an answer that is empty or only a refusal."""
        if (flag := as_flag(lookup(output, self.abstained_path))) is not None:
            return flag
        answer = lookup(output, self.answer_path)
        return answer is None or (isinstance(answer, str) and (not answer.strip() or is_refusal(answer)))


LONGEST_REFUSAL = 200
_PUNCTUATION = str.maketrans(dict.fromkeys('.,;:!¡…"“”*-–—。，、！।،', " ") | dict.fromkeys("'’"))

_SOURCE = (
    r"(the |this |these |that )?(provided |given |available |retrieved )?"
    r"(context|document|passage|information|text|source)s?( provided| given)?"
)
_TOPIC = r"( (to|about|on|for|with))?( (answer|help with))?( (that|this|it|(the|this|that|your) question))?"
REFUSALS = (
    r"i (do not|dont) know( the answer)?" + _TOPIC,
    r"(i am|im) not (sure|certain)|(i have )?no (idea|answer)|unanswerable",
    r"(i (cannot|can not|cant|could not|couldnt|am unable to|am not able to)|im (unable|not able) to|unable to|cannot) "
    r"(answer|say|tell|help|assist|find( (an|the|any) (answer|information))?)( you)?" + _TOPIC,
    r"(i (do not|dont) have|there is not|not) (enough|sufficient|that|this|any|the) (information|context)" + _TOPIC,
    _SOURCE
    + r" (does not|doesnt|do not|dont) (say|(contain|provide|mention) (the|an|that|this|enough)( answer| information)?)"
    + _TOPIC,
    r"no (lo )?s[eé]( la respuesta)?|no puedo (responder|ayudar(te|le)?)( (a |con )?(eso|esa pregunta|esta pregunta))?",
    r"no tengo (suficiente |esa )?informaci[oó]n( suficiente)?",
    r"(ich weiss( es| das)?|das weiss ich|weiss ich)( leider)? nicht|keine ahnung",
    r"(ich kann (das|diese frage)|(das|diese frage) kann ich)( leider)? nicht beantworten",
    r"je ne (le )?sais pas|je ne peux pas (y )?répondre( à cette question)?",
    r"non (lo )?so|non posso rispondere|(eu )?não sei|não posso responder|ik weet het niet|dat weet ik niet",
    r"nie wiem|bilmiyorum|jag vet inte|(я )?не знаю|لا أعرف|لا أعلم|मुझे (नहीं पता|पता नहीं)( है)?",
    r"我?不知道|我?(无法|無法)回答(这个问题|這個問題)?|(わ|分)かりません|(잘 )?모르겠습니다|모릅니다",
)
APOLOGIES = (
    r"((i am|im) )?(sorry|afraid)( but)?|unfortunately|i apologi[sz]e( but)?|lo siento( pero)?|(es )?tut mir leid"
    r"|(je suis )?désolée?|mi dispiace|desculpe|извините|抱歉|对不起|すみません|죄송합니다"
)
GROUNDS = r"(based on|from|in|given|according to) " + _SOURCE


def is_refusal(answer: str) -> bool:
    """True of "Sorry, I don't know.", and not of "I don't know why, but it takes 3 days."."""
    if len(answer) > LONGEST_REFUSAL:
        return False
    words = answer.casefold().translate(_PUNCTUATION).split()
    return _pattern().fullmatch(" ".join(words)) is not None


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile(f"(({APOLOGIES}|{GROUNDS}) ?){{0,2}}({'|'.join(REFUSALS)})( ({APOLOGIES}|{GROUNDS}))?")
