import os
import shutil
import socket
import threading
from datetime import date

import pytest
import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from eco_eval.monitoring.proposals import propose
from eco_eval.monitoring.records import Proposal
from eco_eval.web.app import create_app
from eco_eval.web.workspace import Workspace
from eco_eval_tests.fakes.server import Response

PATIENCE = int(os.environ.get("BROWSER_PATIENCE_MS", "240000"))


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


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture
def browser_page(browser):
    """A page in Chromium that agrees to every question. A script error or a blocked resource fails the test."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        context.on("dialog", lambda dialog: dialog.accept())
        yield context.new_page()
    assert not faults


class Site:
    """The web app on a real port, which can be stopped and started again."""

    def __init__(self, app):
        self.app, self.port = app, 0
        self.start()
        self.url = f"http://127.0.0.1:{self.port}/ecosystems/toy"

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port, self.server = listener.getsockname()[1], uvicorn.Server(uvicorn.Config(self.app, log_level="error"))
        self.thread = threading.Thread(target=self.server.run, args=([listener],))
        self.thread.start()

    def stop(self):
        self.server.should_exit = True
        self.thread.join()


@pytest.fixture
def site(app_for):
    yield (started := Site(app_for()))
    started.stop()
