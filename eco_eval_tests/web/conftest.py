import shutil
from datetime import date

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from eco_eval.monitoring.proposals import propose
from eco_eval.monitoring.records import Proposal
from eco_eval.web.app import create_app
from eco_eval.web.workspace import Workspace
from eco_eval_tests.fakes.server import Response


@pytest.fixture
def app_for(toy, serve):
    """The web app alone, beside a Dagster that is down."""
    down = serve(lambda request: Response({}, 502)).url
    return lambda token=None: create_app(Workspace(toy.folder.parent, down, down), token)


@pytest.fixture
def client(app_for):
    with TestClient(app_for(), "http://localhost") as client:
        yield client


@pytest.fixture
def proposed(store):
    found = Proposal(
        "p1", "Do you rent tandems?", "Yes.", "en", ["thumbs down"], {date(2026, 12, 1): 3}, inputs={"n": 7}
    )
    propose(store, "toy", [found])
    return found


@pytest.fixture
def browser_page():
    """A page in Chromium. Any script error or blocked resource fails the test."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=240_000)
    faults = []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert not faults
