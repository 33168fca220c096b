"""Puts a recommended proposal in MLflow's prompt registry. It gets no alias, so nothing can be serving it."""

from eco_eval.experiments.tuning.records import PromptProposal
from eco_eval.promotion.mlflow_access import open_mlflow
from eco_eval.store.project import Project
from eco_eval.wording import markdown_text

LONGEST_DESCRIPTION = 5000
"""MLflow's column for a description holds no more; the tags hold the whole diff."""
LONGEST_TAG = 100_000


def register(proposal: PromptProposal) -> str:
    """The new version's URI."""
    lift = proposal.lift
    assert lift is not None
    tags = {
        "search": proposal.id,
        "serving_key": proposal.key,
        "metric": proposal.metric,
        "lift": f"{lift.gain:+.3f}",
        "lift_interval": lift.interval_text,
        "p_value": f"{lift.p_value:.2g}",
        "test_cases": str(lift.cases),
        "fixed": ", ".join(lift.fixed),
        "broken": ", ".join(lift.broken),
        "diff": proposal.diff,
    }
    description = [
        markdown_text(proposal.headline),
        f"Lift {tags['lift']}, 95% interval {lift.interval_text}. It fixes {len(lift.fixed)} test cases and breaks "
        f"{len(lift.broken)}. It is not served: apply it, then evaluate and promote it like any change.",
        "\n".join(f"    {line}" for line in proposal.diff.splitlines()),
    ]
    with open_mlflow(Project.named(proposal.ecosystem)) as client:
        # Prompts and models share one namespace, and the model has the ecosystem's name.
        version = client.register_prompt(
            f"{proposal.ecosystem}.prompt-proposals",
            proposal.prompt,
            "\n\n".join(description)[:LONGEST_DESCRIPTION],
            {name: text[:LONGEST_TAG] for name, text in tags.items() if text},
        )
    return version.uri
