"""Builds a transcript from messages in any of the known shapes, and marks whatever it does not understand."""

from collections import deque
from typing import Any

from eco_eval.files.lookup import as_text
from eco_eval.files.values import shown
from eco_eval.transcript import shapes
from eco_eval.transcript.messages import Message, Speaker, ToolCall, Transcript
from eco_eval.transcript.parts import Part, UnreadableMessages
from eco_eval.transcript.shapes import Aside, Call, Result, Shape, Step, Text, Wrapper

OUTPUT_TOOL = "final_result"
"""Pydantic AI has a model give a structured answer by calling a tool whose name begins so."""


def read_messages(messages: Any) -> Transcript:
    """The transcript of a list of messages, whose shapes may be mixed. Raises unless all of it is understood."""
    if unread := (transcript := skim_messages(messages)).unread:
        raise UnreadableMessages(unread)
    return transcript


def skim_messages(messages: Any) -> Transcript:
    """As much as is understood, with the rest marked as `unread`."""
    if not isinstance(messages, list):
        raise UnreadableMessages(f"{shown(messages)} is not a list of messages")
    return _Reader().read(messages)


def read_words(messages: Any) -> Transcript:
    """For messages that will be written out again. A key that is not known is only marked, but no part may be lost."""
    transcript = skim_messages(messages)
    if lost := next((message.unread for message in transcript.messages if message.has_gap), None):
        raise UnreadableMessages(lost)
    return transcript


def read_call(written: Any) -> ToolCall:
    """One item of a trajectory: a name, or an object with a name and perhaps arguments, a result and notes."""
    if isinstance(written, str):
        return ToolCall(written.strip())
    if not isinstance(written, dict):
        raise UnreadableMessages(f"{shown(written)} is not a tool call")
    if len(written) == 2 and type(name := written.get("name")) is str and "arguments" in written:
        return ToolCall.parse(name.strip(), written["arguments"])
    shape = shapes.shape_of((part := Part(written)).kind)
    call = part.take_call(shape if isinstance(shape, Call) else shapes.CALL)
    if (other := part.take_label(shapes.NAME_KEYS)) not in ("", call.name):
        raise UnreadableMessages(f"{shown(written)} names both {call.name} and {other}. Name only the tool")
    if other := next((name for name, _ in part.calls_left() if name != call.name), ""):
        raise UnreadableMessages(f"the call of {call.name} holds a call of {other}. List that one too, on its own")
    return call


class _Reader:
    """Builds the messages one by one, and gives each result to the call that it answers."""

    def __init__(self) -> None:
        self._messages: list[Message] = []
        # By id, or by name where a call has no id. Real logs use an id again, so each key has a queue.
        self._waiting: dict[str, deque[ToolCall]] = {}
        self._step: dict[str, deque[ToolCall]] = {}
        self._noted_calls: list[tuple[int, str, str]] = []
        self._number = 0
        self._unread, self._has_gap = "", False
        # The state of the message that is being read.
        self._message = Message("assistant")
        self._repeatable: list[ToolCall] = []
        self._follows_text = False

    def read(self, items: list[Any]) -> Transcript:
        for self._number, item in enumerate(items, 1):
            if type(item) is dict and self._add_plain(item):
                continue
            try:
                self._add(_unwrapped(item))
            except (UnreadableMessages, RecursionError) as error:
                self._doubt(str(error), has_gap=True)
            self._mark()
        transcript = Transcript(self._messages)
        if self._noted_calls:
            known = {(call.name, id) for call in transcript.calls for id in (call.id, "")}
            for number, name, id in self._noted_calls:
                if (name, id) not in known:
                    self._number = number
                    self._doubt(f"it holds a call of {shown(name)} where none is read. List it in `tool_calls`")
            self._mark()
        return transcript

    def _add_plain(self, item: dict[str, Any]) -> bool:
        """The commonest messages, OpenAI's with no other key, need no search of their keys."""
        role, text, size = item.get("role"), item.get("content"), len(item)
        if role == "tool":
            id = item.get("tool_call_id")
            queue = self._waiting.get(id) if type(id) is str else None
            if queue and type(text) is str and size == 3 + (item.get("name") == queue[0].name):
                queue.popleft().result = text
                return True
        elif size == 2 and text and type(text) is str and role in ("user", "assistant", "system"):
            self._messages.append(Message(role, text))
            return True
        elif role == "assistant" and type(listed := item.get("tool_calls")) is list:
            calls = [call for written in listed if (call := _plain_call(written))]
            if len(calls) == len(listed) and size == 2 + ("content" in item) and (text is None or type(text) is str):
                self._messages.append(message := Message("assistant", text or ""))
                for call in calls:
                    self._await(message, call)
                return True
        return False

    def _add(self, item: Part) -> None:
        if isinstance(extra := item.left.get("additional_kwargs"), dict):
            # LangChain keeps here what it has no field for.
            item.left |= {key: extra[key] for key in extra.keys() & shapes.LIFTED_KEYS if not item.left.get(key)}
        if unread := item.take(("unread",)):
            self._unread = as_text(unread)
        kind = as_text(item.left.get("type"))
        role = kind if kind in shapes.TYPED_PARTS else as_text(item.left.get("role") or kind or item.left.get("kind"))
        if speaker := shapes.SPEAKERS.get(role):
            self._add_message(speaker, item)
        elif role in shapes.TOOL_ROLES:
            self._add_tool_message(item)
        elif (shape := shapes.shape_of(role)) and isinstance(shape, Call | Result | Aside):
            self._add_item(shape, item)
        elif speaker := shapes.SPEAKERS.get(as_text(item.left.get("role"))):
            self._add_message(speaker, item)
        else:
            raise UnreadableMessages(f"{shown(item.written)} needs a role: system, user, assistant or tool")

    def _add_message(self, speaker: Speaker, item: Part) -> None:
        self._message, self._repeatable, self._follows_text = Message(speaker), [], False
        try:
            self._add_listed_calls(item)
            content = item.take(shapes.CONTENT_KEYS)
            for block in content if isinstance(content, list) else [content]:
                self._add_block(block)
            if isinstance(item.left.get("audio"), dict):
                self._add_part(shapes.AUDIO, Part(item.left.pop("audio")))
            # Vercel's older messages have their words twice, in `parts` and in `content`.
            if isinstance(again := item.left.get("content"), str) and self._message.text in again:
                self._message.text = self._message.text or again
                del item.left["content"]
            self._check(item, shapes.MESSAGE_NOTES)
        finally:
            self._end_message(keep_empty=speaker == "assistant")

    def _end_message(self, keep_empty: bool = False) -> None:
        """A user's message that only carries tool results is not something that the user said."""
        if self._message.text or self._message.calls or keep_empty:
            self._messages.append(self._message)
        self._message = Message(self._message.role)

    def _add_listed_calls(self, item: Part) -> None:
        for key in shapes.CALL_LISTS:
            if listed := item.left.pop(key, None):
                for written in listed if isinstance(listed, list) else [listed]:
                    self._add_part(shapes.CALL, Part(written if isinstance(written, dict) else {"name": written}))
                self._repeatable = self._message.calls.copy()

    def _add_tool_message(self, item: Part) -> None:
        """It is one result, or else a list of parts that each name their call."""
        blocks = item.left.get("parts") or item.left.get("content")
        if "tool_call_id" not in item.left and isinstance(blocks, list) and any(map(_is_about_a_call, blocks)):
            self._add_message("user", item)
        else:
            if "content" not in item.left:
                item.left["content"] = item.take(("parts",))
            self._add_item(shapes.RESULT, item)

    def _add_item(self, shape: Shape, item: Part) -> None:
        """The Responses API lists calls beside messages. Those that no result separates were made in one step."""
        last = self._messages[-1] if self._messages else None
        goes_on = last and last.role == "assistant" and not (last.calls and last.calls[0].result is not None)
        if isinstance(shape, Call) and goes_on:
            self._message = self._messages.pop()
        else:
            self._message = Message("assistant")
        self._repeatable = []
        try:
            self._add_part(shape, item)
        finally:
            self._end_message()

    def _add_block(self, block: Any) -> None:
        if not isinstance(block, dict):
            if isinstance(block, list):
                raise UnreadableMessages(f"its part {shown(block)} is not understood")
            self._write(as_text(block))
        elif kind := (part := Part(block)).kind:
            if shape := shapes.shape_of(kind):
                self._add_part(shape, part)
            else:
                self._doubt(f"its part {shown(block)} is of a type that is not known", has_gap=True)
        else:
            for key in [key for key in part.left if key in shapes.KEYED_PARTS and isinstance(part.left[key], dict)]:
                inner = Part(part.left.pop(key))
                self._add_part(shapes.shape_of(inner.kind) or shapes.KEYED_PARTS[key], inner)
            if part.left.get("thought"):
                part.left["reasoning_content"] = [part.left.get("reasoning_content"), part.take(("text",))]
            self._has_gap |= part.unknown_key(shapes.UNTYPED_TEXT.notes | {*shapes.TEXT.keys}) is not None
            self._add_part(shapes.UNTYPED_TEXT, part)

    def _add_part(self, shape: Shape, part: Part) -> None:
        if "part_kind" in part.left and as_text(part.left.get("tool_name")).startswith(OUTPUT_TOOL):
            self._add_structured_answer(shape, part)
        elif isinstance(shape, Text):
            self._add_text(shape, part)
        elif isinstance(shape, Call):
            self._add_call(part.take_call(shape), as_text(part.left.get("approval_request_id")))
        elif isinstance(shape, Result):
            self._add_result(shape, part)
        elif isinstance(shape, Wrapper):
            inner = part.take((shape.key,))
            for block in inner if isinstance(inner, list) else [inner]:
                self._add_block({"tool_call": block} if shape.key == "tool_invocation" else block)
        elif isinstance(shape, Step):
            self._end_message()
        if not isinstance(shape, Text | Wrapper):
            self._follows_text = False
        self._check(part, shape.notes)

    def _add_text(self, shape: Text, part: Part) -> None:
        words = part.take(shape.keys)
        if isinstance(words, list):  # a prompt of Pydantic AI's, with pictures and files between its texts
            self._check(Part({"metadata": words}), shape.notes)
            words = "\n".join(as_text(each.get("content") if isinstance(each, dict) else each) for each in words)
        elif isinstance(words, dict):
            raise UnreadableMessages(f"its text {shown(words)} is not text")
        if shape.speaker:
            self._messages.append(Message(shape.speaker, as_text(words)))
        else:
            self._write(as_text(words))

    def _write(self, words: str) -> None:
        """A model's text is cut wherever a citation begins or ends, even within a sentence."""
        if words:
            runs_on = not self._message.text or (self._follows_text and self._message.role == "assistant")
            self._message.text += words if runs_on else f"\n{words}"
            self._follows_text = True

    def _add_structured_answer(self, shape: Shape, part: Part) -> None:
        if isinstance(shape, Call):
            self._end_message()
            self._write(as_text(part.take_call().arguments))
        else:
            part.take_label(("tool_name",))
            part.take_result(shapes.RESULT_KEYS)

    def _add_call(self, call: ToolCall, approval: str = "") -> None:
        # LangChain lists a call in `tool_calls`, and keeps the provider's own block for it too.
        for known in (*self._repeatable, *self._waiting.get(approval, ())):
            if known.name == call.name and (known.id in (call.id, approval, "") or not call.id):
                self._repeatable = [other for other in self._repeatable if other is not known]
                if call.result is not None or approval:
                    known.result, known.failed = call.result, call.failed
                return
        if self._message.role != "assistant":
            raise UnreadableMessages(f"it holds a call of {shown(call.name)}, but is not the assistant's")
        self._await(self._message, call)

    def _await(self, message: Message, call: ToolCall) -> None:
        if not message.calls:
            self._step = {}
        message.calls.append(call)
        if call.result is None or call.failed:  # a call that LangChain could not parse may still be answered
            key = call.id or call.name
            # A call of an earlier step that got no result must not take the result of this one.
            self._waiting[key] = self._step.setdefault(key, deque())
            self._waiting[key].append(call)

    def _add_result(self, shape: Result, part: Part) -> None:
        id, name = part.take_label(shapes.ID_KEYS), part.take_label(shapes.NAME_KEYS)
        result, failed = part.take_result(shape.keys)
        if shape.is_failure and not name:
            return  # Pydantic AI asks the model to word its answer again
        call = self._answered_by(id, name)
        if call is None or name not in ("", call.name):
            self._doubt(f"it is the result of a call that is not there: {shown(part.written)}. Add the call")
        if call is None and name:
            self._messages.append(Message("assistant", "", [call := ToolCall(name, id=id)]))
        if call:
            call.result, call.failed = result or "", failed or shape.is_failure

    def _answered_by(self, id: str, name: str) -> ToolCall | None:
        if queue := self._waiting.get(id) or self._waiting.get(name):
            return queue.popleft()
        latest = self._message.calls or (self._messages[-1].calls if self._messages else [])
        unanswered = (call for call in latest if call.result is None and not (id and call.id))
        return next((call for call in unanswered if name in ("", call.name)), None)

    def _check(self, part: Part, notes: frozenset[str]) -> None:
        if key := part.unknown_key(notes):
            value = shown(part.written.get(key, part.left.get(key)))
            self._doubt(f"its key {shown(key)} is not known, and {value} could be a call. Notes go in `metadata`")
        for name, id in part.calls_left():
            self._noted_calls.append((self._number, name, id))

    def _doubt(self, why: str, has_gap: bool = False) -> None:
        self._unread, self._has_gap = self._unread or f"message {self._number}: {why}", self._has_gap or has_gap

    def _mark(self) -> None:
        if self._unread:
            if not self._messages:
                self._messages.append(Message("system"))
            last = self._messages[-1]
            last.unread, last.has_gap = last.unread or self._unread, last.has_gap or self._has_gap
            self._unread, self._has_gap = "", False


def _plain_call(call: Any) -> ToolCall | None:
    if type(call) is dict and len(call) == 3 and call.get("type") == "function" and type(id := call.get("id")) is str:
        function = call.get("function")
        if type(function) is dict and len(function) == 2 and type(name := function.get("name")) is str:
            return ToolCall.parse(name.strip(), function["arguments"], id) if "arguments" in function else None
    return None


def _is_about_a_call(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    part = Part(block)
    return "tool" in part.kind or any(isinstance(shapes.KEYED_PARTS.get(key), Result) for key in part.left)


def _unwrapped(item: Any) -> Part:
    """LangChain has three further ways to write a message: a pair, `messages_to_dict` and `dumpd`."""
    if isinstance(item, list) and len(item) == 2:
        return Part({"role": item[0], "content": item[1]})
    if not isinstance(item, dict):
        raise UnreadableMessages(f'{shown(item)} is not a message like {{"role": "user", "content": "Hi"}}')
    part = Part(item)
    if "role" not in item and isinstance(item.get("data"), dict):
        part.merge("data")
    elif "lc" in item and isinstance(item.get("kwargs"), dict):
        part.merge("kwargs")
    return part
