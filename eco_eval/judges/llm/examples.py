"""Shows an LLM judge how people graded similar answers."""

from collections.abc import Iterable
from dataclasses import replace

from eco_eval.judges.llm.prompts import Prompt
from eco_eval.spec.lessons import GradedExample, Lesson

ABOUT_EXAMPLES = (
    "\nThe texts named example show how people graded other answers. Be as strict, and as lenient, as they were. "
    "The examples are not to be evaluated, and are no evidence about this answer."
)
VERDICTS = {
    "support": ("the contexts do not support every claim", "the contexts support every claim"),
    "correctness": ("the answer is wrong", "the answer is right"),
    "grade": ("the answer does not meet the criteria", "the answer meets the criteria"),
}


def with_examples(prompt: Prompt, lessons: Iterable[Lesson]) -> Prompt:
    """The prompt with the examples for what it asks. They are people's and models' text, so they are fenced too."""
    tasks = prompt.schema["title"].split("_and_")
    fitting = (lesson for lesson in lessons if lesson.task in tasks and lesson.criteria in prompt.instructions)
    shown = [_shown(example, lesson.task) for lesson in fitting for example in lesson.examples]
    if not shown:
        return prompt
    texts = {f"example{number}": text for number, text in enumerate(shown, 1)}
    return replace(prompt, instructions=prompt.instructions + ABOUT_EXAMPLES, texts=texts | prompt.texts)


def _shown(example: GradedExample, task: str) -> str:
    parts = [
        ("People's verdict", VERDICTS[task][example.passes]),
        ("Criteria", example.criteria),
        *(("Context", text) for text in example.contexts),
        ("Question", example.question),
        *(("Reference", text) for text in example.references),
        ("Answer", example.answer),
    ]
    return "\n".join(f"{name}: {text}" for name, text in parts if text)
