"""The ways to call the system under test, one in each file."""

TARGETS = {
    "agentcore": "eco_eval.targets.agentcore:AgentCoreTarget",
    "chat": "eco_eval.targets.chat:ChatTarget",
    "command": "eco_eval.targets.command:CommandTarget",
    "http": "eco_eval.targets.http:HttpTarget",
    "python": "eco_eval.targets.python:PythonTarget",
    "recorded": "eco_eval.targets.recorded:RecordedTarget",
}
"""Each target by its name in the config. It is imported only when it is used, which keeps commands quick."""
