"""One set of column names and kinds for many sources, whatever each calls or makes them.

Columns of strings are sampled in many sources. A typed column is, only if one source of its schema leaves a doubt.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import polars as pl

from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.columns import DTYPES, Columns, from_native, is_whole
from xgbjob.sources.reader import Reader
from xgbjob.sources.sampling import SourceSample
from xgbjob.sources.source import Schema, Source
from xgbjob.sources.survey import Survey, common_kind
from xgbjob.sources.text.inference import ColumnSample, is_many_valued, may_be_more_than_numbers
from xgbjob.sources.text.profile import TextProfile
from xgbjob_api.data import ColumnKind, Csv
from xgbjob_api.faults import invalid_data, suggest
from xgbjob_api.result import Signature, Spelling

_SAMPLED_PER_SCHEMA = 16


class Catalog:
    def __init__(self, sources: Sequence[Source], aliases: ColumnAliases, options: Csv) -> None:
        self.sources = sources
        self.aliases = aliases
        self._options = options
        self._kinds: dict[int, dict[str, ColumnKind | None]] = defaultdict(dict)
        """Of the columns whose schema settles it, by the source's index."""
        self._samples: dict[int, dict[str, ColumnSample]] = defaultdict(dict)
        """Of the columns of strings, likewise."""
        self._surveys: dict[str, Survey] = {}
        self._screened: set[str] = set()
        self._doubtful: set[str] = set()
        self._many_valued: set[str] = set()
        """The last two are of the typed numbers that have been screened."""
        self._groups: dict[Schema, list[int]] = defaultdict(list)
        for index, source in enumerate(sources):
            self._groups[source.schema].append(index)

    def with_aliases(self, aliases: ColumnAliases) -> "Catalog":
        return self if aliases == self.aliases else Catalog(self.sources, aliases, self._options)

    @property
    def one_per_schema(self) -> list[Source]:
        return [self.sources[members[0]] for members in self._groups.values()]

    def kinds(self, wanted: Sequence[str]) -> dict[str, ColumnKind]:
        self._inspect(wanted)
        self._screen(wanted)
        surveys = self._survey([name for name in wanted if not self._is_plain(name)])
        return {
            name: surveys[name].kind if name in surveys else common_kind(self._kind(i, name) for i in self._inspected)
            for name in wanted
        }

    def spellings(self, kinds: Mapping[str, ColumnKind]) -> dict[str, Spelling]:
        """Of those columns of text that have one."""
        surveys = self._survey([name for name, kind in kinds.items() if DTYPES[kind] == pl.String])
        found = {name: survey.spelling(kinds[name]) for name, survey in surveys.items()}
        return {name: spelling for name, spelling in found.items() if spelling != Spelling()}

    def survey(self, name: str) -> Survey:
        return self._survey([name])[name]

    def few_valued(self, wanted: Sequence[str]) -> frozenset[str]:
        """Those that could be codes, for all that the samples show."""
        self._inspect(wanted)
        self._screen(wanted)
        firsts = (self._samples[members[0]] for members in self._groups.values())
        many = {name for samples in firsts for name, sample in samples.items() if is_many_valued(sample.raw)}
        return frozenset(wanted) - many - self._many_valued

    def sample(self, wanted: Sequence[str]) -> list[Columns]:
        """For each inspected source, the same rows of these columns as they are stored.

        A column that a source lacks, has twice or holds in a type that cannot be read is missing from its sample.
        """
        return [sample.columns(self._usable(index, wanted)) for index, sample in self._stored.items()]

    def sample_of_largest(self, wanted: Sequence[str]) -> Columns:
        """A first look at many columns, which fetches them from one source only."""
        return self._stored[self._largest].columns(self._usable(self._largest, wanted))

    def longer_sample(self, wanted: Sequence[str]) -> list[Columns]:
        """As `sample`, with more rows of the largest source. It is for a few columns."""
        return [
            (sample.longer if index == self._largest else sample.columns)(self._usable(index, wanted))
            for index, sample in self._stored.items()
        ]

    def position(self, source: Source, name: str) -> int | None:
        """Of a column that the source has once, in a type that can be read."""
        found = self._matches(source, [name])[name]
        return found[0] if len(found) == 1 and source.schema.types[found[0]] != "unsupported" else None

    def readers(self, kinds: Mapping[str, ColumnKind], trained: Signature | None = None) -> list[Reader]:
        """A reader of these columns for each source, in the sources' order."""
        self._inspect(list(kinds))
        profiles = {index: TextProfile.of(self._samples[index], kinds) for index in self._inspected}
        readers, spellings = {}, trained.spellings if trained else self.spellings(kinds)
        for members in self._groups.values():
            positions = self._positions(self.sources[members[0]], list(kinds))
            group = sum((profiles[index] for index in members if index in profiles), TextProfile())
            shared = None
            for index in members:
                source = self.sources[index]
                if index in profiles:
                    options = profiles[index].parse_options(group, self._options, source, trained)
                else:
                    options = shared = shared or group.parse_options(group, self._options, source, trained)
                readers[index] = Reader(source, positions, options, spellings=spellings)
        return [readers[index] for index in range(len(self.sources))]

    @cached_property
    def _inspected(self) -> list[int]:
        spread = (
            members[step * (len(members) - 1) // (_SAMPLED_PER_SCHEMA - 1)]
            for members in self._groups.values()
            for step in range(_SAMPLED_PER_SCHEMA)
        )
        return sorted(set(spread))

    @cached_property
    def _stored(self) -> dict[int, SourceSample]:
        return {index: SourceSample(self.sources[index]) for index in self._inspected}

    @cached_property
    def _largest(self) -> int:
        return max(self._inspected, key=lambda index: self.sources[index].weight)

    def _usable(self, index: int, wanted: Sequence[str]) -> dict[str, int]:
        types, matches = self.sources[index].schema.types, self._matches(self.sources[index], wanted)
        return {name: at[0] for name, at in matches.items() if len(at) == 1 and types[at[0]] != "unsupported"}

    def _inspect(self, wanted: Sequence[str]) -> None:
        for index in self._inspected:
            source, kinds, samples = self.sources[index], self._kinds[index], self._samples[index]
            schema, strings = source.schema, {}
            for name, at in self._positions(source, [n for n in wanted if n not in kinds and n not in samples]).items():
                column_type = schema.types[at]
                if column_type == "unsupported":
                    raise invalid_data(
                        f"{source}: column {name!r} holds {schema.stored_as[at]}; list it in data.exclude"
                    )
                if column_type == "string":
                    strings[name] = at
                else:
                    kinds[name] = None if column_type == "null" else column_type
            sampled = self._stored[index].columns(strings)
            samples |= {
                name: ColumnSample(name, raw, self._options, schema.is_stored_as_text(strings[name]))
                for name, raw in sampled.items()
            }

    def _screen(self, wanted: Sequence[str]) -> None:
        """Looks at the typed numbers of the largest inspected source of each schema."""
        new, inspected = [name for name in wanted if name not in self._screened], set(self._inspected)
        self._screened.update(new)
        for members in self._groups.values() if new else ():
            index = max(sorted(inspected.intersection(members)), key=lambda at: self.sources[at].weight)
            source, numbers = self.sources[index], [name for name in new if self._kinds[index].get(name) == "number"]
            # The samples of many schemas are not all kept.
            sample = self._stored[index] if index == self._largest else SourceSample(source)
            for name, stored in sample.columns(self._positions(source, numbers)).items():
                values = from_native(stored, "number")
                if stored.dtype != pl.Duration and may_be_more_than_numbers(values) and is_whole(values):
                    self._doubtful.add(name)
                if is_many_valued(values):
                    self._many_valued.add(name)

    def _is_plain(self, name: str) -> bool:
        """Whether all sources agree on a kind that a survey could not change."""
        kinds = {self._kind(index, name) for index in self._inspected} - {None}
        if kinds == {"number"}:
            samples = (self._samples[index].get(name) for index in self._inspected)
            return name not in self._doubtful and all(sample.is_plain for sample in samples if sample)
        return len(kinds) < 2 and kinds <= {"boolean", "datetime", "time"}

    def _survey(self, wanted: Sequence[str]) -> dict[str, Survey]:
        """Typed values take part as the text that they would be in a CSV file."""
        new: dict[str, list[ColumnSample]] = {name: [] for name in wanted if name not in self._surveys}
        self._inspect(list(new))
        for index in self._inspected if new else ():
            source, samples = self.sources[index], self._samples[index]
            typed = self._positions(source, [name for name in new if self._kinds[index].get(name)])
            stored = self._stored[index].columns(typed)
            for name, found in new.items():
                if name in typed:
                    is_text = source.schema.is_stored_as_text(typed[name])
                    found.append(ColumnSample.of_typed(name, stored[name], self._options, is_text))
                elif name in samples:
                    found.append(samples[name])
        self._surveys |= {name: Survey([each for each in found if each.kind]) for name, found in new.items()}
        return {name: self._surveys[name] for name in wanted}

    def _kind(self, index: int, name: str) -> ColumnKind | None:
        sample = self._samples[index].get(name)
        return sample.kind if sample else self._kinds[index][name]

    def _matches(self, source: Source, wanted: Sequence[str]) -> dict[str, list[int]]:
        """The positions that each name can mean."""
        schema = source.schema
        names, by_key = schema.names, defaultdict(list)
        for at, name in enumerate(names):
            by_key[self.aliases.key(name)].append(at)
        matches = {}
        for name in wanted:
            found = by_key[self.aliases.key(name)]
            found = [at for at in found if at < len(names) - schema.partitions] or found
            matches[name] = [at for at in found if names[at] == name] or found
        return matches

    def _positions(self, source: Source, wanted: Sequence[str]) -> dict[str, int]:
        positions: dict[str, int] = {}
        names: dict[int, str] = {}
        for name, found in self._matches(source, wanted).items():
            if not found:
                raise invalid_data(
                    f"{source} has no column {name!r}; {suggest(name, filter(None, source.schema.names))}"
                )
            if len(found) > 1:
                raise invalid_data(
                    f"{source} has {len(found)} columns called {name!r}, which is ambiguous; rename one, as"
                    " data.csv.columns can, or exclude it"
                )
            positions[name] = found[0]
            # A folder's name may spell a stored column in another way.
            if (other := names.setdefault(found[0], name)) != name and not source.schema.partitions:
                raise invalid_data(f"{source} has one column for both {other!r} and {name!r}, which is ambiguous")
        return positions
