"""A user's own assets take ours as their inputs."""

import dagster as dg
import pandas as pd
import pytest

from eco_eval import api
from eco_eval.defs import build_definitions
from eco_eval_tests.traffic import REFERENCE, day, records

pytestmark = pytest.mark.slow


def taken(instance, folder, names, partition, partitions=None, mapping=None):
    """What an asset of the user's is given, in a run of its own."""
    ours, given = build_definitions(folder), {}
    ins = {name: dg.AssetIn([folder.name, name], partition_mapping=mapping) for name in names}

    @dg.asset(ins=ins, partitions_def=partitions)
    def own(**inputs) -> None:
        given.update(inputs)

    definitions = dg.Definitions.merge(ours, dg.Definitions([own], jobs=[dg.define_asset_job("take", [own])]))
    definitions.resolve_job_def("take").execute_in_process(instance=instance, partition_key=partition)
    return given


def test_an_asset_takes_case_scores_as_a_dataframe(toy, instance):
    candidates = dg.DynamicPartitionsDefinition(name="toy_candidates")

    @dg.asset(partitions_def=candidates, ins={"scores": dg.AssetIn(["toy", "case_scores"])})
    def hardest_cases(scores: pd.DataFrame) -> list[str]:
        return scores.groupby("case")["score"].mean().loc[lambda means: means < 1].index.tolist()

    definitions = dg.Definitions.merge(build_definitions(toy.folder), dg.Definitions([hardest_cases]))
    instance.add_dynamic_partitions("toy_candidates", [first := toy.serve(upto=97).plan.candidate.key])
    everything = definitions.resolve_implicit_global_asset_job_def()
    selection = [spec.key for spec in definitions.resolve_all_asset_specs() if spec.key.path[-1] != "promotion"]
    result = everything.execute_in_process(instance=instance, partition_key=first, asset_selection=selection)
    assert result.output_for_node("hardest_cases") == ["c097", "c098", "c099"]

    second = api.run(toy.serve(upto=50).folder).scorecard.candidate
    names = ["golden_set", "smoke_gate", "replicate_outputs", "ragas_scores", "scorecard", "champion_comparison"]
    given = taken(instance, toy.folder, names, first, candidates)
    assert [len(given[name]) for name in ("golden_set", "replicate_outputs", "ragas_scores")] == [100, 300, 0]
    assert given["smoke_gate"].passed and given["scorecard"].metrics["acc"].median == 0.97
    assert given["champion_comparison"].scorecard.candidate == first

    both = taken(instance, toy.folder, ["case_scores", "scorecard"], None)
    assert both["case_scores"].groupby("partition")["score"].mean().to_dict() == {first: 0.97, second: 0.5}
    assert both["scorecard"].keys() == {first, second}

    instance.add_dynamic_partitions("toy_candidates", ["never-run"])
    with pytest.raises(Exception, match="toy/case_scores has no data for never-run yet"):
        taken(instance, toy.folder, ["case_scores"], "never-run", candidates)


def test_a_series_of_days_has_the_red_ones_too(lay_out, instance):
    rows = [row for number in (1, 2, 3, 4) for row in records(number)] + records(5, drop="es")
    folder = lay_out({"name": "shop", "monitoring": {"traffic": "t.jsonl", "reference": REFERENCE}}, {"t.jsonl": rows})
    for number in (4, 5):
        api.drift(folder, day=day(number))
    given = taken(instance, folder, ["traffic", "drift_statistics"], None)
    assert given["traffic"].groupby("partition").size().to_dict() == {str(day(4)): 200, str(day(5)): 200}
    assert [report.status for report in given["drift_statistics"].values()] == ["ok", "drift"]
