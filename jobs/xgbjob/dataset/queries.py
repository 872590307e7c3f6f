"""Brings each query's rows together on one worker. Ranking objectives and metrics are wrong for a query in parts."""

from dataclasses import replace

import numpy as np

from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch, concatenate
from xgbjob.distributed import collective
from xgbjob_api.faults import invalid_spec


def _queries(rows: Batch) -> Array:
    assert rows.query is not None
    return rows.query


def query_sizes(rows: Batch) -> Array:
    """Of rows that are in the order of their queries."""
    return np.unique(_queries(rows), return_counts=True)[1]


def make_whole(chunks: list[Batch]) -> Batch:
    """This worker's queries, whole and in order. Only the rows of a query that several workers hold are sent."""
    rows = concatenate(chunks)
    held, holders = np.unique(np.concatenate(collective.all_gather(np.unique(_queries(rows)))), return_counts=True)
    shared = np.isin(_queries(rows), held[holders > 1])
    parts = [rows[~shared]]
    parts += [
        sent[_queries(sent) % collective.world_size() == collective.rank()]
        for sent in collective.broadcast_each(rows[shared])
    ]
    rows = concatenate(parts)
    rows = rows[np.argsort(_queries(rows), kind="stable")]
    if rows.order is None:
        return rows
    # A query goes to the fold of its first row.
    sizes = query_sizes(rows)
    return replace(rows, order=np.repeat(rows.order[np.cumsum(sizes) - sizes], sizes))


def check_apart(train: Batch, evaluation: Batch) -> None:
    mine = np.unique(_queries(train))
    cut = sum(int(np.isin(theirs, mine).sum()) for theirs in collective.broadcast_each(np.unique(_queries(evaluation))))
    if total := sum(collective.all_gather(cut)):
        raise invalid_spec(f"data.split cuts {total:,} queries in two; split by a column that is constant in a group")
