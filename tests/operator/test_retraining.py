"""Schedules, tokens and the history, on a fake clock that starts at midnight UTC."""

from datetime import datetime, timedelta

import pytest

from tests.operator.builders import START, Story, job, summary
from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TerminationMessage
from xgbjob_operator.actions import CreateDriver

HOUR, DAY = 3600, 24 * 3600
NIGHTLY = {"retrain": {"schedule": "0 3 * * *"}}
REFUSED = TerminationMessage(result=summary("worse", accepted=False, metrics={"rmse": 9}), refused=True)


def trained(**spec: object) -> Story:
    story = Story(job(**spec)).start()
    story.succeed()
    story.pods.clear()
    return story


def next_run(story: Story) -> datetime | None:
    return story.status.schedule.next_run_at if story.status.schedule else None


def test_a_run_starts_at_the_tick_and_no_sooner() -> None:
    story = trained(**NIGHTLY)
    assert story.step(3 * HOUR - 1).wake_at == START + timedelta(hours=3)
    assert story.run.number == 1
    decision = story.step(1)
    assert [type(action) for action in decision.actions] == [CreateDriver]
    assert decision.needs_live_facts
    assert (story.run.number, story.run.trigger, next_run(story)) == (2, "Scheduled", START + timedelta(hours=27))


def test_missed_ticks_collapse_into_one_run() -> None:
    story = trained(**NIGHTLY)
    story.step(30 * DAY)
    story.start().succeed()
    story.step(1)
    assert (story.run.number, next_run(story)) == (2, START + timedelta(days=30, hours=3))


def test_a_tick_waits_for_the_run_under_way_and_for_its_outcome_to_show() -> None:
    story = Story(job(retrain={"schedule": "* * * * *"})).start()
    story.step(600)
    assert story.succeed().wake_at <= story.now
    assert (story.run.number, story.status.phase) == (1, "Succeeded")
    story.step()
    assert (story.run.number, story.run.trigger) == (2, "Scheduled")


def test_writing_or_changing_a_schedule_retrains_nothing() -> None:
    story = trained()
    story.step(30 * DAY)
    story.edit(**NIGHTLY)
    story.now += timedelta(hours=4)
    story.edit(retrain={"schedule": "0 3 * * *", "timeZone": "America/New_York"})
    assert (story.run.number, next_run(story)) == (1, START + timedelta(days=30, hours=8))
    assert story.edit().wake_at is None
    assert next_run(story) is None


def test_a_new_token_retrains_and_is_waited_for() -> None:
    story = trained()
    story.edit(retrain={"token": "again"})
    assert (story.run.number, story.run.trigger, story.holding) == (2, "SpecChanged", {"Reconciling"})


def test_a_suspended_job_makes_up_its_ticks_with_one_run() -> None:
    story = trained(**NIGHTLY)
    story.edit(**NIGHTLY, suspend=True)
    assert story.step(9 * DAY).wake_at is None
    assert (story.run.number, story.holding) == (1, {"Ready", "Complete"})
    story.edit(**NIGHTLY)
    assert (story.run.number, story.run.trigger) == (2, "Scheduled")


def test_a_pinned_job_has_no_ticks() -> None:
    story = trained(**NIGHTLY, output={"uri": "pvc://models/fare", "pin": "earlier"})
    assert story.step(9 * DAY).wake_at is None
    assert (story.run.number, next_run(story)) == (1, None)


@pytest.mark.parametrize("report", [REFUSED, TerminationMessage(reason=Reason.INVALID_DATA, message="no rows")])
def test_ready_never_flaps_through_scheduled_runs_that_fail(report: TerminationMessage) -> None:
    story = trained(**NIGHTLY)
    accepted = story.status.result
    for _ in range(2):
        story.step(DAY)
        assert (story.status.phase, story.holding) == ("Pending", {"Ready"})
        assert story.start().holding == {"Ready"}
        story.end(report)
        assert (story.status.phase, story.holding, story.status.result) == ("Failed", {"Ready", "Failed"}, accepted)
        assert story.status.conditions[0].last_transition_time == START
    assert story.status.last_success.finished_at == START


def test_a_scheduled_run_is_not_ready_on_the_model_of_an_earlier_spec() -> None:
    story = trained(**NIGHTLY)
    story.edit(**NIGHTLY, seed=1)
    story.start().end(REFUSED)
    story.step(DAY)
    assert (story.run.trigger, story.holding) == ("Scheduled", {"Reconciling"})
    story.start().end(REFUSED)
    assert story.holding == {"Stalled", "Failed"}


def test_an_invalid_edit_stalls_a_scheduled_run_too() -> None:
    story = trained(**NIGHTLY)
    story.step(DAY)
    story.edit(retrain={"schedule": "at three"})
    assert (story.standing, story.holding) == (("Failed", "InvalidSpec"), {"Stalled", "Failed"})
    assert story.step(9 * DAY).wake_at is None


def test_the_history_has_a_line_for_each_of_the_last_ten_runs() -> None:
    story = trained(**NIGHTLY)
    story.step(DAY)
    story.start().end(REFUSED)
    story.step(DAY)
    story.edit(**NIGHTLY, seed=1)
    assert [(run.trigger, run.reason, run.metrics) for run in story.status.history] == [
        ("Scheduled", "Superseded", None),
        ("Scheduled", "NotAccepted", {"rmse": 9}),
        ("Created", "Trained", {"rmse": 2.5}),
    ]
    for _ in range(12):
        story.start().end(TerminationMessage(result=summary(), unchanged=True))
        story.step(DAY)
    assert [int(run.id.split("-")[1]) for run in story.status.history] == list(range(15, 5, -1))
