import pytest

from eco_eval.defs.instance import open_instance
from eco_eval.store.project import Project
from eco_eval_tests.fakes.s3 import bucket, s3_endpoint  # noqa: F401


@pytest.fixture
def instance():
    with open_instance(Project.here().dagster_home) as instance:
        yield instance
