"""What the sources that are one file have in common: the file's size is their weight, and folders add columns."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import polars as pl

from xgbjob import limits
from xgbjob.sources.source import Block, Schema, Source, Split, all_of_type
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import invalid_data

_SMALL_FILE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class FileSource(Source):
    file: InputFile
    stored: Schema
    """Of the columns that the file itself holds."""

    @abstractmethod
    def _stored_splits(self, positions: Sequence[int], part: range) -> Iterator[Split]: ...

    @abstractmethod
    def _stored_sample(self, positions: Sequence[int]) -> Block: ...

    @property
    def location(self) -> str:
        return str(self.file)

    @property
    def schema(self) -> Schema:
        if not (added := tuple(name for name, _ in self.file.partition)):
            return self.stored
        names, types = self.stored.names + added, self.stored.types + all_of_type("string", len(added))
        return replace(self.stored, names=names, types=types, partitions=len(added))

    @property
    def fingerprint(self) -> object:
        return self.file.fingerprint

    @property
    def weight(self) -> int:
        return self.file.size

    def splits(self, positions: Sequence[int], part: range) -> Iterator[Split]:
        def read(split: Split) -> Iterator[Block]:
            return (self._with_partition(block, positions) for block in split.read())

        for split in self._stored_splits(self._stored_among(positions), part):
            yield Split(split.weight, partial(read, split))

    def sample(self, positions: Sequence[int]) -> Block:
        return self._with_partition(self._stored_sample(self._stored_among(positions)), positions)

    def prefetched(self) -> Self:
        is_small = self.file.is_remote and self.file.size < _SMALL_FILE_BYTES
        return replace(self, file=self.file.downloaded()) if is_small else self

    def _stored_among(self, positions: Sequence[int]) -> list[int]:
        return [at for at in positions if at < len(self.stored.names)]

    def _with_partition(self, block: Block, positions: Sequence[int]) -> Block:
        added = {
            at: pl.repeat(value, block.height, dtype=pl.String, eager=True)
            for at, (_, value) in enumerate(self.file.partition, start=len(self.stored.names))
            if at in positions
        }
        return replace(block, columns=block.columns | added)


def check_width(file: InputFile, columns: int) -> None:
    if columns > limits.COLUMNS:
        raise invalid_data(f"{file} has {columns:,} columns; the limit is {limits.COLUMNS:,}")
