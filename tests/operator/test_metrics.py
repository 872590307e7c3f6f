"""What /metrics says of a job's life."""

from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.operator.builders import START, Scenario, job, summary
from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.result import Progress
from xgbjob_operator.lifecycle.facts import Exit
from xgbjob_operator.monitoring.metrics import Metrics


def scraped(metrics: Metrics) -> dict[str, float]:
    """By name and label values, as in "job_phase ml fare Running"."""
    samples = [each for family in text_string_to_metric_families(metrics.text().decode()) for each in family.samples]
    return {" ".join([each.name.removeprefix("xgbjob_"), *each.labels.values()]): each.value for each in samples}


def fresh(scenario: Scenario, *, is_leader: bool = True) -> Metrics:
    """Of an operator that has just started."""
    return Metrics(lambda: [scenario.job], lambda: is_leader)


def test_a_jobs_series_come_from_its_status_alone() -> None:
    scenario = Scenario(job(retrain={"schedule": "@hourly"})).start()
    assert scraped(fresh(scenario))["run_progress_ratio ml fare"] == 0.1
    scenario.succeed()
    scenario.step(3600)
    scenario.start().end(TerminationMessage(result=scenario.status.result, unchanged=True))
    expected = {
        "job_phase ml fare Succeeded": 1,
        "job_last_outcome ml fare Unchanged": 1,
        "model_metric ml fare rmse": 2.5,
        "model_stage_seconds ml fare train": 1.5,
        "model_rows ml fare evaluation": 20,
        "model_accepted_timestamp_seconds ml fare": START.timestamp(),
        "job_checked_timestamp_seconds ml fare": START.timestamp() + 3600,
        "job_next_run_timestamp_seconds ml fare": START.timestamp() + 7200,
        "operator_leader": 1,
    }
    assert expected.items() <= scraped(fresh(scenario)).items()


@pytest.mark.parametrize("peak", [3 * 2**30, None])
def test_peak_memory_is_exported_if_the_result_has_it(peak: int | None) -> None:
    scenario = Scenario().start()
    scenario.end(TerminationMessage(result=summary(peakMemoryBytes=peak)))
    assert scraped(fresh(scenario)).get("model_peak_memory_bytes ml fare") == peak


def test_a_standby_publishes_no_job() -> None:
    series = scraped(fresh(Scenario().start(), is_leader=False))
    assert series["operator_leader"] == 0
    assert not [name for name in series if "fare" in name]


def test_a_driver_cannot_make_series_of_its_own() -> None:
    scenario = Scenario().start()
    scenario.end(TerminationMessage(result=summary(metrics={"rmse": 1, 'x"} 1\nup{a="': 2})))
    assert [name for name in scraped(fresh(scenario)) if "model_metric" in name] == ["model_metric ml fare rmse"]


def test_each_run_and_each_wait_is_counted_once() -> None:
    scenario = Scenario().start(Progress(stage="startup"))
    metrics = fresh(scenario)
    scenario.now += timedelta(seconds=40)
    for happens in (
        scenario.start,
        scenario.step,
        lambda: scenario.edit(seed=1),
        scenario.pods.clear,
        scenario.start,
        scenario.succeed,
    ):
        before = scenario.status
        happens()
        metrics.count(before, scenario.status)
    metrics.count(scenario.status, scenario.edit(seed=1, backoffLimit=5).status)
    expected = {
        "runs_total Superseded": 1,
        "runs_total Succeeded": 1,
        "runs_total Failed": 0,
        "run_duration_seconds_sum": 40,
        "attempt_wait_seconds_count": 2,
        "attempt_wait_seconds_sum": 40,
    }
    assert expected.items() <= scraped(metrics).items()


def test_gpu_time_is_that_of_placed_executors_until_their_driver_ends() -> None:
    scenario = Scenario(job(device="cuda", executors={"instances": 2})).start()
    scenario.executor(1, gpus=1, scheduled=True)
    scenario.executor(2, gpus=1)
    scenario.step()
    scenario.executor(2, scheduled=True)
    scenario.step(100)
    scenario.driver(
        exit=Exit(0, scenario.now + timedelta(seconds=50), termination_message=TerminationMessage(result=summary()))
    )
    scenario.step(9000)
    scenario.step(9000)
    assert scraped(fresh(scenario))["gpu_seconds_total ml fare"] == 100 + 2 * 50
