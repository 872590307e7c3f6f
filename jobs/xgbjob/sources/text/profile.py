"""Settles, from the votes of samples, how a file spells numbers and dates. What stays in doubt is refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from xgbjob.sources.source import Source
from xgbjob.sources.text import dates
from xgbjob.sources.text.inference import ColumnSample, Votes, given_formats
from xgbjob.sources.text.numbers import parse_numbers
from xgbjob.sources.text.parsing import ParseOptions
from xgbjob_api.data import ColumnKind, Csv
from xgbjob_api.faults import Fault, invalid_data
from xgbjob_api.result import Signature

_MAX_CHECKED = 2000


@dataclass(frozen=True)
class TextProfile:
    """What the number and date columns of one or more files show."""

    decimal: Votes = field(default_factory=Votes)
    order: Votes = field(default_factory=Votes)
    date_formats: tuple[str, ...] = ()

    @classmethod
    def of(cls, strings: Mapping[str, ColumnSample], kinds: Mapping[str, ColumnKind]) -> "TextProfile":
        samples = [(strings[name], kind) for name, kind in kinds.items() if name in strings]
        dated = [s for s, kind in samples if kind == "datetime" or (kind == "yyyymmdd" and s.kind == "datetime")]
        return cls(
            sum((sample.decimal_votes for sample, kind in samples if kind in ("number", "integer")), Votes()),
            sum((sample.order_votes for sample in dated), Votes()),
            tuple(pattern for sample in dated for pattern in sample.date_formats),
        )

    def __add__(self, other: "TextProfile") -> "TextProfile":
        formats = tuple(dict.fromkeys(self.date_formats + other.date_formats))
        return TextProfile(self.decimal + other.decimal, self.order + other.order, formats)

    def parse_options(
        self, group: "TextProfile", options: Csv, source: Source, trained: Signature | None
    ) -> ParseOptions:
        """This file's own votes count first, then those of the files like it, then a model's training files."""
        allowed = [*given_formats(options), *dates.UNAMBIGUOUS, *self._date_order(group, options, source, trained)]
        seen = [pattern for pattern in self.date_formats + group.date_formats if pattern in allowed]
        return ParseOptions(
            tuple(options.null_values),
            self._has_decimal_commas(group, options, source, trained),
            tuple(dict.fromkeys([*given_formats(options), *seen, *allowed])),
            "given" if options.decimal else "assumed" if _decide(self.decimal, group.decimal) is None else "seen",
            first_rules=trained is not None and trained.rules == 1,
        )

    def _has_decimal_commas(
        self, group: "TextProfile", options: Csv, source: Source, trained: Signature | None
    ) -> bool:
        if options.decimal:
            return options.decimal == ","
        comma = _decide(self.decimal, group.decimal)
        ambiguous = self.decimal.example if comma is None else ""
        if (comma and source.schema.delimiter == ",") or (comma is None and trained and trained.decimal_comma):
            ambiguous = ambiguous or self.decimal.only_points
        if ambiguous:
            raise _ambiguous_decimal(source, ambiguous)
        return bool(comma)

    def _date_order(
        self, group: "TextProfile", options: Csv, source: Source, trained: Signature | None
    ) -> Sequence[str]:
        month_first = _decide(self.order, group.order)
        if given := options.date_format:
            month_first = given.lstrip("%-").startswith("m") if re.match(r"%-?[dm].%-?[dm]", given) else None
        elif month_first is None and trained:
            month_first = trained.month_first
        if month_first is not None:
            return dates.MONTH_FIRST if month_first else dates.DAY_FIRST
        if self.order.example and not given:
            raise invalid_data(
                f"{source}: the date {self.order.example} could have the day or the month first;"
                ' set data.csv.dateFormat, for example to "%d/%m/%Y" or "%m/%d/%Y"'
            )
        return ()


def _decide(own: Votes, group: Votes) -> bool | None:
    if own.majority is not None:
        return own.majority
    # Files of one group that disagree with each other settle nothing.
    return None if group.first and group.second else group.majority


def check_decimal_mark(source: Source, parse_options: ParseOptions, numbers: Mapping[str, pl.Series]) -> None:
    """Rows that were not sampled may cast the doubt that the samples did not. `numbers` are some of their texts."""
    if parse_options.decimal_basis == "given":
        return
    votes = Votes()
    for name, text in numbers.items():
        marked = text.filter(text.str.contains("." if parse_options.decimal_comma else ",", literal=True)).head(
            _MAX_CHECKED
        )
        votes += Votes.of(name, marked, *(parse_numbers(marked, decimal_comma=comma) for comma in (False, True)))
    is_confirmed = votes.majority == parse_options.decimal_comma
    if parse_options.decimal_basis == "seen":
        # One stray value does not outweigh the samples.
        against = votes.first if parse_options.decimal_comma else votes.second
        is_confirmed = is_confirmed or against < 2
    if votes.both and not is_confirmed:
        raise _ambiguous_decimal(source, votes.example)


def _ambiguous_decimal(source: Source, value: str) -> Fault:
    return invalid_data(
        f'{source}: {value} could have a decimal mark or a thousands separator; set data.csv.decimal to "," or "."'
    )
