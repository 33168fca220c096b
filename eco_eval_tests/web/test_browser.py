import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
import yaml
from playwright.sync_api import expect

from eco_eval.defs.instance import open_instance
from eco_eval.gate.runs import RunOptions, open_run
from eco_eval.store.project import Project
from eco_eval_tests.daemon import wait_for
from eco_eval_tests.toy import APP, cases, start
from eco_eval_tests.traffic import REFERENCE, records, write

pytestmark = pytest.mark.journey


def three_free_ports():
    """Below the range that the system hands out, where another test's socket could take one before `up` binds it."""
    for first in range(21000, 32000, 3):
        with suppress(OSError), ExitStack() as held:
            for port in range(first, first + 3):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return first
    raise AssertionError("no three ports in a row are free")


@pytest.fixture
def stack(toy, registry, home):
    """`eco-eval up`, with a champion, and a worse candidate whose run was interrupted: the sensor leaves that alone."""
    toy.release(upto=90)
    open_run(toy.serve(first=10, upto=90).plan, toy.archive, RunOptions())
    port = three_free_ports()
    with start("up", toy.folder.parent, "--port", port) as up:
        try:
            links = "".join(up.stdout.readline() for _ in range(8))
            assert all(f"http://127.0.0.1:{port + step}" in links for step in range(3)), up.communicate()[1]
            yield up, port
        finally:
            up.terminate()


def dagster_runs(job):
    with open_instance(Project.here().dagster_home) as instance:
        return [run for run in instance.get_runs() if run.job_name == job]


def test_the_whole_stack(stack, toy, lay_out, browser_page):
    (up, port), page = stack, browser_page
    api = httpx2.Client(base_url=f"http://127.0.0.1:{port}/api/ecosystems", timeout=600, trust_env=False)

    page.goto(f"http://127.0.0.1:{port}")
    page.get_by_role("link", name="toy").click()
    page.get_by_role("button", name="Run evaluation").dblclick()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Blocked: acc regressed against the champion")
    expect(page.get_by_role("row").filter(has_text="acc").first).to_contain_text("0.800")
    status = wait_for(lambda: (found := api.get("/toy/runs/_eval/status").json())["state"] != "running" and found)
    assert (status["state"], status["scorecard_present"], len(dagster_runs("toy_eval"))) == ("finished", True, 1)
    assert api.get("/toy/deploy-check").status_code == 409

    page.get_by_role("link", name="10 newly broken").click()
    page.get_by_role("link", name="c003").click()
    expect(page.get_by_role("heading", name="c003")).to_be_visible()
    expect(page.get_by_role("region", name="Candidate").locator("dd").first).to_have_text("no")
    expect(page.get_by_role("region", name="Champion").locator("dd").first).to_have_text("yes")
    page.wait_for_load_state()
    page.keyboard.press("j")
    expect(page.get_by_role("heading", name="c004")).to_be_visible()

    config = yaml.safe_load((toy.folder / "ecosystem.yaml").read_text()) | {"name": "new-one", "serving": {"upto": 40}}
    config["evaluation"]["sensor"] = {"settle": 0}
    lay_out(config, {"app.py": APP, "cases.jsonl": cases(40), "smoke.jsonl": (toy.folder / "smoke.jsonl").read_text()})
    wait_for(lambda: api.get("/new-one/runs/_eval/status").json().get("state") == "finished")
    promoted = api.post("/new-one/promote")
    assert (promoted.status_code, promoted.json()["stage"]) == (200, "prod")
    model = httpx2.get(
        f"http://127.0.0.1:{port + 2}/api/2.0/mlflow/registered-models/get?name=new-one", trust_env=False
    )
    assert {"alias": "prod", "version": "1"} in model.json()["registered_model"]["aliases"]

    with ThreadPoolExecutor() as pool:
        launches = list(
            pool.map(lambda _: api.post("/new-one/runs/_eval/launch", json={"max_cases": 5}).json(), range(4))
        )
    assert len({launch["run_id"] for launch in launches}) == 1
    launched, _by_the_sensor = dagster_runs("new_one_eval")
    assert launched.run_config["resources"]["eco_eval_options"]["config"] == {"max_cases": 5}
    assert api.post("/new-one/runs/_eval/cancel").json()["state"] == "canceled"

    page.get_by_role("link", name="Releases").click()
    page.get_by_role("button", name="Promote").click()
    expect(page.get_by_role("row").filter(has_text="refused")).to_contain_text("regressed")

    write(toy.folder / "traffic" / "days.jsonl", [row for number in range(1, 5) for row in records(number, 5)])
    toy.configure(
        None,
        monitoring={"traffic": "traffic", "reference": REFERENCE, "start": datetime.now(UTC).date() - timedelta(2)},
    )
    page.get_by_role("link", name="Drift").click()
    page.get_by_role("button", name="Check now").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Not measured since")

    up.send_signal(signal.SIGTERM)
    assert up.wait(120) == 0 and "Traceback" not in up.stderr.read()
    for step in range(3):
        socket.create_server(("127.0.0.1", port + step)).close()
