"""Has other tools write the files in this folder. In an environment that has the tool: `python write.py ragas`.

Last run with ragas 0.4.3, deepeval 4.3.1, inspect-ai 0.3.299, langsmith 0.18.5, langfuse 5.4.0 and openai 3.77.0.
The rows are model-written. The last three tools are services, so their SDKs' own record types write the files.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

os.environ |= {"RAGAS_DO_NOT_TRACK": "true", "DEEPEVAL_TELEMETRY_OPT_OUT": "1"}
HERE = Path(__file__).resolve().parent
QUESTION, TRUTH, ANSWER = "How long do I have to return a bike?", "30 days", "You have 30 days."
CONTEXT, ASKED, ORDER = "Bikes can be returned within 30 days.", "Refund order A1", {"order": "A1", "amount": 98}
UUID, THEN = "00000000-0000-4000-8000-000000000001", "2026-01-01T00:00:00Z"


def ragas():
    from ragas import EvaluationDataset, MultiTurnSample, SingleTurnSample
    from ragas.messages import AIMessage, HumanMessage, ToolCall, ToolMessage

    single = SingleTurnSample(
        user_input=QUESTION,
        reference=TRUTH,
        response=ANSWER,
        retrieved_contexts=[CONTEXT],
        reference_contexts=[CONTEXT],
    )
    call = ToolCall(name="refund", args=ORDER)
    messages = [HumanMessage(content="Hi"), AIMessage(content="Hello"), HumanMessage(content=ASKED)]
    messages += [AIMessage(content="", tool_calls=[call]), ToolMessage(content="ok"), AIMessage(content="Refunded.")]
    multi = MultiTurnSample(user_input=messages, reference="The order is refunded", reference_tool_calls=[call])
    for name, sample in (("ragas", single), ("ragas_conversation", multi)):
        EvaluationDataset([sample]).to_jsonl(HERE / f"{name}.jsonl")
        EvaluationDataset([sample]).to_csv(HERE / f"{name}.csv")


def deepeval():
    from deepeval.dataset import ConversationalGolden, EvaluationDataset, Golden
    from deepeval.test_case import RetrievedContextData, ToolCall, Turn

    call = ToolCall(name="refund", input_parameters=ORDER, output="ok")
    single = Golden(
        input=QUESTION,
        expected_output=TRUTH,
        actual_output=ANSWER,
        context=[CONTEXT],
        retrieval_context=[RetrievedContextData(source="returns.md", context=CONTEXT)],
        expected_tools=[call],
        tools_called=[call],
        custom_column_key_values={"team": "bikes"},
    )
    turns = [Turn(role="user", content="Hi"), Turn(role="assistant", content="Hello"), Turn(role="user", content=ASKED)]
    turns.append(Turn(role="assistant", content="Refunded.", tools_called=[call]))
    about = {"scenario": "Get order A1 refunded", "expected_outcome": "The order is refunded"}
    talks = [ConversationalGolden(**about, turns=turns), ConversationalGolden(**about, user_description="curt")]
    for name, goldens in (("deepeval", [single]), ("deepeval_conversation", talks)):
        for kind in ("json", "jsonl", "csv"):
            EvaluationDataset(goldens).save_as(kind, str(HERE), name)


def inspect():
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import includes
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import ToolDef

    async def refund(order: str, amount: int) -> str:
        return "ok"

    samples = [
        Sample(QUESTION, target=[TRUTH, "a month"], id="return", metadata={"team": "bikes"}),
        Sample("Which is a bike?", choices=["Sloop", "Tandem"], target="B", id="choice"),
    ]
    (HERE / "inspect.jsonl").write_text("".join(each.model_dump_json() + "\n" for each in samples))
    replies = [ModelOutput.for_tool_call("mock", "refund", ORDER), ModelOutput.from_content("mock", ANSWER)] * 2
    for reply in replies:
        reply.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    tool = ToolDef(refund, "refund", "Refunds.", {"order": "Its number.", "amount": "How much."})
    task = Task(samples[:1], solver=[use_tools(tool), generate()], scorer=includes(), epochs=2)
    model = get_model("mockllm/model", custom_outputs=replies)
    [log] = eval(task, model, log_dir="logs", log_format="json", display="none", max_samples=1)
    written = json.loads(Path(log.location).read_text())
    # The events are nine tenths of the file, and the header tells of the machine.
    samples = [sample | {"events": [], "events_data": None} for sample in written["samples"]]
    (HERE / "inspect_log.json").write_text(json.dumps(written | {"eval": {}, "samples": samples}) + "\n")


def services():
    from langfuse.api import DatasetItem
    from langsmith.schemas import Example
    from openai.types.evals.runs import OutputItemListResponse

    asked, truth, team = {"question": QUESTION}, {"answer": TRUTH}, {"team": "bikes"}
    example = Example(id=UUID, dataset_id=UUID, inputs=asked, outputs=truth, metadata=team)
    (HERE / "langsmith.jsonl").write_text(example.model_dump_json() + "\n")
    kept = {"dataset_id": "d", "dataset_name": "shop", "created_at": THEN, "updated_at": THEN, "media_references": []}
    items = [
        DatasetItem(id=status.lower(), status=status, input=asked, expected_output=truth, metadata=team, **kept)
        for status in ("ACTIVE", "ARCHIVED")
    ]
    (HERE / "langfuse.jsonl").write_text("".join(item.json() + "\n" for item in items))
    sample = {"input": [{"role": "user", "content": QUESTION}], "output": [{"role": "assistant", "content": ANSWER}]}
    result = OutputItemListResponse.construct(
        id="outputitem_1",
        object="eval.run.output_item",
        created_at=1,
        eval_id="e",
        run_id="r",
        datasource_item_id=0,
        datasource_item={"question": QUESTION, "correct_answer": TRUTH},
        results=[{"name": "match", "passed": True, "score": 1.0}],
        sample=sample,
        status="pass",
    )
    (HERE / "openai_output_items.jsonl").write_text(result.to_json(indent=None) + "\n")


if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp())
    globals()[sys.argv[1]]()
