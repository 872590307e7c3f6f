"""Makes a worker's shard: its share of the rows, in codes and groups that all workers agree on."""

import gc
from collections import Counter
from dataclasses import asdict, dataclass
from functools import partial

from xgbjob.dataset import balancing, categories, queries
from xgbjob.dataset.reading import Share, read_share
from xgbjob.dataset.replanning import Replanned
from xgbjob.dataset.spool import Spool
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob.evaluation.tasks import task_named
from xgbjob.features.revision import rounding_warnings
from xgbjob.features.vocabulary import TooManyCategories
from xgbjob.model.lineage import RowSample
from xgbjob.plan import Plan
from xgbjob.progress import Advance
from xgbjob_api.faults import invalid_data
from xgbjob_api.result import RowCounts, Signature


@dataclass(frozen=True)
class Shard:
    train: BatchStore
    evaluation: BatchStore
    signature: Signature
    """With the categories and classes that all workers agreed on."""
    counts: RowCounts
    """Over all workers, as is the next."""
    unreadable_values: dict[str, int]
    unreadable_to_baseline: Counter[str]
    training_rows: RowSample | None
    warnings: tuple[str, ...] = ()


def load(plan: Plan, spool: Spool, threads: int, advance: Advance) -> Shard:
    while True:
        try:
            return _load(plan, spool, threads, advance)
        except Replanned as replanned:
            plan = replanned.plan
        gc.collect()


def _load(plan: Plan, spool: Spool, threads: int, advance: Advance) -> Shard:
    try:
        share = read_share(plan, partial(BatchStore, spool=spool, threads=threads), threads, advance)
        share.train.flush()
        share.evaluation.flush()
        counts = _count(share, plan)
        signature, warnings = _agree(share, plan)
    except TooManyCategories as error:
        raise categories.too_many(error.args[0], plan.feature_plan.signature.label) from None

    train, evaluation = share.train, share.evaluation
    if task_named(plan.spec.task).has_queries:
        train, evaluation = queries.group_by_query(train), queries.group_by_query(evaluation)
        if plan.spec.data.split:
            queries.check_apart(train, evaluation)
    elif balancing.is_needed(train, plan.spec):
        train = balancing.round_robin(train)
    warnings += rounding_warnings(plan.feature_plan, share.counts.evidence)
    training_rows = share.trained_on.of_all_workers(plan.feature_plan.hashed)
    unreadable = share.counts.unreadable_values, share.counts.unreadable_to_baseline
    return Shard(train, evaluation, signature, counts, *unreadable, training_rows, warnings)


def _count(share: Share, plan: Plan) -> RowCounts:
    dropped = dict(sorted(share.counts.dropped.items()))
    counts = collective.all_gather((len(share.train), len(share.evaluation)))
    train, evaluation = (sum(side) for side in zip(*counts, strict=True))
    weights = [float(batch.weight.sum()) for batch in share.train.without_features() if batch.weight is not None]
    if train and plan.feature_plan.weight and not sum(collective.all_gather(sum(weights))):
        raise invalid_data(f"data.weight: {plan.feature_plan.weight!r} is 0 in every training row")
    if not (train and evaluation):
        why = ", ".join(f"{count:,} for {reason}" for reason, count in dropped.items())
        other = f"all {train + evaluation:,} went to the other side; " if train + evaluation else ""
        fields = "data.split and data.filter" if plan.spec.data.split and other else "the files and data.filter"
        raise invalid_data(
            f"no rows are left to {'evaluate' if train else 'train'} on: {other}"
            f"{f'dropped were {why}' if why else 'none was dropped'}; check {fields}"
        )
    return RowCounts(train=train, evaluation=evaluation, dropped=sum(dropped.values()), dropped_by=dropped)


def _agree(share: Share, plan: Plan) -> tuple[Signature, tuple[str, ...]]:
    """Also has both stores give the agreed codes."""
    signature, declared = plan.feature_plan.signature, plan.feature_plan.declared_categorical
    features, vocabularies = list(signature.features), share.splitter.vocabularies
    provisional = {at: vocabularies[each.name] for at, each in enumerate(features) if each.name in vocabularies}
    feature_codes = {}
    for at, counts in categories.count_codes(share.train, provisional).items():
        names = categories.agree_on_feature(features[at].column, provisional[at], counts, declared)
        feature_codes[at] = categories.final_codes(provisional[at], names)
        # XGBoost cannot take a feature with no category at all.
        features[at] = features[at].model_copy(update={"categories": names or [""]})
    classes, label_codes = None, None
    if task_named(signature.task).has_classes:
        labels, positive = share.splitter.classes, plan.spec.data.positive_label
        classes = categories.agree_on_classes(
            signature.label, positive, labels, share.train, share.evaluation, declared
        )
        label_codes = categories.final_codes(labels, classes)
    warnings = categories.unseen_warnings(share.evaluation, features, provisional, feature_codes)
    for store in (share.train, share.evaluation):
        store.recode(feature_codes, label_codes)
    if (split := signature.hash_split) and share.dealing:
        split = split.model_copy(update=asdict(share.dealing))
    return signature.model_copy(update={"features": features, "classes": classes, "hash_split": split}), warnings
