"""When a job trains again though its spec is the same."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from xgbjob_api.base import SpecModel
from xgbjob_api.faults import suggest

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Retrain(SpecModel):
    schedule: str | None = Field(default=None, max_length=256)
    """When to look for new data: five cron fields, such as "0 3 * * *", or @hourly, @daily, @weekly, @monthly or
    @yearly. A run that finds the same input files trains nothing."""
    time_zone: str = Field(default="UTC", max_length=64)
    """The schedule's time zone, such as America/New_York."""
    token: str = Field(default="", max_length=256)
    """Any text. Change it to train again now, even on the same files."""

    @field_validator("schedule")
    @classmethod
    def _fires(cls, schedule: str) -> str:
        # The library would take a sixth field for seconds, and so read a Quartz line as something else.
        if len(_NICKNAMES.get(schedule, schedule).split()) != 5:
            raise ValueError("should be five fields (minute, hour, day, month, weekday); the zone goes in timeZone")
        try:
            if next_tick(schedule, "UTC", datetime(2000, 1, 1, tzinfo=UTC)) is None:
                raise ValueError("names a day that never comes")
        except CronSimError as error:
            raise ValueError(f"{str(error).lower()} in {schedule!r}") from None
        return schedule

    @field_validator("time_zone")
    @classmethod
    def _is_known(cls, zone: str) -> str:
        if zone != "UTC" and zone not in _zones():
            raise ValueError(f"unknown time zone {zone!r}; {suggest(zone, sorted(_zones()))}")
        return zone


@cache
def _zones() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime"})


def next_tick(schedule: str, time_zone: str, after: datetime) -> datetime | None:
    """In UTC. A time of day that the clocks skip fires right after the gap, and one that they repeat fires once."""
    ticks = CronSim(_NICKNAMES.get(schedule, schedule), after.astimezone(ZoneInfo(time_zone)))
    # In the second pass of a repeated hour, the library first offers a tick of the first pass.
    return next((utc for tick in ticks if (utc := tick.astimezone(UTC)) > after), None)
