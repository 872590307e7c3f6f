"""Sets the current model beside the new one, on the evaluation rows that neither was trained on."""

import math
from collections.abc import Sequence

from xgbjob import limits
from xgbjob.arrays import Array
from xgbjob.baseline import BaselinePlan
from xgbjob.dataset import exposure
from xgbjob.dataset.loading import Shard
from xgbjob.distributed import collective
from xgbjob.evaluation.gate import Incomparable
from xgbjob.evaluation.tasks import task_named
from xgbjob.features.vocabulary import Vocabulary
from xgbjob.training.scoring import Predicted, evaluate
from xgbjob_api.result import Baseline, Result

# A GPU's predictions differ from a CPU's in their last digits.
_SAME_METRIC = 1e-5


def compare(ours: Predicted, shard: Shard, plan: BaselinePlan, min_rows: int) -> Baseline | Incomparable | None:
    """All workers call it together, and only the first gets an answer."""
    current, new = plan.result, shard.signature
    classes = Vocabulary(new.classes or ()).respelt(current.signature.classes or ())
    if new.classes and len({*map(str, new.classes)} & {*classes}) < 2:
        return Incomparable(current.run_id, "has other classes")
    for column, count in shard.unreadable_to_baseline.most_common(1):
        if count > max(1, limits.UNREADABLE_SHARE * shard.counts.evaluation):
            return Incomparable(current.run_id, f"cannot read column {column!r} in {count:,} of these evaluation rows")
    translated = task_named(new.task).translated
    theirs = [
        (batch, translated(batch.baseline, classes, new.classes)) for batch, _ in ours if batch.baseline is not None
    ]
    unseen = exposure.unseen([batch.exposure for batch, _ in ours if batch.exposure is not None], plan, min_rows)
    rows = sum(collective.all_gather(sum(int(each.sum()) for each in unseen)))
    if rows < shard.counts.evaluation and not _are_its_evaluation_rows(theirs, shard, current):
        baseline, compared_with = (evaluate(_among(each, unseen), new) for each in (theirs, ours))
    else:
        rows, baseline, compared_with = shard.counts.evaluation, evaluate(theirs, new), None
    if not rows:
        return Incomparable(current.run_id, "was trained on all these evaluation rows")
    if not baseline:
        return None
    others = compared_with.metrics if compared_with else None
    return Baseline(run_id=current.run_id, metrics=baseline.metrics, rows=rows, compared_with=others)


def _among(predicted: Predicted, chosen: Sequence[Array]) -> Predicted:
    pairs = zip(predicted, chosen, strict=True)
    return [(batch.where(rows), predictions[rows]) for (batch, predictions), rows in pairs if rows.any()]


def _are_its_evaluation_rows(theirs: Predicted, shard: Shard, current: Result) -> bool:
    """A model that recorded no inputs shows which rows it was evaluated on by scoring just what it scored then."""
    if current.inputs_uri or current.rows.evaluation != shard.counts.evaluation:
        return False
    scored = evaluate(theirs, shard.signature)
    now = collective.broadcast(lambda: scored.metrics if scored else {})
    return all(
        math.isclose(now.get(name, math.nan), then, rel_tol=_SAME_METRIC) for name, then in current.metrics.items()
    )
