"""What was said and which tools were called, in one form whichever provider or framework wrote it down."""

from eco_eval.transcript.messages import Message, ToolCall, Transcript
from eco_eval.transcript.output import read_calls, readable_transcript, transcript_of, with_answer_and_trajectory
from eco_eval.transcript.parts import UnreadableMessages
from eco_eval.transcript.reader import read_call, read_messages, read_words, skim_messages

__all__ = [
    "Message",
    "ToolCall",
    "Transcript",
    "UnreadableMessages",
    "read_call",
    "read_calls",
    "read_messages",
    "read_words",
    "readable_transcript",
    "skim_messages",
    "transcript_of",
    "with_answer_and_trajectory",
]
