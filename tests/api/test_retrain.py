"""Cron lines, time zones and daylight saving."""

from datetime import datetime

import pytest

from xgbjob_api.faults import Fault
from xgbjob_api.retrain import Retrain, next_tick


@pytest.mark.parametrize(
    ("schedule", "after", "ticks"),
    [
        ("0 3 * * *", "2030-03-30T00:00", ["2030-03-30T02:00", "2030-03-31T01:00", "2030-04-01T01:00"]),
        ("30 2 * * *", "2030-03-30T02:00", ["2030-03-31T01:00", "2030-04-01T00:30"]),
        ("30 2 * * *", "2030-10-26T12:00", ["2030-10-27T00:30", "2030-10-28T01:30"]),
        ("30 2 * * *", "2030-10-27T01:10", ["2030-10-28T01:30"]),
        ("@hourly", "2030-10-26T23:30", ["2030-10-27T00:00", "2030-10-27T01:00", "2030-10-27T02:00"]),
        ("0 0 29 feb *", "2030-01-01T00:00", ["2032-02-28T23:00"]),
    ],
    ids=["keeps its hour", "skipped time", "repeated time", "within the repeat", "hourly", "leap day"],
)
def test_ticks_follow_the_clocks_of_berlin(schedule, after, ticks):
    moment = datetime.fromisoformat(f"{after}Z")
    for tick in ticks:
        moment = next_tick(schedule, "Europe/Berlin", moment)
        assert moment == datetime.fromisoformat(f"{tick}Z")


@pytest.mark.parametrize(
    ("retrain", "words"),
    [
        ({"schedule": "0 0 3 * * *"}, "five fields"),
        ({"schedule": "TZ=UTC 0 3 * * *"}, "timeZone"),
        ({"schedule": ""}, "five fields"),
        ({"schedule": "0 24 * * *"}, "bad hour"),
        ({"schedule": "0 0 30 2 *"}, "bad day-of-month"),
        ({"schedule": "0 0 */20 * 1#2"}, "never comes"),
        ({"timeZone": "Europe/Berln"}, "did you mean 'Europe/Berlin'"),
        ({"timeZone": "../../etc/passwd"}, "unknown time zone"),
    ],
)
def test_a_schedule_that_cannot_fire_is_refused(retrain, words):
    with pytest.raises(Fault, match=words):
        Retrain.parse(retrain)
