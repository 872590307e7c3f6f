"""Parses strings as a kind, and says which could not be read."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal

import polars as pl

from xgbjob.sources.columns import DTYPES, as_text, finite
from xgbjob.sources.text import dates
from xgbjob.sources.text.booleans import are_booleans, parse_booleans
from xgbjob.sources.text.codes import MAX_CODES, shortest, with_zeros
from xgbjob.sources.text.numbers import MISSING, is_infinite, parse_integers, parse_numbers
from xgbjob_api.data import ColumnKind
from xgbjob_api.result import Spelling


@dataclass(frozen=True)
class ParseOptions:
    """How one file, or one of its columns, spells its values."""

    null_values: tuple[str, ...] = ()
    decimal_comma: bool = False
    date_formats: tuple[str, ...] = dates.UNAMBIGUOUS
    decimal_basis: Literal["given", "seen", "assumed"] = "given"
    """Where `decimal_comma` comes from: the manifest, the samples, or neither."""
    first_rules: bool = False
    """Whether to read for a model whose signature has `rules: 1`."""
    spelling: Spelling | None = None
    is_stored_as_text: bool = False
    """Whether a typed format says that the column is text."""
    utc_offset: int = 0
    """Minutes by which a typed column's clock times are ahead of UTC."""

    @property
    def month_first(self) -> bool | None:
        orders = ((dates.MONTH_FIRST, True), (dates.DAY_FIRST, False))
        return next((month_first for order, month_first in orders if order[0] in self.date_formats), None)

    @cached_property
    def null_numbers(self) -> list[Decimal]:
        """The `null_values` that are numbers. They match by value."""
        spelt = (value.strip().replace(",", "." if self.decimal_comma else ",") for value in self.null_values)
        plain = (re.fullmatch(r"([+-]?\d+)\.0*|[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", value) for value in spelt)
        return [] if self.first_rules else [Decimal(found[1] or found[0]) for found in plain if found]


def trim(column: pl.Series, options: ParseOptions) -> pl.Series:
    """Null where it is blank, one of the `null_values`, or the null of Hive's and databases' exports."""
    text = column.cast(pl.String).str.strip_chars()
    is_null = text.is_in(["", *options.null_values, *([] if options.first_rules else ["\\N"])])
    if options.null_numbers:
        nulls = shortest(pl.Series([f"{number:f}" for number in options.null_numbers]))
        pointed = text.str.replace(",", ".", literal=True) if options.decimal_comma else text
        # With a leading zero it is a code: 00 is not 0.
        is_null |= shortest(pointed).is_in(nulls.implode()) & ~text.str.contains(r"^0\d")
    return text.set(is_null.fill_null(False), None)


def is_present(text: pl.Series) -> pl.Series:
    """True where trimmed text is not one of the usual words for a missing value."""
    return (~text.str.to_lowercase().is_in(MISSING)).fill_null(False)


def category_names(column: pl.Series, options: ParseOptions) -> pl.Series:
    """Strings spelt alike however the file was saved."""
    spelling = options.spelling or Spelling()
    # After ", " a parser leaves a field's quotes on; and a line break is the same however the file was saved.
    text = trim(column, options).str.replace(r'(?s)^"(.*)"$', "$1").str.replace_all("\r\n", "\n", literal=True)
    names = (text if spelling.verbatim and options.is_stored_as_text else as_text(text)).str.normalize("NFC")
    if spelling.digits and not options.is_stored_as_text:
        names = with_zeros(names, spelling.digits)
    if spelling.booleans:
        names = pl.Series(spelling.booleans).gather(parse_booleans(names).cast(pl.UInt32)).fill_null(names)
    return names


def parse(column: pl.Series, kind: ColumnKind, options: ParseOptions) -> tuple[pl.Series, pl.DataFrame | None]:
    """Strings as `kind`, and the irregular ones that `parse_fast` left."""
    values = parse_fast(column, kind, options)
    if values.null_count() == column.null_count():
        return values, None
    rows = (values.is_null() & column.is_not_null()).arg_true()
    text = trim(column.gather(rows), options)
    rows, text = rows.filter(wanted := is_present(text)), text.filter(wanted)
    if kind == "datetime" and not options.first_rules:
        rows, text = (
            rows.filter(wanted := ~text.cast(float, strict=False).is_in(dates.NO_DATE).fill_null(False)),
            text.filter(wanted),
        )
    repaired = parse_lenient(text, kind, options)
    if kind == "number" and repaired.has_nulls() and not options.first_rules and _are_booleans(values, text):
        repaired = parse_booleans(text).cast(pl.Float64)
    return values.scatter(rows, repaired), irregular_values(rows, text, repaired)


def irregular_values(rows: pl.Series, text: pl.Series, values: pl.Series) -> pl.DataFrame:
    """Their `row` and `text`, and whether each is `unreadable`, or else `infinite`."""
    infinite = is_infinite(text) if values.has_nulls() else values.is_null()
    return pl.DataFrame({"row": rows, "text": text, "unreadable": values.is_null() & ~infinite, "infinite": infinite})


def _are_booleans(numbers: pl.Series, words: pl.Series) -> bool:
    """Among other numbers than 0 and 1, a `y` is a stray value."""
    if not numbers.drop_nulls().is_in([0.0, 1.0]).all():
        return False
    return are_booleans([*as_text(numbers.drop_nulls().unique()), *as_text(words.unique().head(MAX_CODES))])


def _in_known_years(moments: pl.Series, options: ParseOptions) -> pl.Series:
    return moments.set((moments.dt.year() < 1000).fill_null(False), None) if options.first_rules else moments


def parse_fast(text: pl.Series, kind: ColumnKind, options: ParseOptions) -> pl.Series:
    """One quick pass that reads the values of a clean file, and leaves the others null."""
    if options.null_values:
        text = text.set(text.is_in(options.null_values).fill_null(False), None)
    match kind:
        case "number" if options.decimal_comma:
            swapped = text.str.replace_many({",": ".", ".": ","})
            return finite(swapped.cast(pl.Float64, strict=False))
        case "number" | "integer" | "yyyymmdd":
            return finite(text.cast(DTYPES[kind], strict=False))
        case "datetime":
            return _in_known_years(dates.in_format(text, options.date_formats[0]), options)
    return parse_lenient(text, kind, options)


def parse_lenient(text: pl.Series, kind: ColumnKind, options: ParseOptions) -> pl.Series:
    match kind:
        case "number":
            return parse_numbers(text, decimal_comma=options.decimal_comma)
        case "integer":
            return parse_integers(text, decimal_comma=options.decimal_comma)
        case "yyyymmdd":
            numbers = parse_numbers(text, decimal_comma=options.decimal_comma)
            return numbers.fill_null(dates.as_yyyymmdd(dates.parse_dates(text, options.date_formats, in_utc=True)))
        case "datetime":
            parsed = dates.parse_dates(text, options.date_formats, in_utc=not options.first_rules)
            if options.first_rules or not parsed.has_nulls():
                return _in_known_years(parsed, options)
            return parsed.fill_null(dates.from_yyyymmdd(text.cast(pl.Float64, strict=False)))
        case "time":
            return dates.parse_times(text)
    booleans = parse_booleans(text)
    return (
        booleans.set(~text.str.contains("(?i)^(true|false)$").fill_null(False), None)
        if options.first_rules
        else booleans
    )
