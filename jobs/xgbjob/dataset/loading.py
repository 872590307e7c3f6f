"""Reads a worker's share of the data, once."""

import gc
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from xgbjob.dataset import balancing, categories, queries
from xgbjob.dataset.batch import Batch, Chunks
from xgbjob.dataset.splitting import RowSplitter
from xgbjob.distributed import collective
from xgbjob.evaluation.tasks import task_named
from xgbjob.features.vocabulary import TooManyCategories
from xgbjob.plan import Plan
from xgbjob.progress import Advance
from xgbjob.sources.csv.text import CutInsideQuotes
from xgbjob.sources.splits import share
from xgbjob.sources.tally import Tally
from xgbjob.sources.threads import in_threads
from xgbjob_api import result
from xgbjob_api.faults import Fault, invalid_data


@dataclass(frozen=True)
class Shard:
    train: list[Batch]
    evaluation: list[Batch]
    signature: result.Signature
    """With the categories and classes that all workers agreed on."""
    counts: result.RowCounts
    """Over all workers, as is the next."""
    unreadable_values: dict[str, int]


@dataclass(frozen=True)
class _Read:
    train: list[Batch]
    evaluation: list[Batch]
    tally: Tally
    splitter: RowSplitter


def load(plan: Plan, threads: int, advance: Advance) -> Shard:
    try:
        read = _read_together(plan, threads, advance)
        tally = Tally()
        for theirs in collective.broadcast_each(read.tally):
            tally.add(theirs)
        tally.check()
        counts = _count(read, tally, plan)
        signature = _agree(read, plan)
    except TooManyCategories as error:
        raise categories.too_many(error.args[0], plan.feature_plan.signature.label) from None

    train, evaluation = read.train, read.evaluation
    if task_named(plan.spec.task).has_queries:
        train, evaluation = [queries.make_whole(train)], [queries.make_whole(evaluation)]
        if plan.spec.data.split:
            queries.check_apart(train[0], evaluation[0])
    elif balancing.is_needed(train, plan.spec):
        train = balancing.dealt_out(train)
    return Shard(train, evaluation, signature, counts, tally.unreadable_values)


def _read_together(plan: Plan, threads: int, advance: Advance) -> _Read:
    """If a cut fell inside a quoted field, later workers have read nonsense, faults included, and all start over."""
    outcome: _Read | Exception
    try:
        outcome = _read(plan, threads, advance)
    except (Fault, TooManyCategories, CutInsideQuotes) as error:
        outcome = error
    errors = [error for error in collective.all_gather(outcome if isinstance(outcome, Exception) else None) if error]
    if not errors:
        assert isinstance(outcome, _Read)
        return outcome
    if not any(isinstance(error, CutInsideQuotes) for error in errors):
        raise errors[0]
    del outcome, errors
    gc.collect()  # An error's traceback holds all that was read, in a cycle.
    uncut = replace(plan, train=[s.uncut() for s in plan.train], evaluation=[s.uncut() for s in plan.evaluation])
    return _read_together(uncut, threads, advance)


def _read(plan: Plan, threads: int, advance: Advance) -> _Read:
    splitter, tally = RowSplitter(plan), Tally()
    nothing = splitter.nothing()
    train, evaluation = Chunks(nothing.train), Chunks(nothing.evaluation)
    splits = [
        (split, for_evaluation)
        for sources, for_evaluation in ((plan.train, False), (plan.evaluation, True))
        for split in share(sources, collective.rank(), collective.world_size())
    ]

    done, total = 0, sum(split.stop - split.start for split, _ in splits)
    work = (
        (split.source.table.file, split.portions(), partial(splitter.sort, split.source, for_evaluation=for_evaluation))
        for split, for_evaluation in splits
    )
    for block in in_threads(work, threads):
        train.add(block.train)
        evaluation.add(block.evaluation)
        tally.add(block.tally)
        advance(done := min(done + block.size, total), total)
    pa.default_memory_pool().release_unused()  # It keeps some 40 MB for each thread that has decoded Parquet.
    return _Read(train.finish(), evaluation.finish(), tally, splitter)


def _count(read: _Read, tally: Tally, plan: Plan) -> result.RowCounts:
    counts = collective.all_gather((sum(map(len, read.train)), sum(map(len, read.evaluation))))
    train, evaluation = (sum(side) for side in zip(*counts, strict=True))
    weights = [float(rows.weight.sum()) for rows in read.train if rows.weight is not None]
    if train and plan.feature_plan.weight and not sum(collective.all_gather(sum(weights))):
        raise invalid_data(f"data.weight: {plan.feature_plan.weight!r} is 0 in every training row")
    dropped = dict(sorted(tally.dropped.items()))
    if not (train and evaluation):
        why = ", ".join(f"{count:,} for {reason}" for reason, count in dropped.items())
        other = f"all {train + evaluation:,} went to the other side; " if train + evaluation else ""
        fields = "data.split and data.filter" if plan.spec.data.split and other else "the files and data.filter"
        raise invalid_data(
            f"no rows are left to {'evaluate' if train else 'train'} on: {other}"
            f"{f'dropped were {why}' if why else 'none was dropped'}; check {fields}"
        )
    return result.RowCounts(train=train, evaluation=evaluation, dropped=tally.dropped.total(), dropped_by=dropped)


def _agree(read: _Read, plan: Plan) -> result.Signature:
    signature, sides = plan.feature_plan.signature, (read.train, read.evaluation)
    features = list(signature.features)
    for position, feature in enumerate(features):
        if provisional := read.splitter.vocabularies.get(feature.name):
            declared = feature.column in plan.feature_plan.declared_categorical
            features[position] = categories.agree_on_feature(feature, position, provisional, *sides, declared)
    classes = None
    if task_named(signature.task).has_classes:
        positive, declared = plan.spec.data.positive_label, signature.label in plan.feature_plan.declared_categorical
        classes = categories.agree_on_classes(signature.label, positive, read.splitter.classes, *sides, declared)
    return signature.model_copy(update={"features": features, "classes": classes})
