"""Three epochs of a slow RAG system. It has no RAG metrics, so each is a model-graded rubric."""

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, ModelOutput, get_model
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import solver
from workloads import RAG_RUBRICS, rag_sample, slow_rag_system

GRADE = "Say whether that holds in one sentence, and end with GRADE: C if it does or GRADE: I if it does not."


def prepare(url, samples, at_once):
    config, system = GenerateConfig(max_connections=at_once), slow_rag_system(at_once)
    judge = get_model("openai-api/stub/judge", base_url=url, api_key="stub", config=config)

    @solver
    def answering():
        async def solve(state, generate):
            sample = await system(state.metadata["number"])
            state.output = ModelOutput.from_content("system", "\n".join([sample.answer, "Contexts:", *sample.contexts]))
            return state

        return solve

    cases = [
        Sample(input=sample.question, target=sample.reference, metadata={"number": number})
        for number, sample in enumerate(map(rag_sample, range(samples)))
    ]
    scorers = [model_graded_qa(instructions=f"{rubric} {GRADE}", model=judge) for rubric in RAG_RUBRICS.values()]
    quiet = {"display": "none", "log_realtime": False, "score_display": False, "ctl_server": False, "log_buffer": 1000}

    def evaluate():
        task = Task(dataset=cases, solver=answering(), scorer=scorers, epochs=3)
        (log,) = eval(task, model=None, log_dir="logs", max_samples=4 * at_once, **quiet)
        assert log.status == "success", log.error
        return log.results.completed_samples * len(log.results.scores)

    return evaluate
