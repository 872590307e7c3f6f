"""Finds a column that tells records apart where the label and the features cannot."""

from collections.abc import Sequence

import polars as pl

from xgbjob.sources.catalog import Catalog
from xgbjob.sources.columns import Columns

_MAX_COLUMNS = 64
_NEARLY_ALL = 0.9
_MAX_COPIES = 10
_VALUE_PAIRS_PER_ROW = 20


def is_few_valued(catalog: Catalog, hashed: Sequence[str]) -> bool:
    """Whether, by a sample, two records could well be equal in all these columns."""
    sample = _largest(catalog.sample(hashed[:_MAX_COLUMNS]))
    rows, (second, most) = _distinct(sample), sorted([1, 1, *(column.n_unique() for column in sample.values())])[-2:]
    return most < _NEARLY_ALL * rows and most * second < _VALUE_PAIRS_PER_ROW * rows


def find_record_id(catalog: Catalog, hashed: Sequence[str], others: Sequence[str]) -> str | None:
    """The first of `others` that all files have, and whose value is repeated only where the whole row is."""
    candidates = [name for name in others[:_MAX_COLUMNS] if _is_in_all(catalog, name)]
    sample = _largest(catalog.sample([*hashed[:_MAX_COLUMNS], *candidates])) if candidates else {}
    values = {name: sample[name] for name in hashed[:_MAX_COLUMNS] if name in sample}
    rows = _distinct(values)
    for name in (name for name in candidates if name in sample):
        height, ids = sample[name].len(), sample[name].drop_nulls().n_unique()
        if ids * _MAX_COPIES < height or ids < _NEARLY_ALL * rows:
            continue
        records = _distinct(values | {name: sample[name]})
        # A column that only follows from the others, as a name does from a code, tells no equal rows apart.
        if ids >= _NEARLY_ALL * records and (records > rows or rows == height):
            return name
    return None


def _is_in_all(catalog: Catalog, name: str) -> bool:
    return all(catalog.position(source, name) is not None for source in catalog.one_per_schema)


def _largest(samples: Sequence[Columns]) -> Columns:
    return max(samples, key=lambda sample: max(map(len, sample.values()), default=0))


def _distinct(columns: Columns) -> int:
    return pl.DataFrame(list(columns.values()), schema=list(map(str, range(len(columns))))).n_unique() if columns else 0
