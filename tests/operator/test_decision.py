"""A job's life, on a fake clock."""

from dataclasses import replace
from datetime import timedelta

import pytest

from tests.operator.builders import TRAINING, Story, job, summary
from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.result import Progress, Stage
from xgbjob_api.status import Cause
from xgbjob_operator import diagnosis
from xgbjob_operator.actions import CreateDriver, DeletePod, HaltPod, RemoveNetworkPolicy, TryExecutor
from xgbjob_operator.contention import older_rival
from xgbjob_operator.decision import Decision
from xgbjob_operator.facts import Admission, Exit, Pod
from xgbjob_operator.transitions import MAX_DISRUPTIONS

STARTUP = Progress(stage="startup")


def kinds(decision: Decision) -> list[type]:
    return [type(action) for action in decision.actions]


def test_a_new_job_records_its_run_and_asks_for_a_driver_with_no_further_reads() -> None:
    story = Story()
    decision = story.step()
    assert kinds(decision) == [CreateDriver]
    assert not decision.needs_live_facts
    assert (story.run.attempt, story.run.trigger, story.status.observed_generation) == (1, "Created", 1)
    assert story.holding == {"Reconciling"}


def test_a_result_makes_the_job_ready_and_frees_its_executors() -> None:
    story = Story().start()
    assert story.standing == ("Running", "Training")
    executor = story.executor(started=True)
    assert story.succeed().actions == (DeletePod(executor), RemoveNetworkPolicy())
    assert story.status.result == summary(story.run.id)
    assert story.holding == {"Ready", "Complete"}


def test_a_finished_job_is_left_alone_until_its_driver_expires() -> None:
    story = Story().start()
    story.succeed()
    finished, ended_at = story.status, story.now
    assert story.step(3600) == Decision(finished, (), ended_at + timedelta(days=1))
    assert kinds(story.step(24 * 3600)) == [DeletePod, RemoveNetworkPolicy]
    story.pods.clear()
    assert story.step() == Decision(finished)


def test_an_unchanged_run_says_so() -> None:
    story = Story().start(STARTUP)
    story.end(TerminationMessage(result=summary("earlier"), unchanged=True))
    assert story.standing == ("Succeeded", "Unchanged")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"params": {"max_dept": 3}}, "did you mean 'max_depth'"),
        ({"data": {"train": "trips.csv"}}, "relative path"),
        ({"output": {"uri": "/models"}}, "the model would be lost"),
        ({"sparkConf": {"spark.authenticate": "false"}}, "cannot be set"),
    ],
)
def test_an_invalid_spec_fails_with_no_pod(spec: dict[str, object], words: str) -> None:
    story = Story(job(**spec))
    assert story.step() == Decision(story.status)
    assert story.standing == ("Failed", "InvalidSpec")
    assert words in str(story.status.message)
    assert story.holding == {"Stalled", "Failed"}


def test_undoing_an_invalid_edit_retrains_nothing() -> None:
    story = Story().start()
    story.succeed()
    story.edit(params={"max_dept": 3})
    assert story.status.result
    assert story.edit().actions == ()
    assert (story.standing, story.run.number) == (("Succeeded", "Trained"), 1)


@pytest.mark.parametrize("reason", [Reason.INVALID_DATA, Reason.GPU_UNAVAILABLE, Reason.GPU_OUT_OF_MEMORY])
def test_a_fault_that_would_recur_is_final_and_keeps_its_pod(reason: Reason) -> None:
    story = Story().start()
    story.fail(reason)
    assert story.standing == ("Failed", reason)
    assert story.step(600).actions == ()


def test_other_failures_back_off_until_the_limit() -> None:
    story = Story()
    for delay in (5, 10):
        story.start().fail()
        assert story.standing == ("Pending", "StorageError")
        assert story.step(delay - 1).actions == ()
        assert kinds(story.step(1)) == [CreateDriver]
    story.start().fail()
    assert (story.standing, story.run.attempt) == (("Failed", "StorageError"), 3)


def test_disruptions_spend_no_retry_and_have_their_own_limit() -> None:
    story = Story(job(backoffLimit=0))
    for _ in range(MAX_DISRUPTIONS + 1):
        assert story.status.phase != "Failed"
        story.start().end(None, disruption="PreemptionByScheduler")
        story.step(300)
    assert (story.standing, story.run.failures) == (("Failed", "Preempted"), 0)


def test_a_missing_driver_is_lost_only_on_live_facts() -> None:
    story = Story().start()
    story.pods.clear()
    assert story.step().needs_live_facts
    assert (story.standing, story.run.failures) == (("Pending", "DriverLost"), 1)


def test_a_driver_lost_while_publishing_gets_another_attempt_even_with_no_retries() -> None:
    story = Story(job(backoffLimit=0)).start(Progress(stage="save"))
    story.end(None)
    assert kinds(story.step(5)) == [CreateDriver]


def test_a_pod_on_a_lost_node_holds_up_the_next_attempt_until_it_is_forced() -> None:
    story = Story().start()
    driver = story.driver(disruption="DeletionByTaintManager", delete_by=story.now)
    story.step()
    assert story.standing == ("Pending", "Preempted")
    assert story.step(60).actions == ()
    assert story.step(61).actions == (DeletePod(driver, force=True),)
    story.pods.clear()
    assert kinds(story.step()) == [CreateDriver]


@pytest.mark.parametrize(("oom_killed", "reason"), [(True, "DriverOOMKilled"), (False, "DriverLost")])
def test_a_driver_that_leaves_no_report_is_retried(oom_killed: bool, reason: str) -> None:
    story = Story().start()
    story.end(None, oom_killed=oom_killed)
    assert story.standing == ("Pending", reason)


def test_the_verdict_waits_for_an_executor_to_show_that_it_ran_out_of_memory() -> None:
    story = Story(job(backoffLimit=0)).start()
    story.executor(started=True)
    assert story.fail(Reason.EXECUTOR_LOST).actions == ()
    story.executor(exit=Exit(0, story.now, oom_killed=True))
    story.step(1)
    assert story.standing == ("Failed", "ExecutorOOMKilled")
    assert "executors.memory" in str(story.status.message)


def test_an_evicted_executor_is_remembered_after_its_pod_is_gone() -> None:
    story = Story(job(backoffLimit=0)).start()
    executor = story.executor(disruption="EvictionByEvictionAPI", gone=True)
    story.step()
    del story.pods[executor.name]
    story.fail(Reason.EXECUTOR_LOST)
    assert story.standing == ("Pending", "Preempted")


@pytest.mark.parametrize(
    ("stage", "reason"), [("startup", "Starting"), ("train", "ExecutorLost"), ("save", "Training")]
)
def test_a_deleted_executor_ends_only_an_attempt_that_needs_it(stage: Stage, reason: str) -> None:
    story = Story().start(Progress(stage=stage))
    executor = story.executor(gone=True)
    story.step()
    del story.pods[executor.name]
    story.step(10)
    assert story.status.reason == reason


def test_a_refused_model_fails_the_run_and_leaves_the_last_result() -> None:
    story = Story().start()
    story.succeed()
    accepted = story.status.result
    story.edit(seed=1, accept={"threshold": 3.0})
    story.start().end(TerminationMessage(result=summary("worse", accepted=False, metrics={"rmse": 9}), refused=True))
    assert story.standing == ("Failed", "NotAccepted")
    assert (story.status.result, story.run.metrics) == (accepted, {"rmse": 9})


def test_a_pin_starts_a_run_that_serves_the_earlier_result() -> None:
    story = Story().start()
    story.succeed()
    assert CreateDriver in kinds(story.edit(output={"uri": "pvc://models/fare", "pin": "earlier"}))
    story.start(STARTUP).end(TerminationMessage(result=summary("earlier")))
    assert (story.standing, story.status.result) == (("Succeeded", "Pinned"), summary("earlier"))


def test_executors_that_cannot_start_end_the_attempt() -> None:
    story = Story().start(STARTUP)
    for number in range(3):
        story.executor(number, exit=Exit(1, story.now))
    assert HaltPod(story.driver()) in story.step().actions
    assert story.standing == ("Pending", "ExecutorLost")


@pytest.mark.parametrize(
    ("pod", "reason", "words"),
    [
        ({"unschedulable": "Insufficient nvidia.com/gpu"}, "Unschedulable", "Insufficient nvidia.com/gpu"),
        ({"unschedulable": 'persistentvolumeclaim "x" not found'}, "VolumeUnavailable", "output.uri"),
        ({"waiting": Cause(reason="ImagePullBackOff", message="denied")}, "ImagePullFailed", "imagePullSecrets"),
        ({"waiting": Cause(reason="CreateContainerConfigError", message="no secret")}, "ConfigUnavailable", "envFrom"),
        ({"preparing_since": Story().now, "volumes": ("secret 'keys'",)}, "VolumeUnavailable", "secret 'keys'"),
    ],
)
def test_what_keeps_a_pod_waiting_is_told_and_outlasts_the_deadline(
    pod: dict[str, object], reason: str, words: str
) -> None:
    story = Story().start(STARTUP)
    story.executor(**pod)
    story.step(899)
    assert story.standing == ("Pending", reason)
    story.step(1)
    assert story.standing == ("Failed", reason)
    assert words in str(story.status.message)
    assert "startDeadlineSeconds" in str(story.status.message)


def test_a_driver_that_waits_for_a_node_is_looked_at_again_only_for_its_deadline() -> None:
    story = Story(job(activeDeadlineSeconds=500))
    story.step()
    story.driver(unschedulable="no room")
    assert story.step(100).wake_at == story.now + timedelta(seconds=400)
    story.driver(scheduled=True, unschedulable=None)
    assert story.step().wake_at == story.now + timedelta(seconds=2)


def test_a_refused_pod_is_asked_for_again_but_not_at_once() -> None:
    story = Story().start(STARTUP)
    story.admission = Admission(str(story.run.driver_pod), True, story.now, None)
    assert kinds(story.step()) == [TryExecutor]
    story.admission = Admission(
        str(story.run.driver_pod), False, story.now, diagnosis.refusal("executors", 403, "exceeded quota")
    )
    assert story.step(1).actions == ()
    assert story.standing == ("Pending", "QuotaExceeded")
    assert kinds(story.step(9)) == [TryExecutor]
    story.executor()
    story.step()
    assert story.standing == ("Pending", "Starting")


def test_a_run_that_stops_making_progress_is_halted_and_retried() -> None:
    story = Story(job(progressDeadlineSeconds=60)).start()
    story.driver(progress=TRAINING.model_copy(update={"done": 2}))
    story.step(59)
    assert story.step(59).actions == ()
    assert story.step(1).actions == (HaltPod(story.driver()),)
    assert story.standing == ("Pending", "NoProgress")
    story.driver(halted=True)
    assert story.step(60).actions == ()
    assert kinds(story.step(61)) == [DeletePod]


def test_a_result_wins_over_a_deadline_that_passed_while_nobody_looked() -> None:
    story = Story(job(activeDeadlineSeconds=10)).start()
    story.now += timedelta(hours=1)
    story.succeed()
    assert story.status.phase == "Succeeded"


def test_suspending_frees_the_pods_and_the_deadline_counts_from_the_resumption() -> None:
    story = Story(job(activeDeadlineSeconds=100)).start()
    story.executor()
    assert kinds(story.edit(activeDeadlineSeconds=100, suspend=True)) == [DeletePod, DeletePod]
    assert story.holding == {"Suspended"}
    story.pods.clear()
    assert story.step(1000).wake_at is None
    story.edit(activeDeadlineSeconds=100)
    story.start().step(99)
    assert (story.status.phase, story.run.attempt, story.run.failures) == ("Running", 2, 0)
    story.step(1)
    assert story.standing == ("Failed", "DeadlineExceeded")


def test_a_new_training_spec_starts_a_run_once_the_old_driver_is_gone() -> None:
    story = Story().start()
    old = story.driver()
    assert story.edit(seed=1).actions == (DeletePod(old),)
    assert (story.run.number, story.run.attempt, story.run.trigger) == (2, 0, "SpecChanged")
    story.pods.clear()
    assert kinds(story.step()) == [CreateDriver]


def test_a_result_that_arrives_with_an_edit_is_kept() -> None:
    story = Story().start()
    first = story.run.id
    story.driver(exit=Exit(0, story.now, report=TerminationMessage(result=summary(first))))
    story.edit(seed=1)
    assert (story.status.result, story.run.number) == (summary(first), 2)


@pytest.mark.parametrize(
    ("happens", "number", "attempt"),
    [
        (Story.step, 1, 2),
        (Story.start, 1, 1),
        (Story.succeed, 1, 1),
        (lambda story: story.fail(Reason.INVALID_DATA), 2, 1),
    ],
    ids=["pending", "running", "succeeded", "failed"],
)
def test_an_edit_of_resources_restarts_only_what_is_pending_or_failed(happens, number: int, attempt: int) -> None:
    story = Story().start(STARTUP)
    happens(story)
    for action in story.edit(executors={"memory": "8Gi"}).actions:
        if isinstance(action, DeletePod):
            del story.pods[action.pod.name]
    story.step()
    assert (story.run.number, story.run.attempt, story.run.failures) == (number, attempt, 0)


def test_a_sidecar_does_not_hold_up_the_result() -> None:
    story = Story().start()
    assert DeletePod in kinds(story.succeed(busy=True, ended=False))
    assert story.status.phase == "Succeeded"


def test_a_pod_that_only_borrows_the_label_and_name_is_neither_believed_nor_touched() -> None:
    story = Story()
    story.step()
    forged = Exit(0, story.now, report=TerminationMessage(result=summary()))
    story.pods["stranger"] = Pod(str(story.run.driver_pod), "stranger", "another-job", story.now, exit=forged)
    assert kinds(story.step()) == [CreateDriver]
    assert story.status.result is None


def test_the_younger_of_two_half_placed_runs_yields_until_the_older_is_whole() -> None:
    older, younger = Story(job("a", "z", device="cuda")), Story(job("b", "y", device="cuda"))
    older.start(STARTUP)
    younger.now += timedelta(seconds=1)
    younger.start(STARTUP)
    both = [older.job, younger.job]
    assert (older_rival(older.job, both), older_rival(younger.job, both)) == (None, "ml/a")
    assert older_rival(replace(younger.job, spec=job().spec), both) is None

    younger.rival = "ml/a"
    younger.executor(1, unschedulable="Insufficient nvidia.com/gpu")
    younger.step(5)
    assert younger.standing == ("Pending", "Unschedulable")
    younger.executor(2, scheduled=True)
    assert kinds(younger.step()) == [DeletePod] * 3
    younger.pods.clear()
    assert younger.step(250).actions == ()
    assert younger.standing == ("Pending", "Yielded")
    younger.rival = None
    assert kinds(younger.step()) == [CreateDriver]
    assert younger.run.failures == younger.run.disruptions == 0


def test_new_images_in_the_chart_restart_only_an_attempt_that_cannot_pull_its_own() -> None:
    story = Story(images_hash="new").start(STARTUP)
    story.driver(images_hash="old")
    story.executor(unschedulable="no room")
    story.step()
    assert story.run.attempt_is_open
    story.executor(unschedulable=None, waiting=Cause(reason="ImagePullBackOff", message="not found"))
    story.step()
    story.pods.clear()
    story.step()
    assert (story.run.attempt, story.run.failures) == (2, 0)
    story.driver(images_hash="new", waiting=Cause(reason="ImagePullBackOff", message="not found"))
    story.step()
    assert (story.standing, story.run.attempt_is_open) == (("Pending", "ImagePullFailed"), True)
