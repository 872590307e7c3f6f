"""Which evaluation rows the current model was trained on. It would score better on those than it deserves."""

import math
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from xgbjob.arrays import Array
from xgbjob.baseline import BaselinePlan, Origin
from xgbjob.distributed import collective
from xgbjob.features.hashing import Hashes, is_for_evaluation, of_records, row_hashes
from xgbjob.sources.columns import Columns, is_from

_NEGLIGIBLE_OVERLAP = 0.01
# How far chance may exceed its estimate, which is itself from a sample.
_MARGIN = 1.25
_STANDARD_ERRORS = 4


class Exposure(IntEnum):
    HELD_OUT = 0
    TRAINED_ON = 1
    PRESUMED_NEW = 2
    """In a new file that may be a new export of the old rows, on the side that the model's split trains on."""
    # The last three are in new or changed files, and go by the model's sample of its training rows.
    NOT_IN_SAMPLE = 3
    IN_SAMPLE = 4
    BEYOND_SAMPLE = 5


class Baseline:
    """Safe to use from several threads."""

    def __init__(self, plan: BaselinePlan) -> None:
        self.scorer = plan.scorer()
        self._plan, self._split = plan, plan.result.signature.hash_split
        self.numbers_records = bool(self._split and self._split.rows_per_record)
        """Whether its split dealt equal rows separately."""
        self._sampled = plan.training_rows.decoded() if plan.training_rows else None

    def hashes(self, read: Columns, height: int) -> Hashes:
        """Those that the model's split by fraction went by."""
        assert self._split
        columns = read if self._split.as_read else self.scorer.with_derived(read, height)
        return row_hashes((columns[name] for name in self._split.columns), height)

    def exposure(self, read: Columns, height: int, location: str, is_split: bool, records: Array | None) -> Array:
        """`is_split` is whether this run splits the file. `records` number equal rows, as the model's split did."""
        origin = self._plan.origins[location]
        if origin == Origin.EVALUATION:
            return np.full(height, Exposure.HELD_OUT, np.int8)
        if self._sampled is not None:
            otherwise = self._by_sample(read, height, origin)
        elif origin != Origin.NEW:
            otherwise = np.full(height, Exposure.TRAINED_ON)
        else:
            in_doubt = is_split and (self._split or self._plan.after)
            otherwise = np.full(height, Exposure.PRESUMED_NEW if in_doubt else Exposure.HELD_OUT)
        return np.where(self._split_held_out(read, height, records), Exposure.HELD_OUT, otherwise).astype(np.int8)

    def _split_held_out(self, read: Columns, height: int, records: Array | None) -> Array:
        if split := self._split:
            return is_for_evaluation(of_records(self.hashes(read, height), records), split.seed, split.fraction)
        if after := self._plan.after:
            return is_from(self.scorer.with_derived(read, height)[after[0]], after[1])
        return np.zeros(height, bool)

    def _by_sample(self, read: Columns, height: int, origin: Origin) -> Array:
        sample = self._plan.training_rows
        assert sample
        assert self._sampled is not None
        hashes = row_hashes((read[name] for name in sample.columns), height)
        is_beyond = hashes > np.uint64(sample.limit)
        is_found = np.zeros(height, bool)
        is_found[~is_beyond] = np.isin(hashes[~is_beyond], self._sampled)
        if origin == Origin.TRAINING:
            return np.where(is_beyond | is_found, Exposure.TRAINED_ON, Exposure.HELD_OUT)
        return np.select([is_beyond, is_found], [Exposure.BEYOND_SAMPLE, Exposure.IN_SAMPLE], Exposure.NOT_IN_SAMPLE)


def unseen(exposures: Sequence[Array], plan: BaselinePlan, min_rows: int) -> list[Array]:
    """For each of a worker's batches, the rows on which a comparison is fair. All workers call it together."""
    own = sum((np.bincount(each, minlength=len(Exposure)) for each in exposures), np.zeros(len(Exposure), int))
    counts = np.sum(collective.all_gather(own), axis=0)
    fair = [Exposure.HELD_OUT, Exposure.NOT_IN_SAMPLE]
    found, others = counts[Exposure.IN_SAMPLE], counts[Exposure.NOT_IN_SAMPLE]
    by_chance = (plan.training_rows.repeated if plan.training_rows else 0) * (found + others)
    # Leaving out rows that are found by chance would leave those whose features the model met with another label.
    if found <= min(_MARGIN * by_chance + _STANDARD_ERRORS * math.sqrt(by_chance), others):
        fair += [Exposure.IN_SAMPLE, Exposure.BEYOND_SAMPLE]
    elif found <= _NEGLIGIBLE_OVERLAP * others:
        fair.append(Exposure.BEYOND_SAMPLE)
    if counts[fair].sum() < min_rows:
        fair.append(Exposure.PRESUMED_NEW)
    return [np.isin(each, fair) for each in exposures]
