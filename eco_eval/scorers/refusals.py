"""Recognises an answer that is a refusal and nothing more."""

import re
from functools import cache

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
