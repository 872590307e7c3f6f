"""Schedules, tokens and the history, on a fake clock that starts at midnight UTC."""

from datetime import datetime, timedelta

import pytest

from tests.operator.builders import START, Scenario, job, summary
from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TerminationMessage
from xgbjob_operator.lifecycle.actions import CreateDriver

HOUR, DAY = 3600, 24 * 3600
NIGHTLY = {"retrain": {"schedule": "0 3 * * *"}}
REFUSED = TerminationMessage(result=summary("worse", accepted=False, metrics={"rmse": 9}), refused=True)


def trained(**spec: object) -> Scenario:
    scenario = Scenario(job(**spec)).start()
    scenario.succeed()
    scenario.pods.clear()
    return scenario


def next_run(scenario: Scenario) -> datetime | None:
    return scenario.status.schedule.next_run_at if scenario.status.schedule else None


def test_a_run_starts_at_the_tick_and_no_sooner() -> None:
    scenario = trained(**NIGHTLY)
    assert scenario.step(3 * HOUR - 1).requeue_at == START + timedelta(hours=3)
    assert scenario.run.number == 1
    decision = scenario.step(1)
    assert [type(action) for action in decision.actions] == [CreateDriver]
    assert decision.needs_live_facts
    assert (scenario.run.number, scenario.run.trigger, next_run(scenario)) == (
        2,
        "Scheduled",
        START + timedelta(hours=27),
    )


def test_missed_ticks_collapse_into_one_run() -> None:
    scenario = trained(**NIGHTLY)
    scenario.step(30 * DAY)
    scenario.start().succeed()
    scenario.step(1)
    assert (scenario.run.number, next_run(scenario)) == (2, START + timedelta(days=30, hours=3))


def test_a_tick_waits_for_the_run_under_way_and_for_its_outcome_to_show() -> None:
    scenario = Scenario(job(retrain={"schedule": "* * * * *"})).start()
    scenario.step(600)
    assert scenario.succeed().requeue_at <= scenario.now
    assert (scenario.run.number, scenario.status.phase) == (1, "Succeeded")
    scenario.step()
    assert (scenario.run.number, scenario.run.trigger) == (2, "Scheduled")


def test_writing_or_changing_a_schedule_retrains_nothing() -> None:
    scenario = trained()
    scenario.step(30 * DAY)
    scenario.edit(**NIGHTLY)
    scenario.now += timedelta(hours=4)
    scenario.edit(retrain={"schedule": "0 3 * * *", "timeZone": "America/New_York"})
    assert (scenario.run.number, next_run(scenario)) == (1, START + timedelta(days=30, hours=8))
    assert scenario.edit().requeue_at is None
    assert next_run(scenario) is None


def test_a_new_token_retrains_and_is_waited_for() -> None:
    scenario = trained()
    scenario.edit(retrain={"token": "again"})
    assert (scenario.run.number, scenario.run.trigger, scenario.true_conditions) == (2, "SpecChanged", {"Reconciling"})


def test_a_suspended_job_makes_up_its_ticks_with_one_run() -> None:
    scenario = trained(**NIGHTLY)
    scenario.edit(**NIGHTLY, suspend=True)
    assert scenario.step(9 * DAY).requeue_at is None
    assert (scenario.run.number, scenario.true_conditions) == (1, {"Ready", "Complete"})
    scenario.edit(**NIGHTLY)
    assert (scenario.run.number, scenario.run.trigger) == (2, "Scheduled")


def test_a_pinned_job_has_no_ticks() -> None:
    scenario = trained(**NIGHTLY, output={"uri": "pvc://models/fare", "pin": "earlier"})
    assert scenario.step(9 * DAY).requeue_at is None
    assert (scenario.run.number, next_run(scenario)) == (1, None)


@pytest.mark.parametrize(
    "termination_message", [REFUSED, TerminationMessage(reason=Reason.INVALID_DATA, message="no rows")]
)
def test_ready_never_flaps_through_scheduled_runs_that_fail(termination_message: TerminationMessage) -> None:
    scenario = trained(**NIGHTLY)
    accepted = scenario.status.result
    for _ in range(2):
        scenario.step(DAY)
        assert (scenario.status.phase, scenario.true_conditions) == ("Pending", {"Ready"})
        assert scenario.start().true_conditions == {"Ready"}
        scenario.end(termination_message)
        assert (scenario.status.phase, scenario.true_conditions, scenario.status.result) == (
            "Failed",
            {"Ready", "Failed"},
            accepted,
        )
        assert scenario.status.conditions[0].last_transition_time == START
    assert scenario.status.last_success.finished_at == START


def test_a_scheduled_run_is_not_ready_on_the_model_of_an_earlier_spec() -> None:
    scenario = trained(**NIGHTLY)
    scenario.edit(**NIGHTLY, seed=1)
    scenario.start().end(REFUSED)
    scenario.step(DAY)
    assert (scenario.run.trigger, scenario.true_conditions) == ("Scheduled", {"Reconciling"})
    scenario.start().end(REFUSED)
    assert scenario.true_conditions == {"Stalled", "Failed"}


def test_an_invalid_edit_stalls_a_scheduled_run_too() -> None:
    scenario = trained(**NIGHTLY)
    scenario.step(DAY)
    scenario.edit(retrain={"schedule": "at three"})
    assert (scenario.phase_and_reason, scenario.true_conditions) == (("Failed", "InvalidSpec"), {"Stalled", "Failed"})
    assert scenario.step(9 * DAY).requeue_at is None


def test_the_history_has_an_entry_for_each_of_the_last_ten_runs() -> None:
    scenario = trained(**NIGHTLY)
    scenario.step(DAY)
    scenario.start().end(REFUSED)
    scenario.step(DAY)
    scenario.edit(**NIGHTLY, seed=1)
    assert [(run.trigger, run.reason, run.metrics) for run in scenario.status.history] == [
        ("Scheduled", "Superseded", None),
        ("Scheduled", "NotAccepted", {"rmse": 9}),
        ("Created", "Trained", {"rmse": 2.5}),
    ]
    for _ in range(12):
        scenario.start().end(TerminationMessage(result=summary(), unchanged=True))
        scenario.step(DAY)
    assert [int(run.id.split("-")[1]) for run in scenario.status.history] == list(range(15, 5, -1))
