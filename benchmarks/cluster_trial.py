"""One evaluation of a slow HTTP service, with the same cases and the same answers each time."""

import json
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

import yaml
from services import BUCKET, HOST, Services

from eco_eval import api
from eco_eval.files.location import write_location
from eco_eval.results.archive import Archive
from eco_eval.run.trial import Trial
from eco_eval.store.project import Project

CASES, REPLICATES, CONCURRENCY = 400, 3, 8
CALLS = CASES * REPLICATES
PARITY = ["even", "odd"]


class _Service(BaseHTTPRequestHandler):
    """Right on about nine calls in ten, by case and replicate, so that a misplaced output would move the scorecard."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        number, context = request["inputs"]["number"], request["context"]
        slips = False
        if context["run_mode"] != "offline":
            self.server.call_times.append(time.monotonic())
            time.sleep(context["serving"]["latency"])
            slips = random.Random(f"{number}/{context['replicate']}").random() < 0.1
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"parity": PARITY[(number + slips) % 2]}).encode())

    def log_message(self, *_: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_: object) -> None:
        """A killed worker hangs up on its calls."""


class Scenario:
    """`seconds` is how long one worker waits for the service in all."""

    def __init__(self, services: Services, name: str, seconds: float = 0, shards: int = 2, **endpoint: float) -> None:
        server = services.enter_context(_Server((HOST, 0), _Service))
        self.call_times = server.call_times = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        services.callback(server.shutdown)
        self.folder, golden_set = services.folder / name, f"s3://{BUCKET}/evaluations/{name}/v1/cases.jsonl"
        config = {
            "name": name,
            "target": {"http": {"url": f"http://{HOST}:{server.server_port}", **endpoint}},
            "serving": {"latency": seconds * CONCURRENCY / CALLS},
            "evaluation": {
                "golden_set": golden_set,
                "smoke_set": "smoke.jsonl",
                "replicates": REPLICATES,
                "concurrency": CONCURRENCY,
                "shards": shards,
                "metrics": [{"id": "accuracy", "field": "parity", "scorer": "categorical"}],
                "thresholds": {"accuracy": 0.8},
            },
            "promotion": {"quality": "accuracy"},
        }
        cases = [
            json.dumps({"name": f"n{n}", "inputs": {"number": n}, "expected": {"parity": PARITY[n % 2]}})
            for n in range(CASES)
        ]
        self.folder.mkdir()
        (self.folder / "ecosystem.yaml").write_text(yaml.safe_dump(config))
        (self.folder / "smoke.jsonl").write_text(cases[0])
        write_location(golden_set, "\n".join(cases).encode())

    def run(self) -> Self:
        """Timed from the launch to the gate's answer."""
        started = time.monotonic()
        assessment = api.run(self.folder)
        self.seconds, self.scorecard = time.monotonic() - started, assessment.scorecard
        assert self.scorecard, assessment.gate.reasons
        return self

    def scores(self) -> tuple:
        return self.scorecard.cases, self.scorecard.replicates, self.scorecard.metrics, self.scorecard.miss_rate

    def stored(self) -> list[tuple[str, int]]:
        """The case and replicate of every line in the store, before anything merges them."""
        archive = Archive(Project.here().store, self.scorecard.ecosystem)
        outputs = archive.store.replay(archive.key(self.scorecard.evaluation, "outputs"), Trial)
        return [(output.case, output.replicate) for output in outputs]
