"""A job's life, on a fake clock."""

from dataclasses import replace
from datetime import timedelta

import pytest

from tests.operator.builders import TRAINING, Scenario, job, summary
from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.result import Progress, Stage
from xgbjob_api.status import Cause
from xgbjob_operator.lifecycle.actions import CreateDriver, DeleteNetworkPolicy, DeletePod, DryRunExecutor, StopPod
from xgbjob_operator.lifecycle.attempt import diagnosis
from xgbjob_operator.lifecycle.decision import Decision
from xgbjob_operator.lifecycle.facts import Admission, Exit, Pod
from xgbjob_operator.lifecycle.gang_scheduling import older_competitor
from xgbjob_operator.lifecycle.transitions import MAX_DISRUPTIONS

STARTUP = Progress(stage="startup")


def kinds(decision: Decision) -> list[type]:
    return [type(action) for action in decision.actions]


def test_a_new_job_records_its_run_and_asks_for_a_driver_with_no_further_reads() -> None:
    scenario = Scenario()
    decision = scenario.step()
    assert kinds(decision) == [CreateDriver]
    assert not decision.needs_live_facts
    assert (scenario.run.attempt, scenario.run.trigger, scenario.status.observed_generation) == (1, "Created", 1)
    assert scenario.true_conditions == {"Reconciling"}


def test_a_result_makes_the_job_ready_and_frees_its_executors() -> None:
    scenario = Scenario().start()
    assert scenario.phase_and_reason == ("Running", "Training")
    executor = scenario.executor(started=True)
    assert scenario.succeed().actions == (DeletePod(executor), DeleteNetworkPolicy())
    assert scenario.status.result == summary(scenario.run.id)
    assert scenario.true_conditions == {"Ready", "Complete"}


def test_a_finished_job_is_left_alone_until_its_driver_expires() -> None:
    scenario = Scenario().start()
    scenario.succeed()
    finished, ended_at = scenario.status, scenario.now
    assert scenario.step(3600) == Decision(finished, (), ended_at + timedelta(days=1))
    assert kinds(scenario.step(24 * 3600)) == [DeletePod, DeleteNetworkPolicy]
    scenario.pods.clear()
    assert scenario.step() == Decision(finished)


def test_an_unchanged_run_says_so() -> None:
    scenario = Scenario().start(STARTUP)
    scenario.end(TerminationMessage(result=summary("earlier"), unchanged=True))
    assert scenario.phase_and_reason == ("Succeeded", "Unchanged")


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
    scenario = Scenario(job(**spec))
    assert scenario.step() == Decision(scenario.status)
    assert scenario.phase_and_reason == ("Failed", "InvalidSpec")
    assert words in str(scenario.status.message)
    assert scenario.true_conditions == {"Stalled", "Failed"}


def test_undoing_an_invalid_edit_retrains_nothing() -> None:
    scenario = Scenario().start()
    scenario.succeed()
    scenario.edit(params={"max_dept": 3})
    assert scenario.status.result
    assert scenario.edit().actions == ()
    assert (scenario.phase_and_reason, scenario.run.number) == (("Succeeded", "Trained"), 1)


@pytest.mark.parametrize(
    "reason", [Reason.INVALID_DATA, Reason.GPU_UNAVAILABLE, Reason.GPU_OUT_OF_MEMORY, Reason.DISK_FULL]
)
def test_a_fault_that_would_recur_is_final_and_keeps_its_pod(reason: Reason) -> None:
    scenario = Scenario().start()
    scenario.fail(reason)
    assert scenario.phase_and_reason == ("Failed", reason)
    assert scenario.step(600).actions == ()


@pytest.mark.parametrize("message", ["no space is left", "no space is left; raise executors.memory"])
def test_a_full_disk_says_once_what_to_change(message: str) -> None:
    scenario = Scenario().start()
    scenario.end(TerminationMessage(reason=Reason.DISK_FULL, message=message))
    assert str(scenario.status.message).startswith(message)
    assert str(scenario.status.message).count("executors.memory") == 1


@pytest.mark.parametrize("reason", [Reason.STORAGE_ERROR, Reason.ERROR])
def test_other_failures_back_off_until_the_limit(reason: Reason) -> None:
    scenario = Scenario()
    for delay in (5, 10):
        scenario.start().fail(reason)
        assert scenario.phase_and_reason == ("Pending", reason)
        assert scenario.step(delay - 1).actions == ()
        assert kinds(scenario.step(1)) == [CreateDriver]
    scenario.start().fail(reason)
    assert (scenario.phase_and_reason, scenario.run.attempt) == (("Failed", reason), 3)


def test_disruptions_spend_no_retry_and_have_their_own_limit() -> None:
    scenario = Scenario(job(backoffLimit=0))
    for _ in range(MAX_DISRUPTIONS + 1):
        assert scenario.status.phase != "Failed"
        scenario.start().end(None, disruption="PreemptionByScheduler")
        scenario.step(300)
    assert (scenario.phase_and_reason, scenario.run.failures) == (("Failed", "Preempted"), 0)


def test_a_missing_driver_is_lost_only_on_live_facts() -> None:
    scenario = Scenario().start()
    scenario.pods.clear()
    assert scenario.step().needs_live_facts
    assert (scenario.phase_and_reason, scenario.run.failures) == (("Pending", "DriverLost"), 1)


def test_a_driver_lost_while_publishing_gets_another_attempt_even_with_no_retries() -> None:
    scenario = Scenario(job(backoffLimit=0)).start(Progress(stage="save"))
    scenario.end(None)
    assert kinds(scenario.step(5)) == [CreateDriver]


def test_a_pod_on_a_lost_node_holds_up_the_next_attempt_until_it_is_forced() -> None:
    scenario = Scenario().start()
    driver = scenario.driver(disruption="DeletionByTaintManager", deletion_timestamp=scenario.now)
    scenario.step()
    assert scenario.phase_and_reason == ("Pending", "Preempted")
    assert scenario.step(60).actions == ()
    assert scenario.step(61).actions == (DeletePod(driver, force=True),)
    scenario.pods.clear()
    assert kinds(scenario.step()) == [CreateDriver]


@pytest.mark.parametrize(("oom_killed", "reason"), [(True, "DriverOOMKilled"), (False, "DriverLost")])
def test_a_driver_that_leaves_no_termination_message_is_retried(oom_killed: bool, reason: str) -> None:
    scenario = Scenario().start()
    scenario.end(None, oom_killed=oom_killed)
    assert scenario.phase_and_reason == ("Pending", reason)


def test_the_verdict_waits_for_an_executor_to_show_that_it_ran_out_of_memory() -> None:
    scenario = Scenario(job(backoffLimit=0)).start()
    scenario.executor(started=True)
    assert scenario.fail(Reason.EXECUTOR_LOST).actions == ()
    scenario.executor(exit=Exit(0, scenario.now, oom_killed=True))
    scenario.step(1)
    assert scenario.phase_and_reason == ("Failed", "ExecutorOOMKilled")
    assert "executors.memory" in str(scenario.status.message)


def test_an_evicted_executor_is_remembered_after_its_pod_is_gone() -> None:
    scenario = Scenario(job(backoffLimit=0)).start()
    executor = scenario.executor(disruption="EvictionByEvictionAPI", gone=True)
    scenario.step()
    del scenario.pods[executor.name]
    scenario.fail(Reason.EXECUTOR_LOST)
    assert scenario.phase_and_reason == ("Pending", "Preempted")


@pytest.mark.parametrize(
    ("stage", "reason"), [("startup", "Starting"), ("train", "ExecutorLost"), ("save", "Training")]
)
def test_a_deleted_executor_ends_only_an_attempt_that_needs_it(stage: Stage, reason: str) -> None:
    scenario = Scenario().start(Progress(stage=stage))
    executor = scenario.executor(gone=True)
    scenario.step()
    del scenario.pods[executor.name]
    scenario.step(10)
    assert scenario.status.reason == reason


def test_a_refused_model_fails_the_run_and_leaves_the_last_result() -> None:
    scenario = Scenario().start()
    scenario.succeed()
    accepted = scenario.status.result
    scenario.edit(seed=1, accept={"threshold": 3.0})
    scenario.start().end(TerminationMessage(result=summary("worse", accepted=False, metrics={"rmse": 9}), refused=True))
    assert scenario.phase_and_reason == ("Failed", "NotAccepted")
    assert (scenario.status.result, scenario.run.metrics) == (accepted, {"rmse": 9})


def test_a_pin_starts_a_run_that_serves_the_earlier_result() -> None:
    scenario = Scenario().start()
    scenario.succeed()
    assert CreateDriver in kinds(scenario.edit(output={"uri": "pvc://models/fare", "pin": "earlier"}))
    scenario.start(STARTUP).end(TerminationMessage(result=summary("earlier")))
    assert (scenario.phase_and_reason, scenario.status.result) == (("Succeeded", "Pinned"), summary("earlier"))


def test_executors_that_cannot_start_end_the_attempt() -> None:
    scenario = Scenario().start(STARTUP)
    for number in range(3):
        scenario.executor(number, exit=Exit(1, scenario.now))
    assert StopPod(scenario.driver()) in scenario.step().actions
    assert scenario.phase_and_reason == ("Pending", "ExecutorLost")


@pytest.mark.parametrize(
    ("pod", "reason", "words"),
    [
        ({"unschedulable": "Insufficient nvidia.com/gpu"}, "Unschedulable", "Insufficient nvidia.com/gpu"),
        ({"unschedulable": 'persistentvolumeclaim "x" not found'}, "VolumeUnavailable", "output.uri"),
        ({"waiting": Cause(reason="ImagePullBackOff", message="denied")}, "ImagePullFailed", "imagePullSecrets"),
        ({"waiting": Cause(reason="CreateContainerConfigError", message="no secret")}, "ConfigUnavailable", "envFrom"),
        ({"preparing_since": Scenario().now, "volumes": ("secret 'keys'",)}, "VolumeUnavailable", "secret 'keys'"),
    ],
)
def test_what_keeps_a_pod_waiting_is_reported_and_outlasts_the_deadline(
    pod: dict[str, object], reason: str, words: str
) -> None:
    scenario = Scenario().start(STARTUP)
    scenario.executor(**pod)
    scenario.step(899)
    assert scenario.phase_and_reason == ("Pending", reason)
    scenario.step(1)
    assert scenario.phase_and_reason == ("Failed", reason)
    assert words in str(scenario.status.message)
    assert "startDeadlineSeconds" in str(scenario.status.message)


def test_a_driver_that_waits_for_a_node_is_requeued_only_for_its_deadline() -> None:
    scenario = Scenario(job(activeDeadlineSeconds=500))
    scenario.step()
    scenario.driver(unschedulable="no room")
    assert scenario.step(100).requeue_at == scenario.now + timedelta(seconds=400)
    scenario.driver(scheduled=True, unschedulable=None)
    assert scenario.step().requeue_at == scenario.now + timedelta(seconds=2)


def test_a_refused_pod_is_asked_for_again_but_not_at_once() -> None:
    scenario = Scenario().start(STARTUP)
    scenario.admission = Admission(str(scenario.run.driver_pod), True, scenario.now, None)
    assert kinds(scenario.step()) == [DryRunExecutor]
    scenario.admission = Admission(
        str(scenario.run.driver_pod), False, scenario.now, diagnosis.refusal("executors", 403, "exceeded quota")
    )
    assert scenario.step(1).actions == ()
    assert scenario.phase_and_reason == ("Pending", "QuotaExceeded")
    assert kinds(scenario.step(9)) == [DryRunExecutor]
    scenario.executor()
    scenario.step()
    assert scenario.phase_and_reason == ("Pending", "Starting")


def test_a_run_that_stops_making_progress_is_stopped_and_retried() -> None:
    scenario = Scenario(job(progressDeadlineSeconds=60)).start()
    scenario.driver(progress=TRAINING.model_copy(update={"done": 2}))
    scenario.step(59)
    assert scenario.step(59).actions == ()
    assert scenario.step(1).actions == (StopPod(scenario.driver()),)
    assert scenario.phase_and_reason == ("Pending", "NoProgress")
    scenario.driver(stop_requested=True)
    assert scenario.step(60).actions == ()
    assert kinds(scenario.step(61)) == [DeletePod]


def test_a_result_wins_over_a_deadline_that_passed_while_the_operator_was_down() -> None:
    scenario = Scenario(job(activeDeadlineSeconds=10)).start()
    scenario.now += timedelta(hours=1)
    scenario.succeed()
    assert scenario.status.phase == "Succeeded"


def test_suspending_frees_the_pods_and_the_deadline_counts_from_the_resumption() -> None:
    scenario = Scenario(job(activeDeadlineSeconds=100)).start()
    scenario.executor()
    assert kinds(scenario.edit(activeDeadlineSeconds=100, suspend=True)) == [DeletePod, DeletePod]
    assert scenario.true_conditions == {"Suspended"}
    scenario.pods.clear()
    assert scenario.step(1000).requeue_at is None
    scenario.edit(activeDeadlineSeconds=100)
    scenario.start().step(99)
    assert (scenario.status.phase, scenario.run.attempt, scenario.run.failures) == ("Running", 2, 0)
    scenario.step(1)
    assert scenario.phase_and_reason == ("Failed", "DeadlineExceeded")


def test_a_new_training_spec_starts_a_run_once_the_old_driver_is_gone() -> None:
    scenario = Scenario().start()
    old = scenario.driver()
    assert scenario.edit(seed=1).actions == (DeletePod(old),)
    assert (scenario.run.number, scenario.run.attempt, scenario.run.trigger) == (2, 0, "SpecChanged")
    scenario.pods.clear()
    assert kinds(scenario.step()) == [CreateDriver]


def test_a_result_that_arrives_with_an_edit_is_kept() -> None:
    scenario = Scenario().start()
    first = scenario.run.id
    scenario.driver(exit=Exit(0, scenario.now, termination_message=TerminationMessage(result=summary(first))))
    scenario.edit(seed=1)
    assert (scenario.status.result, scenario.run.number) == (summary(first), 2)


@pytest.mark.parametrize(
    ("happens", "number", "attempt"),
    [
        (Scenario.step, 1, 2),
        (Scenario.start, 1, 1),
        (Scenario.succeed, 1, 1),
        (lambda scenario: scenario.fail(Reason.INVALID_DATA), 2, 1),
    ],
    ids=["pending", "running", "succeeded", "failed"],
)
def test_an_edit_of_resources_restarts_only_what_is_pending_or_failed(happens, number: int, attempt: int) -> None:
    scenario = Scenario().start(STARTUP)
    happens(scenario)
    for action in scenario.edit(executors={"memory": "8Gi"}).actions:
        if isinstance(action, DeletePod):
            del scenario.pods[action.pod.name]
    scenario.step()
    assert (scenario.run.number, scenario.run.attempt, scenario.run.failures) == (number, attempt, 0)


def test_a_sidecar_does_not_hold_up_the_result() -> None:
    scenario = Scenario().start()
    assert DeletePod in kinds(scenario.succeed(containers_running=True, ended=False))
    assert scenario.status.phase == "Succeeded"


def test_a_pod_that_only_borrows_the_label_and_name_is_neither_trusted_nor_touched() -> None:
    scenario = Scenario()
    scenario.step()
    forged = Exit(0, scenario.now, termination_message=TerminationMessage(result=summary()))
    scenario.pods["stranger"] = Pod(str(scenario.run.driver_pod), "stranger", "another-job", scenario.now, exit=forged)
    assert kinds(scenario.step()) == [CreateDriver]
    assert scenario.status.result is None


def test_the_younger_of_two_partially_scheduled_runs_yields_until_the_older_is_scheduled() -> None:
    older, younger = Scenario(job("a", "z", device="cuda")), Scenario(job("b", "y", device="cuda"))
    older.start(STARTUP)
    younger.now += timedelta(seconds=1)
    younger.start(STARTUP)
    both = [older.job, younger.job]
    assert (older_competitor(older.job, both), older_competitor(younger.job, both)) == (None, "ml/a")
    assert older_competitor(replace(younger.job, spec=job().spec), both) is None

    younger.yield_to = "ml/a"
    younger.executor(1, unschedulable="Insufficient nvidia.com/gpu")
    younger.step(5)
    assert younger.phase_and_reason == ("Pending", "Unschedulable")
    younger.executor(2, scheduled=True)
    assert kinds(younger.step()) == [DeletePod] * 3
    younger.pods.clear()
    assert younger.step(250).actions == ()
    assert younger.phase_and_reason == ("Pending", "Yielded")
    younger.yield_to = None
    assert kinds(younger.step()) == [CreateDriver]
    assert younger.run.failures == younger.run.disruptions == 0


def test_new_images_in_the_chart_restart_only_an_attempt_that_cannot_pull_its_own() -> None:
    scenario = Scenario(images_hash="new").start(STARTUP)
    scenario.driver(images_hash="old")
    scenario.executor(unschedulable="no room")
    scenario.step()
    assert scenario.run.attempt_is_open
    scenario.executor(unschedulable=None, waiting=Cause(reason="ImagePullBackOff", message="not found"))
    scenario.step()
    scenario.pods.clear()
    scenario.step()
    assert (scenario.run.attempt, scenario.run.failures) == (2, 0)
    scenario.driver(images_hash="new", waiting=Cause(reason="ImagePullBackOff", message="not found"))
    scenario.step()
    assert (scenario.phase_and_reason, scenario.run.attempt_is_open) == (("Pending", "ImagePullFailed"), True)
