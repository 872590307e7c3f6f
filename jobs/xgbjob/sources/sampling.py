"""The sampled rows of a source, kept so that no column is fetched twice."""

from collections.abc import Mapping
from itertools import chain, islice

import polars as pl

from xgbjob.sources.columns import Columns
from xgbjob.sources.source import Source, concatenate


class SourceSample:
    """The same rows of each column, in the source's order: its first rows, and of a large CSV file some later runs."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._columns: dict[int, pl.Series] = {}

    def columns(self, positions: Mapping[str, int]) -> Columns:
        """The values as they are stored. Those not yet sampled are fetched in one pass."""
        wanted = set(positions.values())
        self._fetch(wanted - self._columns.keys())
        # Whether a line of a CSV file is taken for a repeated header can depend on the columns that are read.
        if len({self._columns[at].len() for at in wanted}) > 1:
            self._fetch(wanted)
        return {name: self._columns[at] for name, at in positions.items()}

    def longer(self, positions: Mapping[str, int]) -> Columns:
        """The source's first block instead, if that has more rows. It is not kept."""
        sampled, wanted = self.columns(positions), sorted(set(positions.values()))
        splits = self._source.sequential().splits(wanted, range(self._source.weight))
        block = concatenate(list(islice(chain.from_iterable(split.read() for split in splits), 1)), wanted)
        return {name: max(sampled[name], block.columns[at], key=len) for name, at in positions.items()}

    def _fetch(self, positions: set[int]) -> None:
        if positions:
            self._columns |= self._source.sample(sorted(positions)).columns
