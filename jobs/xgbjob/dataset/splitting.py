"""Splits a block's rows into training rows, evaluation rows and dropped ones."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from xgbjob import limits
from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch
from xgbjob.evaluation.tasks import task_named
from xgbjob.features.expressions import empty_columns
from xgbjob.features.feature_plan import FILTER, check_field
from xgbjob.features.hashing import FOLD_SALT, draws, is_for_evaluation, row_hashes
from xgbjob.features.matrix import matrix
from xgbjob.features.vocabulary import GrowingVocabulary
from xgbjob.model.scorer import Scorer
from xgbjob.plan import Plan, current_scorer
from xgbjob.sources.columns import Columns, finite
from xgbjob.sources.counts import ReadCounts
from xgbjob.sources.reader import Reader, TypedBlock
from xgbjob.sources.source import Block


@dataclass(frozen=True)
class SplitBlock:
    train: Batch
    evaluation: Batch
    counts: ReadCounts


class RowSplitter:
    """Safe to use from several threads."""

    def __init__(self, plan: Plan) -> None:
        self._spec, self._feature_plan = plan.spec, plan.feature_plan
        self._signature = signature = plan.feature_plan.signature
        self._task = task_named(signature.task)
        self._has_folds = plan.spec.tuning.strategy != "none" or plan.spec.early_stopping_rounds is not None
        self._current = current_scorer(plan.current, signature) if plan.current else None
        self.classes = GrowingVocabulary(signature.label, limits.CLASSES)
        self.vocabularies = {
            feature.name: GrowingVocabulary(feature.column, limits.CATEGORIES)
            for feature in signature.features
            if feature.categories is not None
        }

    def empty(self) -> SplitBlock:
        """No rows, in arrays of the right shapes and types."""
        read = empty_columns(self._signature.columns)
        train, evaluation, _ = self._partition(read, self._with_derived(read, 0), pl.Series(dtype=pl.Boolean), False)
        if self._current:
            evaluation = _with_baseline(evaluation, self._current, empty_columns(self._current.kinds))
        return SplitBlock(train, evaluation, ReadCounts())

    def split(self, reader: Reader, block: Block, for_evaluation: bool) -> SplitBlock:
        typed = reader.convert(block, self._signature.columns)
        columns = self._with_derived(typed.columns, block.height)
        keep, counts = self._filter_rows(reader, block, typed, columns)
        train, evaluation, evaluated = self._partition(typed.columns, columns, keep, for_evaluation)
        if reader.baseline and self._current:
            theirs = reader.baseline.convert(block.take(evaluated), self._current.kinds)
            evaluation = _with_baseline(evaluation, self._current, theirs.columns)
        return SplitBlock(train, evaluation, counts)

    def _with_derived(self, read: Columns, height: int) -> Columns:
        return self._feature_plan.expressions.with_derived(read, self._feature_plan.derived, height)

    def _filter_rows(
        self, reader: Reader, block: Block, typed: TypedBlock, columns: Columns
    ) -> tuple[pl.Series, ReadCounts]:
        """Which rows are kept, and the account of the others."""
        conditions = self._conditions(columns, block)
        for rows in block.unusable.values():
            typed = typed.ignoring(rows)
        if FILTER in conditions:
            # A misread value of one of the filter's own columns may be why the row fails it.
            typed = typed.ignoring(~conditions[FILTER], except_columns=self._feature_plan.filtered_by)
        keep, counts = pl.Series(np.ones(block.height, dtype=bool)), ReadCounts.of(reader, block, typed)
        for reason, good in conditions.items():
            if dropped := int((keep & ~good).sum()):
                counts.dropped[reason] += dropped
                keep &= good
        return keep, counts

    def _partition(
        self, read: Columns, columns: Columns, keep: pl.Series, for_evaluation: bool
    ) -> tuple[Batch, Batch, Array]:
        """The training rows, the evaluation rows, and the latter's positions in the block."""
        hashed = {
            name: (read if self._feature_plan.hashed_as_read else columns)[name] for name in self._feature_plan.hashed
        }
        if not keep.all():
            columns, hashed = ({name: each.filter(keep) for name, each in some.items()} for some in (columns, hashed))
        rows = self._rows(columns)
        to_evaluation, order = self._assign(columns, hashed, len(rows), for_evaluation)
        # Training keeps what XGBoost takes. Metrics use the label's full precision.
        train = replace(rows, label=rows.label.astype(np.float32), order=order).where(~to_evaluation)
        return train, rows.where(to_evaluation), np.flatnonzero(keep.to_numpy())[to_evaluation]

    def _assign(
        self, columns: Columns, hashed: Columns, height: int, for_evaluation: bool
    ) -> tuple[Array, Array | None]:
        """Which rows are evaluation rows, and where each row falls among the folds."""
        split, seed = self._spec.data.split, self._spec.seed
        if after := self._feature_plan.after:
            times = columns[after[0]].to_physical().cast(pl.Float64).to_numpy()
            return times >= after[1], times if self._has_folds else None
        to_evaluation = np.full(height, for_evaluation)
        if not (split or self._has_folds):
            return to_evaluation, None
        hashes = row_hashes(hashed.values(), height)
        if split and split.fraction:
            to_evaluation = is_for_evaluation(hashes, seed, split.fraction)
        return to_evaluation, draws(hashes, seed, FOLD_SALT) if self._has_folds else None

    def _conditions(self, columns: Columns, block: Block) -> Columns:
        """A dropped row is counted under the first of these that it fails."""
        feature_plan, label = self._feature_plan, columns[self._signature.label]
        conditions = {reason: ~rows for reason, rows in block.unusable.items()}
        if (label := finite(label.cast(pl.Float32)) if label.dtype.is_float() else label).has_nulls():
            conditions["missingLabel"] = label.is_not_null()
        for reason, sql in feature_plan.checks.items():
            conditions[reason] = feature_plan.expressions.condition(sql, check_field(reason), columns, block.height)
        if feature_plan.weight:
            weight = columns[feature_plan.weight].cast(pl.Float32)
            conditions["badWeight"] = ((weight >= 0) & weight.is_finite()).fill_null(False)
        if feature_plan.group:
            conditions["missingGroup"] = columns[feature_plan.group].is_not_null()
        if feature_plan.after:
            conditions["missingSplitTime"] = columns[feature_plan.after[0]].is_not_null()
        return conditions

    def _rows(self, columns: Columns) -> Batch:
        feature_plan, label = self._feature_plan, columns[self._signature.label]
        labels = (self.classes.codes(label) if self._task.has_classes else label).cast(pl.Float64).to_numpy()
        self._task.check_labels(labels, self._signature.label)
        return Batch(
            matrix(self._signature.features, columns, self.vocabularies),
            labels,
            weight=columns[feature_plan.weight].cast(pl.Float32).to_numpy() if feature_plan.weight else None,
            query=row_hashes([columns[feature_plan.group]], len(labels))
            if feature_plan.group and self._task.has_queries
            else None,
        )


def _with_baseline(rows: Batch, current: Scorer, columns: Columns) -> Batch:
    """`columns` are these rows as the current model reads them."""
    return replace(rows, baseline=current.predict(columns, len(rows)), held_out=current.held_out(columns, len(rows)))
