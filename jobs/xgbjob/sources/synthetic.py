"""Seeded synthetic data in the recipes' real layouts, for `sample://` and `xgbjob sample`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np
import polars as pl

from xgbjob.sources.columns import native_kind
from xgbjob.sources.source import Block, Schema, Source, Split
from xgbjob_api.locations import parts
from xgbjob_api.recipes import PREPARED_FARE_COLUMNS, RENTAL_COLUMNS

_BATCH_ROWS = 500_000
_BUILT_IN_ROWS = {"fare": 10_000, "rental": 17_520}


def _fares(random: np.random.Generator, first: int, rows: int) -> pl.DataFrame:
    """Trips out of midtown Manhattan, priced by a meter that also runs in traffic, with a flat airport fare."""
    hour, weekday = random.integers(0, 24, rows), random.integers(0, 7, rows)
    airport = random.random(rows) < 0.02
    miles = np.where(airport, random.normal(17, 1.5, rows), random.lognormal(0.6, 0.75, rows).clip(0.1, 30))
    longitude, latitude = random.normal(-73.98, 0.02, rows), random.normal(40.75, 0.025, rows)
    heading = random.uniform(0, 2 * np.pi, rows)
    traffic = np.exp(-(((hour - 14) / 6) ** 2)) * np.where(weekday < 5, 1, 0.4) * np.exp(-np.abs(latitude - 40.75) * 15)
    meter = 2.5 + miles * 2.5 + np.sqrt(miles) * (0.6 + 2.5 * traffic) * random.gamma(4, 0.25, rows)
    columns = [
        random.choice([1559730423, 452563162], rows),
        random.choice([1, 2, 3, 4, 5, 6], rows, p=[0.7, 0.14, 0.04, 0.02, 0.06, 0.04]),
        miles.round(2),
        longitude.round(6),
        latitude.round(6),
        np.where(airport, -1025438424, -677418915),
        random.choice([-1, 2313200], rows),
        (longitude + miles / 68 * np.cos(heading)).round(6),
        (latitude + miles / 90 * np.sin(heading)).round(6),
        np.where(airport, 52, (meter * 2).round() / 2),
        hour,
        np.full(rows, 2012),
        random.integers(1, 13, rows),
        random.integers(1, 29, rows),
        weekday.astype(float),
        (weekday >= 5).astype(float),
    ]
    return pl.DataFrame(dict(zip(PREPARED_FARE_COLUMNS, columns, strict=True)))


def _rentals(random: np.random.Generator, first: int, rows: int) -> pl.DataFrame:
    """Hours of two years, over and over: commuters on working days, outings on the others, and fewer in the rain."""
    instant = np.arange(first, first + rows)
    hour, day = instant % 24, instant // 24 % 730
    dates = pl.Series(np.datetime64(date(2011, 1, 1)) + day.astype("timedelta64[D]"))
    month, weekday = dates.dt.month().to_numpy(), dates.dt.weekday().to_numpy() % 7
    holiday = day % 365 % 36 == 16
    working = (weekday % 6 != 0) & ~holiday
    weather = random.choice([1, 2, 3], rows, p=[0.66, 0.26, 0.08])
    temp = (0.5 - 0.25 * np.cos((day - 15) / 365 * 2 * np.pi) + random.normal(0, 0.07, rows)).clip(0.02, 1).round(2)

    def peak(at: float, width: float) -> np.ndarray:
        return np.asarray(np.exp(-(((hour - at) / width) ** 2)))

    conditions = (1 + 0.6 * (day >= 365)) * (0.3 + 1.2 * temp) * np.array([0, 1, 0.9, 0.5])[weather]
    demand = conditions * random.gamma(40, 1 / 40, rows)
    commuters = np.where(working, 330 * peak(8, 1.2) + 330 * peak(17.5, 1.8) + 120 * peak(14, 7), 240 * peak(14, 6))
    casual = random.poisson(demand * np.where(working, 40, 120) * peak(14, 5))
    registered = random.poisson(demand * (6 + commuters))
    columns = [
        *(instant + 1, dates, month % 12 // 3 + 1, day // 365, month, hour),
        *(holiday.astype(int), weekday, working.astype(int), weather, temp),
        (temp * 0.9 + random.normal(0.03, 0.02, rows)).clip(0, 1).round(4),
        random.normal(0.45 + 0.12 * weather, 0.14).clip(0, 1).round(2),
        random.gamma(2.5, 0.075, rows).clip(0, 0.85).round(4),
        *(casual, registered, casual + registered),
    ]
    return pl.DataFrame(dict(zip(RENTAL_COLUMNS, columns, strict=True)))


_MAKERS: dict[str, Callable[[np.random.Generator, int, int], pl.DataFrame]] = {"fare": _fares, "rental": _rentals}


def batches(name: str, rows: int, seed: int = 0) -> Iterator[pl.DataFrame]:
    for first in range(0, rows, _BATCH_ROWS):
        yield _MAKERS[name](np.random.default_rng([seed, first]), first, min(_BATCH_ROWS, rows - first))


@dataclass(frozen=True)
class SyntheticSource(Source):
    """Its weight is its number of rows."""

    uri: str

    @property
    def _name(self) -> str:
        return parts(self.uri)[1]

    @property
    def location(self) -> str:
        return self.uri

    @property
    def schema(self) -> Schema:
        return _schema(self._name)

    @property
    def fingerprint(self) -> object:
        return self.location, 1, "1"

    @property
    def weight(self) -> int:
        return _BUILT_IN_ROWS[self._name]

    def splits(self, positions: Sequence[int], part: range) -> Iterator[Split]:
        def read() -> list[Block]:
            (frame,) = batches(self._name, self.weight)
            return [Block({at: frame.to_series(at)[part.start : part.stop] for at in positions}, len(part))]

        yield Split(len(part), read)


@cache
def _schema(name: str) -> Schema:
    frame = next(batches(name, 1))
    return Schema(tuple(frame.columns), tuple(native_kind(dtype) or "string" for dtype in frame.dtypes))
