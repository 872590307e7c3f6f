"""Brings each query's rows together in one batch. Ranking objectives and metrics are wrong for a query in parts."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from xgbjob.arrays import Array
from xgbjob.dataset.balancing import drain_in_step
from xgbjob.dataset.batch import Batch, concatenate
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob_api.faults import invalid_spec


def _queries(batch: Batch) -> Array:
    assert batch.query is not None
    return batch.query


def _all_queries(store: BatchStore) -> Array:
    return np.concatenate([_queries(batch) for batch in store.without_features()])


def _sorted(batch: Batch) -> Batch:
    return batch.take(np.argsort(_queries(batch), kind="stable"))


def query_sizes(batch: Batch) -> Array:
    """Of rows that are in the order of their queries."""
    return np.unique(_queries(batch), return_counts=True)[1]


def group_by_query(store: BatchStore) -> BatchStore:
    """This worker's queries, whole and in order, by an external merge sort. Empties `store`."""
    runs, grouped = _sorted_runs(store), store.empty_like()
    if not runs:
        return grouped
    firsts = np.unique(np.sort(_all_queries(runs))[:: runs.batch_height])
    cuts = [pairwise([*np.searchsorted(_queries(run), firsts), len(run)]) for run in runs.without_features()]
    for spans in zip(*cuts, strict=True):
        batch = _sorted(concatenate([runs.read(run, *span) for run, span in enumerate(spans)]))
        if batch.order is not None:
            # A query goes to the fold of its first row.
            sizes = query_sizes(batch)
            batch = replace(batch, order=np.repeat(batch.order[np.cumsum(sizes) - sizes], sizes))
        grouped.append_whole(batch)
    return grouped


def _sorted_runs(store: BatchStore) -> BatchStore:
    """Only the rows of a query that several workers hold are sent, each to the worker that its hash names."""
    held, holders = np.unique(np.concatenate(collective.all_gather(np.unique(_all_queries(store)))), return_counts=True)
    shared, runs = held[holders > 1], store.empty_like()
    for batch in drain_in_step(store):
        is_shared = np.isin(_queries(batch), shared)
        received = [
            sent.where(_queries(sent) % collective.world_size() == collective.rank())
            for sent in collective.broadcast_each(batch.where(is_shared))
        ]
        runs.append_whole(_sorted(concatenate([batch.where(~is_shared), *received])))
    return runs


def check_apart(train: BatchStore, evaluation: BatchStore) -> None:
    mine, evaluated = np.unique(_all_queries(train)), np.unique(_all_queries(evaluation))
    cut = sum(int(np.isin(theirs, mine).sum()) for theirs in collective.broadcast_each(evaluated))
    if total := sum(collective.all_gather(cut)):
        raise invalid_spec(f"data.split cuts {total:,} queries in two; split by a column that is constant in a group")
