"""What judging is likely to use, worked out without a call."""

from collections.abc import Sequence

from eco_eval.judges.base import JudgeTask
from eco_eval.judges.llm.prompts import (
    Prompt,
    batches,
    claims_prompt,
    correctness_prompt,
    grade_prompt,
    preference_prompt,
    relevance_prompt,
    with_examples,
)
from eco_eval.judges.sentences import split_sentences
from eco_eval.providers.billing import Forecast, guess_tokens
from eco_eval.spec.models import JudgeConfig

TYPICAL_ANSWER = ("A" * 98 + ". ") * 3
TYPICAL_CONTEXTS = ("c" * 600,) * 5
TOKENS_A_TEXT = {"S": 100, "R": 100, "C": 30}
"""What the judge writes about a sentence, a reference, and a context that it is asked to rate."""
TOKENS_A_FIELD = 25


def estimate(
    config: JudgeConfig,
    tasks: Sequence[JudgeTask],
    question: str,
    reference: str | None,
    answer: str,
    contexts: Sequence[str],
) -> list[Forecast]:
    """Each call of one sample. An answer or contexts that do not exist yet are taken to be of typical size."""
    answer, contexts = answer or TYPICAL_ANSWER, contexts or TYPICAL_CONTEXTS
    groups = [[piece for _, piece in group] for group in batches(contexts, config.max_context_chars)]
    references = [reference] if reference else []
    prompts = {
        "support": [claims_prompt(question, split_sentences(answer), group, False) for group in groups],
        "retrieval": [claims_prompt(question, split_sentences(reference or ""), group, True) for group in groups],
        "relevance": [relevance_prompt(answer)],
        "correctness": [correctness_prompt(question, answer, references)] if references else [],
        "grade": [grade_prompt("", question, answer, reference)],
        "preference": [preference_prompt("", question, answer, answer, reference)] * 2,
    }
    if references and {"support", "correctness"} <= set(tasks):
        prompts["support"][0] = correctness_prompt(question, answer, references, support=prompts["support"][0])
        prompts["correctness"] = []
    return [
        Forecast.of_call(
            config,
            guess_tokens([prompt.instructions, *prompt.texts.values(), str(prompt.schema)]),
            _reply_tokens(prompt),
        )
        for task in tasks
        for prompt in (with_examples(bare, config.learned.values()) for bare in prompts[task])
    ]


def _reply_tokens(prompt: Prompt) -> int:
    fields = prompt.schema["required"]
    discussed = [name[0] for name in prompt.texts if name[0] in "SR" or (name[0] == "C" and "contexts" in fields)]
    return sum(TOKENS_A_TEXT[letter] for letter in discussed) or TOKENS_A_FIELD * len(fields)
