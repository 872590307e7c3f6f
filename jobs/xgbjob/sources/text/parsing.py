"""Parses strings as a kind, and says which could not be read."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from xgbjob.sources.columns import as_text, finite
from xgbjob.sources.text import dates
from xgbjob.sources.text.numbers import MISSING, parse_numbers
from xgbjob_api.data import ColumnKind

_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True)
class ParseOptions:
    """How one file spells its values."""

    null_values: tuple[str, ...] = ()
    decimal_comma: bool = False
    date_formats: tuple[str, ...] = dates.UNAMBIGUOUS
    decimal_basis: Literal["given", "seen", "assumed"] = "given"
    """Where `decimal_comma` comes from: the manifest, the samples, or neither."""

    @property
    def month_first(self) -> bool | None:
        orders = ((dates.MONTH_FIRST, True), (dates.DAY_FIRST, False))
        return next((month_first for order, month_first in orders if order[0] in self.date_formats), None)


def trim(column: pl.Series, null_values: tuple[str, ...]) -> pl.Series:
    text = column.cast(pl.String).str.strip_chars()
    return text.set(text.is_in(["", *null_values]).fill_null(False), None)


def is_present(text: pl.Series) -> pl.Series:
    """True where trimmed text is not one of the usual words for a missing value."""
    return (~text.str.to_lowercase().is_in(MISSING)).fill_null(False)


def category_names(column: pl.Series, parse_options: ParseOptions) -> pl.Series:
    """Strings spelt alike however the file was saved."""
    text = trim(column, parse_options.null_values)
    # After ", " a parser leaves a field's quotes on; and a line break is the same however the file was saved.
    text = text.str.replace(r'(?s)^"(.*)"$', "$1").str.replace_all("\r\n", "\n", literal=True)
    return as_text(text).str.normalize("NFC")


def parse(column: pl.Series, kind: ColumnKind, parse_options: ParseOptions) -> tuple[pl.Series, pl.DataFrame | None]:
    """Strings as `kind`, and the irregular ones that `parse_fast` left: their `row`, `text`, and if `unreadable`."""
    values = parse_fast(column, kind, parse_options)
    if values.null_count() == column.null_count():
        return values, None
    rows = (values.is_null() & column.is_not_null()).arg_true()
    text = trim(column.gather(rows), parse_options.null_values)
    rows, text = rows.filter(wanted := is_present(text)), text.filter(wanted)
    repaired = parse_lenient(text, kind, parse_options)
    return values.scatter(rows, repaired), pl.DataFrame({"row": rows, "text": text, "unreadable": repaired.is_null()})


def parse_fast(text: pl.Series, kind: ColumnKind, parse_options: ParseOptions) -> pl.Series:
    """One quick pass that reads the values of a clean file, and leaves the others null."""
    if parse_options.null_values:
        text = text.set(text.is_in(parse_options.null_values).fill_null(False), None)
    match kind:
        case "number" if parse_options.decimal_comma:
            swapped = text.str.replace_many({",": ".", ".": ","})
            return finite(swapped.cast(pl.Float64, strict=False))
        case "number":
            return finite(text.cast(pl.Float64, strict=False))
        case "datetime":
            return dates.in_format(text, parse_options.date_formats[0])
    return parse_lenient(text, kind, parse_options)


def parse_lenient(text: pl.Series, kind: ColumnKind, parse_options: ParseOptions) -> pl.Series:
    match kind:
        case "number":
            return parse_numbers(text, decimal_comma=parse_options.decimal_comma)
        case "datetime":
            return dates.parse_dates(text, parse_options.date_formats)
        case "time":
            return dates.parse_times(text)
    return text.str.to_lowercase().replace_strict(_BOOLEANS, default=None, return_dtype=pl.Boolean)
