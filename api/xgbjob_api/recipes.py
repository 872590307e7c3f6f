"""The two recipes, as data."""

from dataclasses import dataclass, field
from typing import Any, Literal

from xgbjob_api.data import ColumnKind

DEFAULT_FRACTION = 0.2


@dataclass(frozen=True)
class Layout:
    """One arrangement of a recipe's data. A model is trained on, and scores, files of one layout only."""

    name: str
    required_columns: tuple[str, ...]
    """A file is of the first layout whose required columns it has."""
    features: tuple[str, ...]
    derive: dict[str, str] = field(default_factory=dict)
    checks: dict[str, str] = field(default_factory=dict)
    """What a good row satisfies, under the reason that is given for dropping the others."""


@dataclass(frozen=True)
class Plot:
    """A chart in the report: the label against a feature, as points or as the mean for each value."""

    title: str
    feature: str
    style: Literal["points", "means"]


@dataclass(frozen=True)
class Recipe:
    data: dict[str, Any] = field(default_factory=dict)
    fraction: float = DEFAULT_FRACTION
    params: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    layouts: tuple[Layout, ...] = ()
    headerless: tuple[tuple[str, ...], ...] = ()
    """Column names for a file with no header, chosen by its number of columns."""
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Other names under which files hold a column."""
    kinds: dict[str, ColumnKind] = field(default_factory=dict)
    """What the columns that the recipe computes with must hold."""
    leaks: tuple[str, ...] = ()
    """Columns that leak the recipe's label."""
    plots: tuple[Plot, ...] = ()


PREPARED_FARE_COLUMNS = (
    *("vendor_id", "passenger_count", "trip_distance", "pickup_longitude", "pickup_latitude", "rate_code"),
    *("store_and_fwd", "dropoff_longitude", "dropoff_latitude", "fare_amount"),
    *("hour", "year", "month", "day", "day_of_week", "is_weekend"),
)
RENTAL_COLUMNS = (
    *("instant", "dteday", "season", "yr", "mnth", "hr", "holiday", "weekday", "workingday", "weathersit"),
    *("temp", "atemp", "hum", "windspeed", "casual", "registered", "cnt"),
)

_PICKUP = ("pickup_longitude", "pickup_latitude")
_DROPOFF = ("dropoff_longitude", "dropoff_latitude")
_CALENDAR = {
    "hour": "extract(hour from pickup_datetime)",
    "day_of_week": "extract(isodow from pickup_datetime) - 1",
    "is_weekend": "extract(isodow from pickup_datetime) >= 6",
}
_WITH_COORDINATES = ("passenger_count", "trip_distance", *_PICKUP, "rate_code", *_DROPOFF, *_CALENDAR)
_HAVERSINE_MILES = (
    "2 * 3958.8 * asin(sqrt(pow(sin(radians(dropoff_latitude - pickup_latitude) / 2), 2)"
    " + cos(radians(pickup_latitude)) * cos(radians(dropoff_latitude))"
    " * pow(sin(radians(dropoff_longitude - pickup_longitude) / 2), 2)))"
)
_GOOD_TRIP = {
    "badFare": "fare_amount > 0 and fare_amount < 1000",
    "badPickupTime": "extract(year from pickup_datetime) >= 2009",
    "badPassengerCount": "passenger_count is null or passenger_count between 0 and 9",
    "badDistance": "trip_distance is null or trip_distance between 0 and 500",
}
_GOOD_TRIP_WITH_COORDINATES = {
    "badCoordinates": " and ".join(
        f"{longitude} between -75 and -73 and {latitude} between 40 and 42"
        for longitude, latitude in (_PICKUP, _DROPOFF)
    ),
    **_GOOD_TRIP,
}

_FARE = Recipe(
    data={"label": "fare_amount"},
    params={"learning_rate": 0.05, "max_depth": 8, "subsample": 0.8, "gamma": 1, "n_estimators": 500},
    layouts=(
        Layout(
            "coordinates",
            required_columns=("pickup_datetime", "pickup_longitude", "trip_distance"),
            features=_WITH_COORDINATES,
            derive=_CALENDAR,
            checks=_GOOD_TRIP_WITH_COORDINATES,
        ),
        Layout(
            "zones",
            required_columns=("pickup_datetime", "PULocationID"),
            features=("passenger_count", "trip_distance", "PULocationID", "rate_code", "DOLocationID", *_CALENDAR),
            derive=_CALENDAR,
            checks=_GOOD_TRIP,
        ),
        Layout(
            "kaggle",
            required_columns=("pickup_datetime", "pickup_longitude"),
            features=("passenger_count", "trip_distance", *_PICKUP, *_DROPOFF, *_CALENDAR),
            derive={**_CALENDAR, "trip_distance": _HAVERSINE_MILES},
            checks=_GOOD_TRIP_WITH_COORDINATES,
        ),
        # NVIDIA's layout hashes rate_code and counts Friday as weekend, so it cannot be mixed with the raw ones.
        Layout("prepared", required_columns=("hour", "day_of_week"), features=_WITH_COORDINATES),
    ),
    headerless=(PREPARED_FARE_COLUMNS, (*PREPARED_FARE_COLUMNS, "h_distance")),
    aliases={
        "pickup_datetime": ("tpep_pickup_datetime", "lpep_pickup_datetime", "Trip_Pickup_DateTime"),
        "dropoff_datetime": ("tpep_dropoff_datetime", "lpep_dropoff_datetime", "Trip_Dropoff_DateTime"),
        "pickup_longitude": ("Start_Lon",),
        "pickup_latitude": ("Start_Lat",),
        "dropoff_longitude": ("End_Lon",),
        "dropoff_latitude": ("End_Lat",),
        "rate_code": ("RatecodeID",),
        "vendor_id": ("VendorID", "vendor_name"),
        "store_and_fwd": ("store_and_fwd_flag", "store_and_forward"),
        "fare_amount": ("Fare_Amt",),
        "tip_amount": ("Tip_Amt",),
        "tolls_amount": ("Tolls_Amt",),
        "total_amount": ("Total_Amt",),
    },
    kinds={
        "pickup_datetime": "datetime",
        **dict.fromkeys(("fare_amount", "passenger_count", "trip_distance", *_PICKUP, *_DROPOFF), "number"),
    },
    leaks=("tip_amount", "total_amount"),
    plots=(Plot("Fare against distance", "trip_distance", "points"),),
)

_RENTAL = Recipe(
    data={"label": "cnt", "exclude": ["instant", "dteday", "casual", "registered"]},
    fraction=0.3,
    grid={"max_depth": [2, 5], "n_estimators": [10, 100]},
    headerless=(RENTAL_COLUMNS,),
    leaks=("casual", "registered", "cnt"),
    plots=(Plot("Rentals by hour", "hr", "means"),),
)

_RECIPES = {None: Recipe(), "fare": _FARE, "rental": _RENTAL}


def recipe_named(name: str | None) -> Recipe:
    return _RECIPES[name]
