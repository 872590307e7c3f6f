"""A typed source as a job can use it: lists as a column for each position, bytes as text, dates on the calendar."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import polars as pl

from xgbjob import limits
from xgbjob.sources import vectors
from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.calendar import within_calendar
from xgbjob.sources.source import Block, ColumnType, Schema, Source, Split
from xgbjob_api.faults import invalid_data

_BLOCK_CELLS = 2**22
_SEARCHED_SOURCES = 16


@dataclass(frozen=True)
class _Mapping:
    schema: Schema
    origins: tuple[tuple[int, int | None], ...]
    """For each column, its position in the stored schema, and its index in a list."""
    lengths: dict[int, int]
    """Of the lists, by position in the stored schema."""


@dataclass(frozen=True)
class FlatSource(Source):
    """The columns as they are stored follow those of the schema."""

    source: Source
    mapping: _Mapping

    @property
    def location(self) -> str:
        return self.source.location

    @property
    def schema(self) -> Schema:
        return self.mapping.schema

    @property
    def fingerprint(self) -> object:
        return self.source.fingerprint

    @property
    def weight(self) -> int:
        return self.source.weight

    @property
    def originals(self) -> dict[int, str]:
        return dict(enumerate(self.source.schema.names, len(self.schema.names)))

    def sequential(self) -> Self:
        return replace(self, source=self.source.sequential())

    def prefetched(self) -> Self:
        return replace(self, source=self.source.prefetched())

    def splits(self, positions: Sequence[int], part: range) -> Iterator[Split]:
        def read(split: Split) -> Iterator[Block]:
            return (flat for block in split.read() for flat in self._flattened(block, positions))

        for split in self.source.splits(self._stored(positions), part):
            yield Split(split.weight, partial(read, split))

    def sample(self, positions: Sequence[int]) -> Block:
        return next(self._flattened(self.source.sample(self._stored(positions)), positions))

    def _stored(self, positions: Sequence[int]) -> list[int]:
        origins = self.mapping.origins
        return sorted({origins[at][0] if at < len(origins) else at - len(origins) for at in positions})

    def _flattened(self, block: Block, positions: Sequence[int]) -> Iterator[Block]:
        """In parts, as a sparse vector takes little room until it is filled in."""
        origins, lengths = self.mapping.origins, self.mapping.lengths
        wanted: dict[int, dict[int | None, int]] = defaultdict(dict)
        for at in positions:
            if at < len(origins):
                wanted[origins[at][0]][origins[at][1]] = at
        width = sum(lengths.get(stored, 0) for stored in wanted)
        height = _BLOCK_CELLS // width if width else block.height
        for start in range(0, block.height or 1, height or 1):
            part = block if height >= block.height else block.slice(start, start + height)
            columns = {at: part.columns[at - len(origins)] for at in positions if at >= len(origins)}
            for stored, indices in wanted.items():
                column = part.columns[stored]
                values = self._elements(column, stored, list(indices)) if stored in lengths else [column]
                columns |= {at: self._usable(each, at) for at, each in zip(indices.values(), values, strict=True)}
            yield replace(part, columns=columns)

    def _elements(self, column: pl.Series, stored: int, indices: Sequence[int | None]) -> list[pl.Series]:
        name, length, found = self.source.schema.names[stored], self.mapping.lengths[stored], vectors.lengths(column)
        if len(others := found.filter(found != length)):
            raise invalid_data(
                f"{self}: column {name!r} has a list of {others[0]:,} values where {length:,} are expected; each"
                " position is a feature, so give all its lists one length, or list it in data.exclude"
            )
        try:
            return vectors.elements(column, length, [index or 0 for index in indices])
        except ValueError as error:
            raise invalid_data(f"{self}: column {name!r} has {error}") from None

    def _usable(self, column: pl.Series, at: int) -> pl.Series:
        if column.dtype != pl.Binary:
            return within_calendar(column)
        try:
            # A value of a fixed size is padded.
            return column.cast(pl.String).str.strip_chars_end("\0")
        except pl.exceptions.ComputeError:
            raise invalid_data(
                f"{self}: column {self.schema.names[at]!r} holds bytes that are not UTF-8 text; list it in data.exclude"
            ) from None


def flattened(sources: Sequence[Source], aliases: ColumnAliases, known: Mapping[str, int]) -> list[Source]:
    """A column's lists have the length that is `known` for it, or else that of the first."""
    lengths = {aliases.key(name): length for name, length in known.items()}
    holders: dict[str, list[tuple[Source, int]]] = defaultdict(list)
    for source in sources:
        for at, _ in source.schema.lists:
            holders[aliases.key(source.schema.names[at])].append((source, at))
    lengths |= {key: _first_length(found) for key, found in holders.items() if key not in lengths}

    @lru_cache
    def mapping(schema: Schema) -> _Mapping | None:
        return _mapping(schema, aliases, lengths) if schema.stored_as else None

    return [FlatSource(source, found) if (found := mapping(source.schema)) else source for source in sources]


def list_elements(sources: Sequence[Source]) -> dict[str, list[str]]:
    """The names that each column of lists has for its positions."""
    found: dict[str, list[str]] = {}
    for source in sources:
        if isinstance(source, FlatSource) and source.mapping.lengths:
            own, stored = defaultdict(list), source.source.schema.names
            for name, (at, index) in zip(source.schema.names, source.mapping.origins, strict=True):
                if index is not None:
                    own[stored[at]].append(name)
            found = own | found
    return found


def _first_length(holders: Sequence[tuple[Source, int]]) -> int:
    for source, at in holders[:: -(-len(holders) // _SEARCHED_SOURCES)]:
        for split in source.splits([at], range(source.weight)):
            for block in split.read():
                if len(found := vectors.lengths(block.columns[at]).drop_nulls()):
                    return int(found[0])
    return 0


def _mapping(schema: Schema, aliases: ColumnAliases, lengths: Mapping[str, int]) -> _Mapping:
    lists, taken, room = dict(schema.lists), set(map(aliases.key, schema.names)), limits.COLUMNS - len(schema.names)
    columns: list[tuple[str, ColumnType, str, tuple[int, int | None]]] = []
    expanded = {}
    for at, (name, column_type) in enumerate(zip(schema.names, schema.types, strict=True)):
        stored_as = schema.stored_as[at] if at < len(schema.stored_as) else "string"
        length = lengths.get(aliases.key(name), 0) if at in lists or column_type == "null" else 0
        if length > room + 1:
            stored_as = f"lists of {length:,} values, and the limit is {limits.COLUMNS:,} columns"
        elif length > 0:
            room, expanded[at] = room - length + 1, length
            is_free = taken.isdisjoint(aliases.key(f"{name}_{index}") for index in range(length))
            names = (f"{name}_{index}" if is_free else f"{name}[{index}]" for index in range(length))
            columns += [(each, lists.get(at, "null"), stored_as, (at, index)) for index, each in enumerate(names)]
            continue
        elif at in lists:
            stored_as = "only empty lists"
        columns.append((name, column_type, stored_as, (at, None)))
    names_, types, described, origins = zip(*columns, strict=True)
    return _Mapping(replace(schema, names=names_, types=types, stored_as=described, lists=()), origins, expanded)
