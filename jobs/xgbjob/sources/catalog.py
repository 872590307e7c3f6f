"""Files as sources of named, typed columns: one set of names and kinds, whatever each file calls or makes them."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.inference import ColumnSample, kind_of
from xgbjob.sources.parse_options import TextProfile
from xgbjob.sources.table import Block, Portion, Table
from xgbjob.sources.values import ParseOptions, convert
from xgbjob_api.data import ColumnKind, Csv
from xgbjob_api.faults import invalid_data, suggest
from xgbjob_api.result import Signature

Columns = dict[str, pl.Series]
"""Not a DataFrame, whose column names can be patterns."""

_SAMPLED_PER_GROUP = 16


@dataclass(frozen=True)
class TypedBlock:
    columns: Columns
    irregular: dict[str, pl.DataFrame]
    """The values that were not plainly spelt, by column, as `values.convert` lists them."""

    def ignoring(self, rows: pl.Series, except_columns: Container[str] = ()) -> "TypedBlock":
        """Without the irregular values of rows that will not be used."""
        irregular = {
            name: o if name in except_columns else o.filter(~rows.gather(o["row"]))
            for name, o in self.irregular.items()
        }
        return TypedBlock(self.columns, irregular)


@dataclass(frozen=True)
class Source:
    table: Table
    places: Mapping[str, int]
    """Each column's position. Past the file's own columns come those of its folders."""
    parse_options: ParseOptions = ParseOptions()  # noqa: RUF009 (frozen)
    baseline_source: "Source | None" = None
    """The same table as another model reads it. A block holds the columns of both."""

    def uncut(self) -> "Source":
        return replace(self, table=self.table.uncut())

    @property
    def _positions(self) -> list[int]:
        places = {*self.places.values(), *(self.baseline_source.places.values() if self.baseline_source else ())}
        return sorted({place for place in places if place < len(self.table.names)})

    def _raw(self, block: Block) -> Columns:
        found = self.table.with_partition(block)
        return {name: found[place] for name, place in self.places.items()}

    def sample(self) -> Columns:
        return self._raw(self.table.sample(self._positions))

    def portions(self, start: int, stop: int) -> Iterator[Portion]:
        return self.table.portions(self._positions, start, stop)

    def convert(self, block: Block, kinds: Mapping[str, ColumnKind]) -> TypedBlock:
        read = {name: convert(raw, kinds[name], self.parse_options) for name, raw in self._raw(block).items()}
        return TypedBlock(
            {name: values for name, (values, _) in read.items()},
            {name: irregular for name, (_, irregular) in read.items() if irregular is not None},
        )


class Catalog:
    """The columns of a set of tables."""

    def __init__(self, tables: Sequence[Table], aliases: ColumnAliases, options: Csv) -> None:
        self.tables = tables
        self.aliases = aliases
        self._options = options
        self._samples: dict[int, dict[str, ColumnSample]] = defaultdict(dict)
        self._groups: dict[Hashable, list[int]] = defaultdict(list)
        for index, table in enumerate(tables):
            self._groups[table.group, tuple(name for name, _ in table.file.partition)].append(index)

    def with_aliases(self, aliases: ColumnAliases) -> "Catalog":
        return self if aliases == self.aliases else Catalog(self.tables, aliases, self._options)

    @property
    def one_per_schema(self) -> list[Table]:
        """One table for each different set of columns."""
        return [self.tables[members[0]] for members in self._groups.values()]

    @staticmethod
    def names_in(table: Table) -> list[str]:
        return [*table.names, *(name for name, _ in table.file.partition)]

    @cached_property
    def _sampled(self) -> list[int]:
        spread = (
            members[step * (len(members) - 1) // (_SAMPLED_PER_GROUP - 1)]
            for members in self._groups.values()
            for step in range(_SAMPLED_PER_GROUP)
        )
        return sorted(set(spread))

    def _places(self, table: Table, wanted: Sequence[str]) -> dict[str, int]:
        names = self.names_in(table)
        by_key = defaultdict(list)
        for place, name in enumerate(names):
            by_key[self.aliases.key(name)].append(place)
        places = {}
        for name in wanted:
            found = by_key[self.aliases.key(name)]
            found = [place for place in found if place < len(table.names)] or found
            found = [place for place in found if names[place] == name] or found
            if not found:
                raise invalid_data(f"{table.file} has no column {name!r}; {suggest(name, filter(None, names))}")
            if len(found) > 1:
                raise invalid_data(f"{table.file} has {len(found)} columns called {name!r}; rename one, or exclude it")
            places[name] = found[0]
        return places

    def _sample(self, wanted: Sequence[str]) -> None:
        for index in self._sampled:
            table, have = self.tables[index], self._samples[index]
            if new := [name for name in wanted if name not in have]:
                for name, raw in Source(table, self._places(table, new)).sample().items():
                    if raw.dtype.is_nested() or raw.dtype == pl.Binary:
                        raise invalid_data(f"{table.file}: column {name!r} holds {raw.dtype}; list it in data.exclude")
                    have[name] = ColumnSample(name, raw, self._options)

    def kinds(self, wanted: Sequence[str]) -> dict[str, ColumnKind]:
        self._sample(wanted)
        return {name: kind_of(self._samples[index][name] for index in self._sampled) for name in wanted}

    def has_long_integers(self, name: str) -> bool:
        return any(self._samples[index][name].has_long_integers for index in self._sampled)

    def sources(self, kinds: Mapping[str, ColumnKind], trained: Signature | None = None) -> list[Source]:
        """A source of these columns for each table, in the tables' order."""
        self._sample(list(kinds))
        profiles = {
            index: TextProfile.of([(self._samples[index][name], kind) for name, kind in kinds.items()])
            for index in self._sampled
        }
        sources = {}
        for members in self._groups.values():
            places = self._places(self.tables[members[0]], list(kinds))
            group = sum((profiles[index] for index in members if index in profiles), TextProfile())
            usual = None
            for index in members:
                table = self.tables[index]
                if index in profiles:
                    parse_options = profiles[index].parse_options(group, self._options, table, trained)
                else:
                    parse_options = usual = usual or group.parse_options(group, self._options, table, trained)
                sources[index] = Source(table, places, parse_options)
        return [sources[index] for index in range(len(self.tables))]
