"""The layout of a project's store. Every key is named here, and none may change: users have records under them."""

from enum import StrEnum


class _Template(StrEnum):
    def __call__(self, *parts: object) -> str:
        return self.value.format(*parts)


class Key(_Template):
    """Call one to fill it in. The first blank is the ecosystem's name, or a `BASELINE`, which has the same layout."""

    GOLDEN_SET = "{}/golden/{}.json"
    GOLDEN_DATE = "{}/golden_dates/{}.json"
    DAMAGED_GOLDEN_FILE = "{}/golden_damaged/{}"
    LABELS = "{}/labels/saved.json"
    LABEL_STRATA = "{}/labels/strata.json"
    LABELS_BEING_READ = "{}/labels/being_read.json"
    PAIR_LABELS = "{}/labels/pairs.json"

    RUN = "{}/runs/{}.json"
    RESULTS = "{}/results/{}"
    SCORECARD = "{}/scorecards/{}.json"
    SYSTEM = "{}/systems/{}/{}.json"
    SALT = "{}/salt.json"
    SETBACK = "{}/setbacks/{}/{:%Y%m%dT%H%M%S.%f}.json"
    PEAKS = "{}/peaks/{}.json"
    UPSTREAM = "{}/upstream.json"
    BASELINE = "{}/baselines/{}"
    BASELINE_COMMIT = "{}/commit.json"
    BASELINE_PEAKS = "{}/peaks.json"

    LEDGER = "{}/registry.json"
    ATTEMPTS = "{}/attempts"
    JOB_PROGRESS = "{}/jobs/{}/progress.json"
    JOB_ERRORS = "{}/jobs/{}/errors.json"
    JOB_OUTCOME = "{}/jobs/{}/outcome.json"

    SWEEP = "{}/sweeps/finished/{:%Y%m%dT%H%M%S.%f}.json"
    UNFINISHED_EXPERIMENT = "{}/{}/unfinished/{}-{}"
    EXPERIMENT_BASIS = "{}/{}/basis.json"
    ROUTING = "{}/routing/routing_eval.json"
    PROMPT_SEARCH = "{}/tuning/{}"
    TEST_SET_READING = "{}/tuning/readings/{}/{}.json"
    PROMPT_PROPOSAL = "{}/proposals/{}.json"

    MONITORED_DAY = "{}/monitoring/{}/{}.json"
    DRIFT_CHECKS = "{}/monitoring/checks.json"
    DRIFT_REFERENCE = "{}/monitoring/references/{}"
    TRAFFIC_INDEX = "{}/monitoring/index/{}"
    ONLINE_SCORES = "{}/monitoring/scores/{}"
    PROPOSED_CASES = "{}/monitoring/proposals.json"
    REFUSED_SPANS = "{}/monitoring/refused.json"
    ALERTS = "{}/monitoring/alerts.json"

    # These are below a run's `RESULTS`, which fill their first blank.
    OUTPUTS = "{}/outputs/{:05d}"
    SCORES = "{}/scores/{}/{:05d}.json"
    DEPENDENCIES = "{}/dependencies"

    # These belong to no ecosystem.
    JUDGE_CACHE = "_judge_cache/{}"
    GENERATED_FILE = "_generated/{}.json"

    def folder(self, *parts: object) -> str:
        """The folder of all the keys that begin with these parts."""
        return "{".join(self.value.split("{")[: len(parts) + 1]).rpartition("/")[0].format(*parts)


class Lock(_Template):
    """The names of the store's locks. Releases that share a store must agree on them."""

    RUNS = "{}/runs"
    CALLING = "{}/outputs/{}-{}"
    JUDGING = "{}/judging/{}"
    SALT = "{}/salt"
    UPSTREAM = "{}/upstream"
    BASELINE = "{}/baselines/{}"
    LABELS = "{}/labels"
    LEDGER = "{}/registry"
    EXPERIMENT = "{}/{}"
    PROMPT_SEARCH = "{}/tuning/{}"
    TRAFFIC = "{}-traffic"
    DRIFT_CHECKS = "{}-checks"
    DRIFT_REFERENCE = "{}-reference"
    ONLINE_DAY = "{}-online-{}"
    PROPOSED_CASES = "{}-proposals"
    REFUSED_SPANS = "{}-refusals"
    ALERTS = "{}-alerts"
