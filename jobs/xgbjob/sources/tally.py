"""Accounts for every row and value that was read."""

from collections import Counter
from dataclasses import dataclass, field

from xgbjob import limits
from xgbjob.sources.catalog import Source, TypedBlock
from xgbjob.sources.parse_options import check_decimal_mark
from xgbjob.sources.table import Block
from xgbjob_api.faults import invalid_data, listing

_EXAMPLES = 5
_WHOLE_ROW = None

_Place = tuple[str, str | None]
"""A file, and one of its columns or the whole row."""


@dataclass
class Tally:
    dropped: Counter[str] = field(default_factory=Counter)
    _seen: Counter[_Place] = field(default_factory=Counter)
    _lost: Counter[_Place] = field(default_factory=Counter)
    _examples: dict[_Place, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source, block: Block, batch: TypedBlock) -> "Tally":
        """Fails at once if some numbers may have been misread."""
        numbers = {name: odd["text"] for name, odd in batch.odd.items() if batch.columns[name].dtype.is_float()}
        check_decimal_mark(source.table, source.parse_options, numbers)
        tally, file = cls(), str(source.table.file)
        tally._seen[file, _WHOLE_ROW] = block.height
        if block.malformed is not None and (example := block.first_malformed):
            tally._lost[file, _WHOLE_ROW] = int(block.malformed.sum())
            tally._examples[file, _WHOLE_ROW] = [example]
        for name, column in batch.columns.items():
            tally._seen[file, name] = column.count()
        for name, odd in batch.odd.items():
            if (texts := odd["text"].filter(odd["lost"])).is_empty():
                continue
            tally._seen[file, name] += texts.len()
            tally._lost[file, name] = texts.len()
            tally._examples[file, name] = texts.unique(maintain_order=True).head(_EXAMPLES).to_list()
        return tally

    def add(self, other: "Tally") -> None:
        self.dropped.update(other.dropped)
        self._seen.update(other._seen)
        self._lost.update(other._lost)
        for place, examples in other._examples.items():
            self._examples[place] = list(dict.fromkeys([*self._examples.get(place, []), *examples]))[:_EXAMPLES]

    @property
    def unreadable_values(self) -> dict[str, int]:
        return {column: lost for column, lost in _by_column(self._lost).items() if column is not _WHOLE_ROW}

    def check(self) -> None:
        """Fails if too much was unreadable. A single stray value never is, however small the file."""
        seen, lost = _by_column(self._seen), _by_column(self._lost)
        for place, count in self._lost.most_common():
            file, column = place
            if count >= 10 and count > limits.UNREADABLE_SHARE_OF_FILE * self._seen[place]:
                extent = f"{count:,} of the {self._seen[place]:,}"
            elif lost[column] > max(1, limits.UNREADABLE_SHARE * seen[column]):
                extent = f"{lost[column]:,} of all {seen[column]:,}"
            else:
                continue
            examples = f"such as {listing(self._examples[place])} in {file}"
            if column is _WHOLE_ROW:
                raise invalid_data(
                    f"{extent} rows have more fields than there are columns, {examples};"
                    " quote the fields that hold the delimiter, or set data.csv.delimiter"
                )
            raise invalid_data(
                f"{extent} values of column {column!r} cannot be read, {examples}; set data.csv.nullValues,"
                " decimal or dateFormat, or list the column in data.categorical or data.exclude"
            )


def _by_column(counts: Counter[_Place]) -> Counter[str | None]:
    totals: Counter[str | None] = Counter()
    for (_, column), count in counts.items():
        totals[column] += count
    return totals
