"""Google Cloud's credentials, for the models on Vertex AI."""

import os
from typing import Any

import google.auth

from eco_eval.errors import BadInput
from eco_eval.providers import failures
from eco_eval.spec.models import ModelConfig

SIGN_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
ADVICE = failures.ADVICE | {
    **dict.fromkeys((401, 403), f"Check the Google Cloud credentials, and what they may call. {SIGN_IN}"),
    404: "Check the model's name, the project and the region.",
}


def sign_in(config: ModelConfig) -> tuple[Any, str, str]:
    """The application default credentials, the project and the region."""
    try:
        credentials, own_project = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
    except google.auth.exceptions.GoogleAuthError as error:
        raise BadInput(f"Cannot use Vertex AI: {failures.excerpt(str(error))} {SIGN_IN}") from None
    if not (project := config.project or os.environ.get("GOOGLE_CLOUD_PROJECT") or own_project):
        raise BadInput("Vertex AI needs a project. Add `project: ID`, or set GOOGLE_CLOUD_PROJECT.")
    return credentials, project, config.region or os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
