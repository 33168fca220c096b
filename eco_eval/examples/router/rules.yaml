# Regular expressions, matched against the turn in lower case and without apostrophes.

# What PERSON stands for below.
person: '(?:(?:an?|the|your|some|any|one of your) )?(?:(?:real|live|actual|human|senior|customer|service|support|store) ){0,3}(?:humans?(?: being)?|person|people|agents?|reps?|representatives?|operator|manager|managers|supervisors?|employees?|associate|staff|advis[eo]r|someone|somebody|anyone|support|customer (?:service|care))\b'

# A turn escalates when it asks for a person outright.
escalate:
  - '\b(?:talk|speak|chat|talking|speaking|deal)(?: directly| live)? (?:to|with|w/?) PERSON'
  - '\b(?:connect|transfer|switch|forward|pass|hand|route|escalate|put|patch)(?: me| this| it| the chat)?(?: off| over| through| in touch)? (?:to|with) PERSON'
  - '\b(?:get|give|bring|put|want|needs?|demand|request|prefer|rather have|(?:id|would) like|reach)(?: me)? (?:an?|the|your) (?:real |live |actual )?(?:human(?! hair)|agent|rep|representative|operator|manager|supervisor)\b'
  - '\b(?:get|give|want|need|demand|prefer|(?:id|would) like|reach|contact|with|from|there|have)(?: me)? (?:an? |some )?(?:real|live|actual|human) (?:\w+ ){0,2}(?:person|human|agent|rep|representative|employee|people|help|support)\b'
  - '^\W*(?:(?:just|please|pls|ok|no|hi|hello)\W+)*(?:an? )?(?:(?:real|live|actual|human|customer|service|support) ){0,3}(?:(?:human|person|agent|rep|representative|operator|manager|supervisor|customer service|live chat|escalate)\b\W*)+(?:(?:please|pls|plz|now|asap|thanks)\W*)*$'
  - '[,.!?] (?:an? )?(?:real |live )?(?:human|agent|representative|manager|supervisor)\W*(?:please|pls|now)\b'
  - '\b(?:escalate (?:this|my|it|me|the)|(?:this|it) escalated|transfer me)\b'
  - '\b(?:someone|somebody|human|person|agent|manager|supervisor)(?: \w+){0,3} (?:call|phone|ring) me\b'
  - '\b(?:someone|somebody|anyone|human|person|agent|manager|supervisor)(?: \w+){0,2} (?:i|we) (?:can|could) (?:actually )?(?:talk|speak|chat)\b'
  - '\b(?:get|need|want) (?:me )?(?:someone|somebody) (?:real|human|in charge|higher up|from (?:your|the) \w+|who works)\b'
  - '\b(?:hablar|falar|parlare|parler) (?:con|com|a|à|avec) (?:una? |uma? |une |el |o )?(?:vraie? )?(?:persona|pessoa|personne|humano|humain|agente?|atendente|operatore|conseiller|gerente|supervisor|alguien|quelquun)\b'
  - '\bmit (?:einem|einer) (?:echten )?(?:menschen|mitarbeiter\w*|person) (?:sprechen|reden)\b'
  - '转人工|人工客服'

# Taken out of the turn first: these name a person without asking for one.
unless:
  - '\b(?:no need to|dont (?:need|want)(?: to)?|do not (?:need|want)(?: to)?|rather not|without(?: having to)?|instead of|do i (?:need|have) to) (?:(?:talk|speak|chat)(?:ing)? (?:to|with) )?PERSON'
  - '\b(?:am i|are we) (?:talking|speaking|chatting) (?:to|with) PERSON'
  - '\b(?:was|were|been|after|when) (?:talking|speaking|chatting) (?:to|with) PERSON'

# A cue is evidence for its lane, and the classifier learns how much. The tie-break is told the meanings.
lanes:
  stylist:
    meaning: wants a recommendation, a gift idea or advice on what to wear
    cues:
      - '\b(?:gifts?|presents?|birthday|anniversary) (?:ideas?|for)\b|\bstocking\b'
      - '\b(?:outfits?|(?:to|i) wear|go(?:es)? (?:well )?with|pairs? (?:well )?with|match(?:es)?|style|wardrobe|flatter\w*)\b'
      - '\b(?:recommend\w*|suggest\w*|ideas|looking for|show me|help me (?:find|pick|choose)|something (?:for|to|that))\b'
      - '\b(?:under|budget|around|below) \W?\d+'
  care:
    meaning: asks about their own order, return or account, without a grievance
    cues:
      - '\b(?:my|our) (?:\w+ ){0,2}(?:orders?|package|parcel|delivery|return|refund|exchange|purchases?)\b'
      - '\b(?:my|our) (?:\w+ ){0,2}(?:account|points|rewards|balance|credit|address|password|email|profile|card)\b'
      - '\b(?:track\w*|status|eta|shipped|update|receipt|invoice|on (?:its|the) way)\b|#\d{3}'
      - '\bi (?:just )?(?:ordered|bought|placed|returned|purchased)\b'
  complaint:
    meaning: something specific went wrong with a product, a delivery or a charge
    cues:
      - '\b(?:damaged|broken?|ripped|torn|tore|holes?|stain(?:s|ed)?|defect\w*|faulty|shr[au]nk|faded|cracked|unravel\w*|pilling|fell (?:apart|off)|falling apart|crushed|smells?)\b'
      - '\b(?:(?:charged|billed) (?:me )?(?:twice|for|full|more|again)|double[ -]?(?:charge|bill)\w*|overcharg\w*|unauthori[sz]ed|duplicate)\b'
      - '\b(?:wrong (?:size|item|colou?r|order|address|product)|never (?:arrived|came|got|received|showed)|missing|late|stolen|(?:says|marked) delivered)\b'
      - '\b(?:unacceptable|ridiculous|furious|angry|disappoint\w*|frustrat\w*|terrible|awful|worst|rude|scam|upset|fed up|money back)\b'
  answers:
    meaning: a general question about the shop or its products, small talk, or too vague to act on
    cues:
      - '\b(?:policy|policies|warranty|shipping (?:cost|rates?|options)|size (?:chart|guide)|hours|discounts?|program(?:me)?)\b'
      - '\b(?:do|does|can) (?:you|your|the)(?: guys)? (?:\w+ )?(?:ship|offer|accept|take|sell|carry|run|come|price match)\b'
      - '\b(?:made (?:of|from|in)|material|wash\w*|true to size|waterproof)\b'
      - '^\W*(?:\w+\W*){0,3}$'
