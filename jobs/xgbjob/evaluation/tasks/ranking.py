"""Ordering the rows of each query by relevance.

As in XGBoost, a row gains 2^relevance - 1, and a query with no relevant row scores 1. As in scikit-learn, rows with
equal predictions are treated alike, so the order of rows in a file plays no part.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from xgbjob.arrays import Array
from xgbjob.evaluation.metrics import Metric, Scored, Statistic, total
from xgbjob.evaluation.tasks.task import Classes, Task
from xgbjob_api.faults import invalid_data

_MAX_RELEVANCE = 31


def _query_scores(scored: Scored) -> Array:
    """The number of queries, and the sums of their NDCG and average precision."""
    labels, predictions, queries = scored.labels, scored.predictions, scored.queries
    gain, hit = pl.col("gain"), pl.col("gain") > 0

    def discount(by: str) -> pl.Expr:
        return 1 / (pl.col(by).rank("ordinal", descending=True).over("query") + 1).log(2)

    def rank_of_last_tie(among: pl.Expr) -> pl.Expr:
        return among.rank("max", descending=True).over("query")

    scores = (
        pl.DataFrame({"query": queries, "gain": 2 ** labels.astype(np.float64) - 1, "score": predictions})
        .with_columns(
            got=gain.mean().over("query", "score") * discount("score"),
            ideal=gain * discount("gain"),
            precision=rank_of_last_tie(pl.when(hit).then("score")) / rank_of_last_tie(pl.col("score")),
        )
        .group_by("query")
        .agg(
            ndcg=(pl.col("got").sum() / pl.col("ideal").sum()).fill_nan(1),
            map=pl.col("precision").mean().fill_null(1),
        )
    )
    return np.array([scores.height, scores["ndcg"].sum(), scores["map"].sum()])


_QUERY_SCORES = Statistic(_query_scores, total)
NDCG = Metric("ndcg", True, _QUERY_SCORES, lambda sums: sums[1] / sums[0])
MAP = Metric("map", True, _QUERY_SCORES, lambda sums: sums[2] / sums[0])


class Ranking(Task):
    metrics = (NDCG, MAP)
    spark_model = "SparkXGBRankerModel"
    has_queries = True

    def objective(self, params: Mapping[str, Any], classes: Classes) -> dict[str, Any]:
        return {"objective": params.get("objective", "rank:ndcg")}

    def check_labels(self, labels: Array, column: str) -> None:
        if len(bad := labels[(labels % 1 != 0) | (labels < 0) | (labels > _MAX_RELEVANCE)]):
            raise invalid_data(
                f"data.label: {column!r} holds {bad[0]:g}, but relevance is a whole number from 0 to {_MAX_RELEVANCE}"
            )
