"""Splits a block's rows into training rows, evaluation rows and dropped ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from xgbjob import limits
from xgbjob.arrays import Array
from xgbjob.baseline import BaselinePlan
from xgbjob.dataset.batch import Batch
from xgbjob.dataset.exposure import Baseline
from xgbjob.dataset.records import BlockIndex, RecordNumbers, RowKeys, id_keys
from xgbjob.evaluation.tasks import task_named
from xgbjob.features.expressions import empty_columns
from xgbjob.features.feature_plan import FILTER, check_field
from xgbjob.features.hashing import FOLD_SALT, Hashes, draws, is_for_evaluation, of_records, row_hashes
from xgbjob.features.matrix import matrix
from xgbjob.features.vocabulary import GrowingVocabulary
from xgbjob.plan import Plan
from xgbjob.sources.columns import Columns, as_numbers, finite, is_from
from xgbjob.sources.counts import ReadCounts
from xgbjob.sources.evidence import Evidence
from xgbjob.sources.reader import Reader, TypedBlock
from xgbjob.sources.source import Block


@dataclass(frozen=True)
class SplitBlock:
    index: BlockIndex
    train: Batch
    evaluation: Batch
    counts: ReadCounts
    keys: RowKeys
    trained_on: Hashes | None
    """The hashes of the training rows' values."""


class RowSplitter:
    """Safe to use from several threads."""

    def __init__(self, plan: Plan, numbers: Mapping[BlockIndex, RecordNumbers]) -> None:
        """Without `numbers`, equal rows are taken for one record."""
        self._spec, self._feature_plan, self._numbers = plan.spec, plan.feature_plan, numbers
        self._signature = signature = plan.feature_plan.signature
        self._task = task_named(signature.task)
        self._baseline = Baseline(plan.baseline) if isinstance(plan.baseline, BaselinePlan) else None
        self.classes = GrowingVocabulary(signature.label, limits.CLASSES)
        self.vocabularies = {
            feature.name: GrowingVocabulary(feature.column, limits.CATEGORIES)
            for feature in signature.features
            if feature.categories is not None
        }

    def empty(self) -> tuple[Batch, Batch]:
        """No training rows and no evaluation rows, in arrays of the right shapes and types."""
        columns = self._with_derived(empty_columns(self._signature.columns), 0)
        train, evaluation, _ = self._partition(columns, np.empty(0, np.uint64), for_evaluation=False)
        if self._baseline:
            predictions = self._baseline.scorer.predict(empty_columns(self._baseline.scorer.kinds), 0)
            evaluation = replace(evaluation, baseline=predictions, exposure=np.empty(0, np.int8))
        return train, evaluation

    def split(self, reader: Reader, block: Block, for_evaluation: bool) -> SplitBlock:
        typed = reader.convert(block, self._signature.columns)
        columns = self._with_derived(typed.columns, block.height)
        keep, counts = self._filter_rows(reader, block, typed, columns)
        as_read = self._feature_plan.hashed_as_read
        hashed = [(typed.columns if as_read else columns)[name] for name in self._feature_plan.hashed]
        if not keep.all():
            columns, hashed = (
                {name: each.filter(keep) for name, each in columns.items()},
                [c.filter(keep) for c in hashed],
            )
        kept, numbers = np.flatnonzero(keep.to_numpy()), self._numbers.get(block.index, RecordNumbers())
        hashes = None if for_evaluation else row_hashes(hashed, len(kept))
        train, evaluation, is_evaluated = self._partition(
            columns, None if hashes is None else of_records(hashes, numbers.own), for_evaluation
        )
        keys = RowKeys(keep, hashes if as_read and self._spec.splits_by_hash else None)
        if reader.record_id is not None:
            keys = replace(keys, ids=id_keys(block.columns[reader.record_id].filter(keep)))
        if reader.baseline and (baseline := self._baseline):
            theirs = reader.baseline.convert(block.take(kept[is_evaluated]), baseline.scorer.kinds)
            if theirs.irregular:
                others = pl.Series(np.isin(np.arange(block.height), kept[is_evaluated], invert=True))
                counts.unreadable_to_baseline = theirs.unreadable() - typed.ignoring(others).unreadable()
            rows = theirs.columns
            records, height = None if numbers.baseline is None else numbers.baseline[is_evaluated], len(evaluation)
            evaluation = replace(
                evaluation,
                baseline=baseline.scorer.predict(rows, height),
                exposure=baseline.exposure(rows, height, reader.source.location, not for_evaluation, records),
            )
            if baseline.numbers_records and not self._numbers:
                rows = reader.baseline.convert(block.take(kept), baseline.scorer.kinds).columns
                keys = replace(keys, baseline_hashes=baseline.hashes(rows, len(kept)))
        trained_on = hashes[~is_evaluated] if as_read and hashes is not None else None
        return SplitBlock(block.index, train, evaluation, counts, keys, trained_on)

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
        counts.evidence = Evidence.of(reader, block, typed, self._signature.features, columns)
        for reason, good in conditions.items():
            if dropped := int((keep & ~good).sum()):
                counts.dropped[reason] += dropped
                keep &= good
        return keep, counts

    def _partition(self, columns: Columns, hashes: Hashes | None, for_evaluation: bool) -> tuple[Batch, Batch, Array]:
        """The training rows, the evaluation rows, and which rows are the latter."""
        rows, split, seed = self._rows(columns), self._spec.data.split, self._spec.seed
        is_evaluated, order = np.full(len(rows), for_evaluation), None
        if after := self._feature_plan.after:
            order = as_numbers(columns[after[0]])
            is_evaluated = is_from(columns[after[0]], after[1])
        elif hashes is not None:
            order = draws(hashes, seed, FOLD_SALT) if self._spec.has_folds else None
            if split and split.fraction:
                is_evaluated = is_for_evaluation(hashes, seed, split.fraction)
        # Training keeps what XGBoost takes. Metrics use the label's full precision.
        train = replace(rows, label=rows.label.astype(np.float32), order=order if self._spec.has_folds else None)
        return train.where(~is_evaluated), rows.where(is_evaluated), is_evaluated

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
