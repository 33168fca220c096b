"""What was said and which tools were called, in one form whichever provider or framework wrote it down."""

from eco_eval.transcript.messages import Message, ToolCall, Transcript
from eco_eval.transcript.output import read_calls, readable_transcript, transcript_of, with_answer_and_trajectory
from eco_eval.transcript.shapes import UnreadableMessages, read_call, read_messages

__all__ = [
    "Message",
    "ToolCall",
    "Transcript",
    "UnreadableMessages",
    "read_call",
    "read_calls",
    "read_messages",
    "readable_transcript",
    "transcript_of",
    "with_answer_and_trajectory",
]
