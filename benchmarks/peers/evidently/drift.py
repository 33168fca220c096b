"""PSI of one column, or the cosine distance between two sets of embeddings, through Evidently's report."""

import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.metrics import ValueDrift
from evidently.metrics.embeddings import DistanceDriftMethod, EmbeddingsDrift
from workloads import shifted_embeddings, shifted_numbers


def prepare(statistic, rows):
    if statistic == "psi":
        sides = [pd.DataFrame({"score": side}) for side in shifted_numbers(rows)]
        columns, metric = DataDefinition(numerical_columns=["score"]), ValueDrift(column="score", method="psi")
    else:
        sides = [pd.DataFrame(side).add_prefix("dimension_") for side in shifted_embeddings(rows)]
        columns = DataDefinition(embeddings={"query": list(sides[0].columns)})
        metric = EmbeddingsDrift(embeddings_name="query", drift_method=DistanceDriftMethod(dist="cosine"))

    def report():
        reference, window = (Dataset.from_pandas(side, data_definition=columns) for side in sides)
        snapshot = Report([metric]).run(current_data=window, reference_data=reference)
        return float(snapshot.dict()["metrics"][0]["value"])

    return report
