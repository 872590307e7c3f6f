"""Accounts for every row and value that was read."""

from collections import Counter
from dataclasses import dataclass, field

from xgbjob import limits
from xgbjob.sources.evidence import Evidence
from xgbjob.sources.reader import Reader, TypedBlock
from xgbjob.sources.source import Block
from xgbjob.sources.text.profile import check_decimal_mark
from xgbjob_api.faults import invalid_data, listing

_EXAMPLES = 5
_WHOLE_ROW = None

_Key = tuple[str, str | None]
"""A source, and one of its columns or the whole row."""


@dataclass
class ReadCounts:
    dropped: Counter[str] = field(default_factory=Counter)
    evidence: Evidence = field(default_factory=Evidence)
    unreadable_to_baseline: Counter[str] = field(default_factory=Counter)
    """By column, the evaluation rows' values that only the current model cannot read."""
    _infinite: Counter[str] = field(default_factory=Counter)
    _seen: Counter[_Key] = field(default_factory=Counter)
    _unreadable: Counter[_Key] = field(default_factory=Counter)
    _examples: dict[_Key, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, reader: Reader, block: Block, typed: TypedBlock) -> "ReadCounts":
        """Fails at once if some numbers may have been misread."""
        numbers = {
            name: irregular["text"]
            for name, irregular in typed.irregular.items()
            if typed.columns[name].dtype.is_float()
        }
        check_decimal_mark(reader.source, reader.parse_options, numbers)
        counts, location = cls(), reader.source.location
        counts._seen[location, _WHOLE_ROW] = block.height
        if block.malformed is not None and (example := block.first_malformed):
            counts._unreadable[location, _WHOLE_ROW] = int(block.malformed.sum())
            counts._examples[location, _WHOLE_ROW] = [example]
        for name, column in typed.columns.items():
            counts._seen[location, name] = column.count()
        for name, irregular in typed.irregular.items():
            if infinite := int(irregular["infinite"].sum()):
                counts._infinite[name] = infinite
                counts._seen[location, name] += infinite
            if (texts := irregular["text"].filter(irregular["unreadable"])).is_empty():
                continue
            counts._seen[location, name] += texts.len()
            counts._unreadable[location, name] = texts.len()
            counts._examples[location, name] = texts.unique(maintain_order=True).head(_EXAMPLES).to_list()
        return counts

    def add(self, other: "ReadCounts") -> None:
        self.dropped.update(other.dropped)
        self.evidence.add(other.evidence)
        self.unreadable_to_baseline.update(other.unreadable_to_baseline)
        self._infinite.update(other._infinite)
        self._seen.update(other._seen)
        self._unreadable.update(other._unreadable)
        for key, examples in other._examples.items():
            self._examples[key] = list(dict.fromkeys([*self._examples.get(key, []), *examples]))[:_EXAMPLES]

    @property
    def unreadable_values(self) -> dict[str, int]:
        """Infinities are among them, though no number of those fails a run."""
        unreadable = {
            column: count for column, count in _by_column(self._unreadable).items() if column is not _WHOLE_ROW
        }
        return dict(Counter(unreadable) + self._infinite)

    def check(self) -> None:
        """Fails if too much was unreadable. A single stray value never is, however small the file."""
        seen, unreadable = _by_column(self._seen), _by_column(self._unreadable)
        for key, count in self._unreadable.most_common():
            location, column = key
            if count >= 10 and count > limits.UNREADABLE_SHARE_OF_FILE * self._seen[key]:
                extent = f"{count:,} of the {self._seen[key]:,}"
            elif unreadable[column] > max(1, limits.UNREADABLE_SHARE * seen[column]):
                extent = f"{unreadable[column]:,} of all {seen[column]:,}"
            else:
                continue
            examples = f"such as {listing(self._examples[key])} in {location}"
            if column is _WHOLE_ROW:
                raise invalid_data(
                    f"{extent} rows have more fields than there are columns, {examples};"
                    " quote the fields that hold the delimiter, or set data.csv.delimiter"
                )
            raise invalid_data(
                f"{extent} values of column {column!r} cannot be read, {examples}; set data.csv.nullValues,"
                " decimal or dateFormat, or list the column in data.categorical or data.exclude"
            )


def _by_column(by_key: Counter[_Key]) -> Counter[str | None]:
    totals: Counter[str | None] = Counter()
    for (_, column), count in by_key.items():
        totals[column] += count
    return totals
