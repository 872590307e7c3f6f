"""Completes the signatures that release 3088874 wrote, which only name their recipe.

This is that release's recipe data, frozen. Never edit it to follow a recipe: stored models were trained with it.
"""

from xgbjob_api.faults import invalid_data
from xgbjob_api.result import ColumnNaming, LayoutColumns, Signature

_PREPARED_FARE = [
    *("vendor_id", "passenger_count", "trip_distance", "pickup_longitude", "pickup_latitude", "rate_code"),
    *("store_and_fwd", "dropoff_longitude", "dropoff_latitude", "fare_amount"),
    *("hour", "year", "month", "day", "day_of_week", "is_weekend"),
]
_RENTAL = [
    *("instant", "dteday", "season", "yr", "mnth", "hr", "holiday", "weekday", "workingday", "weathersit"),
    *("temp", "atemp", "hum", "windspeed", "casual", "registered", "cnt"),
]
_TRIP = ["passenger_count", "trip_distance"]
_PICKUP = ["pickup_longitude", "pickup_latitude"]
_DROPOFF = ["dropoff_longitude", "dropoff_latitude"]
_CALENDAR = ["hour", "day_of_week", "is_weekend"]

_NAMING_BY_RECIPE = {
    None: ColumnNaming(),
    "rental": ColumnNaming(headerless=[_RENTAL]),
    "fare": ColumnNaming(
        aliases={
            "pickup_datetime": ["tpep_pickup_datetime", "lpep_pickup_datetime", "Trip_Pickup_DateTime"],
            "dropoff_datetime": ["tpep_dropoff_datetime", "lpep_dropoff_datetime", "Trip_Dropoff_DateTime"],
            "pickup_longitude": ["Start_Lon"],
            "pickup_latitude": ["Start_Lat"],
            "dropoff_longitude": ["End_Lon"],
            "dropoff_latitude": ["End_Lat"],
            "rate_code": ["RatecodeID"],
            "vendor_id": ["VendorID", "vendor_name"],
            "store_and_fwd": ["store_and_fwd_flag", "store_and_forward"],
            "fare_amount": ["Fare_Amt"],
            "tip_amount": ["Tip_Amt"],
            "tolls_amount": ["Tolls_Amt"],
            "total_amount": ["Total_Amt"],
        },
        headerless=[_PREPARED_FARE, [*_PREPARED_FARE, "h_distance"]],
        layouts=[
            LayoutColumns(
                name="coordinates",
                required=["pickup_datetime", "pickup_longitude", "trip_distance"],
                features=[*_TRIP, *_PICKUP, "rate_code", *_DROPOFF, *_CALENDAR],
            ),
            LayoutColumns(
                name="zones",
                required=["pickup_datetime", "PULocationID"],
                features=[*_TRIP, "PULocationID", "rate_code", "DOLocationID", *_CALENDAR],
            ),
            LayoutColumns(
                name="kaggle",
                required=["pickup_datetime", "pickup_longitude"],
                features=[*_TRIP, *_PICKUP, *_DROPOFF, *_CALENDAR],
            ),
            LayoutColumns(
                name="prepared",
                required=["hour", "day_of_week"],
                features=[*_TRIP, *_PICKUP, "rate_code", *_DROPOFF, *_CALENDAR],
            ),
        ],
    ),
}


def naming_of(signature: Signature) -> ColumnNaming:
    """The stored result is left as it is, so that a pin copies it unchanged."""
    if signature.naming is not None:
        return signature.naming
    if signature.recipe not in _NAMING_BY_RECIPE:
        raise invalid_data(f"the model's signature has the recipe {signature.recipe!r} but no `naming`; train it again")
    return _NAMING_BY_RECIPE[signature.recipe]
