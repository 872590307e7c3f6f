"""What /metrics says of a job's life."""

from datetime import timedelta

from prometheus_client.parser import text_string_to_metric_families

from tests.operator.builders import START, Story, job, summary
from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.result import Progress
from xgbjob_operator.facts import Exit
from xgbjob_operator.metrics import Metrics


def scraped(metrics: Metrics) -> dict[str, float]:
    """By name and label values, as in "job_phase ml fare Running"."""
    samples = [each for family in text_string_to_metric_families(metrics.text().decode()) for each in family.samples]
    return {" ".join([each.name.removeprefix("xgbjob_"), *each.labels.values()]): each.value for each in samples}


def fresh(story: Story, *, leading: bool = True) -> Metrics:
    """Of an operator that has just started."""
    return Metrics(lambda: [story.job], lambda: leading)


def test_a_jobs_series_come_from_its_status_alone() -> None:
    story = Story(job(retrain={"schedule": "@hourly"})).start()
    assert scraped(fresh(story))["run_progress_ratio ml fare"] == 0.1
    story.succeed()
    story.step(3600)
    story.start().end(TerminationMessage(result=story.status.result, unchanged=True))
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
    assert expected.items() <= scraped(fresh(story)).items()


def test_a_standby_publishes_no_job() -> None:
    series = scraped(fresh(Story().start(), leading=False))
    assert series["operator_leader"] == 0
    assert not [name for name in series if "fare" in name]


def test_a_driver_cannot_make_series_of_its_own() -> None:
    story = Story().start()
    story.end(TerminationMessage(result=summary(metrics={"rmse": 1, 'x"} 1\nup{a="': 2})))
    assert [name for name in scraped(fresh(story)) if "model_metric" in name] == ["model_metric ml fare rmse"]


def test_each_run_and_each_wait_is_counted_once() -> None:
    story = Story().start(Progress(stage="startup"))
    metrics = fresh(story)
    story.now += timedelta(seconds=40)
    for happens in (story.start, story.step, lambda: story.edit(seed=1), story.pods.clear, story.start, story.succeed):
        before = story.status
        happens()
        metrics.count(before, story.status)
    metrics.count(story.status, story.edit(seed=1, backoffLimit=5).status)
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
    story = Story(job(device="cuda", executors={"instances": 2})).start()
    story.executor(1, gpus=1, scheduled=True)
    story.executor(2, gpus=1)
    story.step()
    story.executor(2, scheduled=True)
    story.step(100)
    story.driver(exit=Exit(0, story.now + timedelta(seconds=50), report=TerminationMessage(result=summary())))
    story.step(9000)
    story.step(9000)
    assert scraped(fresh(story))["gpu_seconds_total ml fare"] == 100 + 2 * 50
