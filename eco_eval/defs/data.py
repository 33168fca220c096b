"""Gives our assets' data to a user's assets. It is read from the store when asked for, so nothing is stored twice."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import dagster as dg
import msgspec

from eco_eval.defs.steps import FOLDER, Metadata
from eco_eval.errors import BadInput, NotStored
from eco_eval.gate.decision import decision_of
from eco_eval.golden.case import Case, load_version
from eco_eval.monitoring.history import History
from eco_eval.monitoring.proposals import list_proposals
from eco_eval.promotion.policy import Promotion
from eco_eval.results.archive import Archive
from eco_eval.run.log import Part
from eco_eval.run.records import SmokeResult, StoredScores
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem
from eco_eval.store import Store
from eco_eval.store.keys import Key

STORED_SCORES = "stored as"
"""The key of a scoring asset's metadata that says where its scores are."""
RECORDS_A_PAGE = 1000
SCORE_COLUMNS = ["case", "replicate", "metric", "score", "weight", "reason", "error"]
TRIAL_FIELDS = ["error", "latency", "cost", "input_tokens", "output_tokens"]
TRAFFIC_FIELDS = ["id", "time", "query", "language", "answer", "abstained", "retrieval_score", "confidence"]
TRAFFIC_FIELDS += ["thumbs_down", "release", "latency", "cost", "failed"]


class StoredData(dg.IOManager):
    """Tables are DataFrames, with a column `partition`. Other assets are records, or a dict of them by partition."""

    def __init__(self, store: Any, instance: dg.DagsterInstance) -> None:
        self._store, self._instance = store, instance

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        """The step has stored it."""

    def load_input(self, context: dg.InputContext) -> Any:
        import pandas as pd

        assert context.upstream_output
        ecosystem = load_ecosystem(context.upstream_output.definition_metadata[FOLDER].value)
        store, key = self._store.open(ecosystem.project), context.asset_key
        wanted = context.asset_partition_keys if context.has_asset_partitions else [""]
        made = _newest_records(self._instance, key, wanted)
        found = {name: _Source(ecosystem, store, made[name]).load(key.path[-1]) for name in wanted if name in made}
        if not found:
            which = f" for {wanted[0]}" if len(wanted) == 1 and wanted[0] else ""
            raise BadInput(f"{key.to_user_string()} has no data{which} yet. Materialize it first.")
        if isinstance(first := next(iter(found.values())), pd.DataFrame):
            return pd.concat([frame.assign(partition=name) for name, frame in found.items()], ignore_index=True)
        is_one = not context.has_asset_partitions or (context.has_partition_key and len(wanted) == 1)
        return first if is_one else found


@dg.io_manager(required_resource_keys={"eco_store"}, description="Reads eco_eval's assets from its store.")
def stored_data(context: dg.InitResourceContext) -> StoredData:
    assert context.instance
    return StoredData(context.resources.eco_store, context.instance)


def _newest_records(
    instance: dg.DagsterInstance, key: dg.AssetKey, partitions: Sequence[str]
) -> dict[str, dg.EventLogRecord]:
    """By partition. A red day is only observed, and must not go missing from a series of days."""
    wanted = dg.AssetRecordsFilter(key, asset_partitions=[name for name in partitions if name] or None)
    newest: dict[str, dg.EventLogRecord] = {}
    for fetch in (instance.fetch_materializations, instance.fetch_observations):
        cursor, has_more = None, True
        while has_more:
            records, cursor, has_more = fetch(wanted, RECORDS_A_PAGE, cursor)
            for record in records:
                if not record.asset_observation or "verdict" in record.asset_observation.metadata:
                    newest.setdefault(record.partition_key or "", record)
    return newest


class _Source:
    """One partition's data, as Dagster last saw it made."""

    def __init__(self, ecosystem: Ecosystem, store: Store, record: dg.EventLogRecord) -> None:
        self.ecosystem, self.store = ecosystem, store
        self.partition, self.dagster_run = record.partition_key or "", record.run_id
        event = record.asset_materialization or record.asset_observation
        assert event
        self.version = (event.tags or {}).get("dagster/data_version", "")
        self.metadata: Metadata = dict(event.metadata)

    def load(self, asset: str) -> Any:
        import pandas as pd

        store, name = self.store, self.ecosystem.name
        archive, history, outcome = Archive(store, name), History(store, name), Key.JOB_OUTCOME(name, self.dagster_run)
        match asset:
            case "golden_set":
                cases = load_version(store, name, self.version).cases
                return pd.DataFrame(msgspec.to_builtins(cases), columns=Case.__struct_fields__)
            case "smoke_gate":
                return archive.note(store.load(outcome, str), "smoke", SmokeResult)
            case "replicate_outputs":
                return pd.DataFrame(self._outputs(archive), columns=["case", "replicate", "output", *TRIAL_FIELDS])
            case "case_scores" | "ragas_scores":
                return pd.DataFrame(self._scores(archive), columns=SCORE_COLUMNS).astype({"score": float})
            case "scorecard":
                return archive.scorecard(self.version)
            case "champion_comparison":
                return decision_of(archive, self.version)
            case "promotion":
                return store.load(outcome, Promotion)
            case "traffic":
                frame = pd.DataFrame(self._traffic(), columns=TRAFFIC_FIELDS)
                return frame.assign(time=pd.to_datetime(frame["time"], unit="s", utc=True))
            case "drift_statistics":
                return history.drift_report(self._day)
            case "online_scores":
                return history.online_day(self._day)
            case "proposed_cases":
                return [each for each in list_proposals(store, name, None) if self._day in each.seen]
            case "sweep":
                from eco_eval.experiments.records import Sweep

                return store.load(store.load(outcome, str), Sweep)
            case "routing_eval":
                from eco_eval.experiments.records import RoutingReport

                return store.load(outcome, RoutingReport)
            case "prompt_proposal":
                from eco_eval.experiments.records import PromptProposal

                return store.load(outcome, PromptProposal)
        raise BadInput(f"{asset} is only a part of replicate_outputs. Take that instead.")

    @property
    def _day(self) -> date:
        return date.fromisoformat(self.partition)

    def _parts(self, archive: Archive) -> Iterator[Part]:
        """A rerun adds its replicates to those of the earlier runs, as the scorecard does."""
        runs = [*archive.run(self.version).earlier, self.version]
        return (part for batch in archive.batches(runs) for part in batch.parts())

    def _outputs(self, archive: Archive) -> Iterator[list[Any]]:
        for part in self._parts(archive):
            for trial in part.trials():
                replicate, output = part.log.first_replicate + trial.replicate, msgspec.json.decode(trial.output)
                yield [trial.case, replicate, output, *(getattr(trial, field) for field in TRIAL_FIELDS)]

    def _scores(self, archive: Archive) -> Iterator[list[Any]]:
        if STORED_SCORES not in self.metadata:
            raise NotStored(f"The scores of {self.partition} are from an earlier eco_eval. Materialize them again.")
        stored = msgspec.convert(self.metadata[STORED_SCORES].value, list[StoredScores])
        for part in self._parts(archive):
            for scorer in stored:
                for (case, replicate), scores in zip(part.slots, part.scores(scorer.key), strict=True):
                    trial = [case.name, part.log.first_replicate + replicate]
                    for metric, score in zip(scorer.metrics, scores, strict=True):
                        yield [*trial, metric, score.value, score.weight, score.reason, score.error]

    def _traffic(self) -> Iterator[list[Any]]:
        from eco_eval.monitoring.traffic.catalogue import traffic_of

        traffic = traffic_of(self.ecosystem, self.store)
        traffic.refresh()
        for record in traffic.records(traffic.days([self._day]).frame):
            yield [getattr(record, field) for field in TRAFFIC_FIELDS]
