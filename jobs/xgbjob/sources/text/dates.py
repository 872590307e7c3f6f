"""Dates and times as people write them. A moment with a time zone is read in UTC."""

from collections.abc import Iterable
from itertools import product

import polars as pl

from xgbjob.sources.columns import Values, hours, map_distinct

NO_DATE = [0.0, -1.0, 10101.0, 99999999.0]
"""What stands for no date in a column of YYYYMMDD."""

_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_PLAIN_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y", "%A, %d %B %Y"),
    *("%d %B %y", "%d/%B/%Y", "%Y-%B-%d", "%B-%d-%Y", "%Y年%m月%d日"),
)
_DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y")


def _with_clocks(days: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{day} {clock}".strip() for day, clock in product(days, ("", *_CLOCKS)))


UNAMBIGUOUS = (*_with_clocks(_PLAIN_DAYS), "%Y-%m", "%B %Y", "%a %b %e %H:%M:%S %Y")
DAY_FIRST = _with_clocks(_DAY_FIRST)
MONTH_FIRST = _with_clocks(day.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m") for day in _DAY_FIRST)

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
LOOKS_LIKE_A_DATE = (
    r"(?i)^\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}($|,?[ T_]\d)|^\d{4}[-/]\d\d[-/]\d|^\d{8}[ T]\d\d|^[0-3]\d/[0-3]\d$"
    rf"|^(\w+,? )?(\d\d?[-/ ]{_MONTH}\b|{_MONTH}[-/ ]+\d\d?\b)"
)


def without_zone(text: pl.Series) -> pl.Series:
    return text.str.replace(r"(\d)(?:T|, )(\d\d?:)", "$1 $2").str.replace(
        r"(:\d\d(\.\d+)?) ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$", "$1"
    )


def _utc_offsets(text: pl.Series) -> pl.Series:
    """Of the zones that `without_zone` drops."""
    zones = text.str.extract(r":\d\d(?:\.\d+)? ?([+-]\d\d(?::?\d\d)?)$")

    def minutes(zones: pl.Series) -> pl.Series:
        hhmm = zones.str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False)
        return hhmm.sign() * (hhmm.abs() // 100 * 60 + hhmm.abs() % 100)

    return (map_distinct(zones, minutes).fill_null(0) * 60_000_000).cast(pl.Duration("us"))


def from_yyyymmdd(numbers: Values) -> Values:
    """Null where a number is no date."""
    digits = numbers.cast(pl.String).str.extract(r"^([1-9][0-9]{7})\.0$")
    return digits.str.to_datetime("%Y%m%d", time_unit="us", strict=False)


def as_yyyymmdd(moments: pl.Series) -> pl.Series:
    year, month, day = (part.cast(pl.Float64) for part in (moments.dt.year(), moments.dt.month(), moments.dt.day()))
    return year * 10_000 + month * 100 + day


def in_format(text: pl.Series, pattern: str) -> pl.Series:
    """Null where the text is not in this format."""
    parsed = text.str.to_datetime(pattern.replace("%z", "").replace("%:z", "").strip(), time_unit="us", strict=False)
    # %Y takes two digits too, and would read 01/02/24 as the year 24.
    if not (is_early := (parsed.dt.year() < 1000).fill_null(False)).any():
        return parsed
    return parsed.set(is_early & ~text.str.contains(r"^[^:]*\b0\d{3}\b").fill_null(False), None)


def parse_dates(text: pl.Series, patterns: Iterable[str], *, in_utc: bool = False) -> pl.Series:
    """Each value in the first format that fits it. Without `in_utc`, the clock time stays as written."""
    parsed = pl.Series(dtype=pl.Datetime("us")).extend_constant(None, text.len())
    left, rows = text, pl.int_range(text.len(), eager=True)
    for pattern in patterns:
        if left.is_empty():
            break
        found = in_format(left, pattern)
        if found.null_count():
            found = found.fill_null(in_format(without_zone(left), pattern))
        fits = found.is_not_null()
        parsed = parsed.scatter(rows.filter(fits), found.filter(fits))
        left, rows = left.filter(~fits), rows.filter(~fits)
    return parsed - _utc_offsets(text) if in_utc else parsed


def parse_times(text: pl.Series) -> pl.Series:
    """A time of day, in hours."""
    return hours(parse_dates("2000-01-01 " + text, (f"%Y-%m-%d {clock}" for clock in _CLOCKS)).dt.time())
