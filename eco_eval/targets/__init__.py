"""Ways to call the system under test, one to a file."""

TARGETS = {
    "agentcore": "eco_eval.targets.agentcore:AgentCoreTarget",
    "chat": "eco_eval.targets.chat:ChatTarget",
    "command": "eco_eval.targets.command:CommandTarget",
    "http": "eco_eval.targets.http:HttpTarget",
    "python": "eco_eval.targets.python:PythonTarget",
    "recorded": "eco_eval.targets.recorded:RecordedTarget",
}
"""Named, not imported, so that a command pays only for the target in use."""
