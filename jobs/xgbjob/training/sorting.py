"""Sorts a block's rows into training rows, evaluation rows and dropped ones."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from xgbjob import limits
from xgbjob.features.blueprint import check_field
from xgbjob.features.formulas import empty_columns
from xgbjob.features.hashing import FOLD_SALT, SPLIT_SALT, draws, row_hashes
from xgbjob.features.matrix import matrix
from xgbjob.features.vocabulary import GrowingVocabulary
from xgbjob.plan import Plan
from xgbjob.reading.sources import Columns, Source
from xgbjob.reading.table import Block
from xgbjob.tasks import task_named
from xgbjob.training.rows import Rows
from xgbjob.training.tally import Tally


@dataclass(frozen=True)
class Sorted:
    train: Rows
    evaluation: Rows
    tally: Tally
    size: int


class Sorter:
    """Safe to use from several threads."""

    def __init__(self, plan: Plan) -> None:
        self._spec, self._blueprint = plan.spec, plan.blueprint
        self._signature = signature = plan.blueprint.signature
        self._task = task_named(signature.task)
        self._has_folds = plan.spec.tuning.strategy != "none" or plan.spec.early_stopping_rounds is not None
        self.classes = GrowingVocabulary(signature.label, limits.CLASSES)
        self.vocabularies = {
            feature.name: GrowingVocabulary(feature.column, limits.CATEGORIES)
            for feature in signature.features
            if feature.categories is not None
        }

    def nothing(self) -> Sorted:
        """No rows, in arrays of the right shapes and types."""
        return self._sort(empty_columns(self._signature.columns), Block({}, 0, 0), Tally(), for_evaluation=False)

    def sort(self, source: Source, block: Block, for_evaluation: bool) -> Sorted:
        batch = source.batch(block, self._signature.columns)
        return self._sort(batch.columns, block, Tally.of(str(source.table.file), block, batch), for_evaluation)

    def _sort(self, read: Columns, block: Block, tally: Tally, for_evaluation: bool) -> Sorted:
        blueprint, split = self._blueprint, self._spec.data.split
        columns = blueprint.formulas.extended(read, blueprint.derived, block.height)
        hashed = [columns[name] for name in blueprint.key] if blueprint.key else [read[n] for n in blueprint.values]

        keep = pl.repeat(True, block.height, eager=True)
        for reason, good in self._conditions(columns, block).items():
            if dropped := int((keep & ~good).sum()):
                tally.dropped[reason] += dropped
                keep &= good
        if tally.dropped:
            columns = {name: column.filter(keep) for name, column in columns.items()}
            hashed = [column.filter(keep) for column in hashed]
        rows = self._rows(columns)

        if blueprint.after:
            order = columns[blueprint.after[0]].to_physical().cast(pl.Float64).to_numpy()
            to_evaluation = order >= blueprint.after[1]
        else:
            has_folds = self._has_folds and not for_evaluation
            hashes = row_hashes(hashed if split or has_folds else [], len(rows) if split or has_folds else 0)
            order = draws(hashes, self._spec.seed, FOLD_SALT) if has_folds else np.zeros(len(rows))
            to_evaluation = np.full(len(rows), for_evaluation)
            if split and split.fraction:
                to_evaluation = draws(hashes, self._spec.seed, SPLIT_SALT) < split.fraction

        def side(of: Rows, chosen: np.ndarray) -> Rows:
            return of if chosen.all() else of[np.flatnonzero(chosen)]

        # Training keeps what XGBoost takes. Metrics use the label's full precision.
        training = replace(rows, label=rows.label.astype(np.float32), order=order if self._has_folds else None)
        return Sorted(side(training, ~to_evaluation), side(rows, to_evaluation), tally, block.size)

    def _conditions(self, columns: Columns, block: Block) -> Columns:
        """A dropped row is counted under the first of these that it fails."""
        blueprint, label = self._blueprint, columns[self._signature.label]
        conditions = {} if block.malformed is None else {"tooManyFields": ~block.malformed}
        conditions["missingLabel"] = label.is_not_null()
        if label.dtype.is_float():
            conditions["missingLabel"] = label.cast(pl.Float32).is_finite().fill_null(False)
        for reason, sql in blueprint.checks.items():
            conditions[reason] = blueprint.formulas.holds(sql, check_field(reason), columns, block.height)
        if blueprint.weight:
            weight = columns[blueprint.weight].cast(pl.Float32)
            conditions["badWeight"] = ((weight >= 0) & weight.is_finite()).fill_null(False)
        if blueprint.group:
            conditions["missingGroup"] = columns[blueprint.group].is_not_null()
        if blueprint.after:
            conditions["missingSplitTime"] = columns[blueprint.after[0]].is_not_null()
        return conditions

    def _rows(self, columns: Columns) -> Rows:
        blueprint, label = self._blueprint, columns[self._signature.label]
        labels = (self.classes.codes(label) if self._task.has_classes else label).cast(pl.Float64).to_numpy()
        self._task.check_labels(labels, self._signature.label)
        return Rows(
            matrix(self._signature.features, columns, self.vocabularies),
            labels,
            weight=columns[blueprint.weight].cast(pl.Float32).to_numpy() if blueprint.weight else None,
            query=row_hashes([columns[blueprint.group]], len(labels))
            if blueprint.group and self._task.has_queries
            else None,
        )
