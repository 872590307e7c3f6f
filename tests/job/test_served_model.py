"""Which model is served after pins, edits of the gate, and lost or restored statuses.

The operator's decisions and the driver's entry point run together on a folder, with threads in the place of Spark.
"""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from unittest.mock import MagicMock, Mock

import pytest

from tests.job.support import call, job, manifest, saved, table, trained_by
from tests.operator.builders import Scenario
from xgbjob import pipeline
from xgbjob.distributed import stage, startup
from xgbjob.model.output_folder import LATEST
from xgbjob.pod import __main__ as pod
from xgbjob.publishing.report import chart_choice
from xgbjob.publishing.run_store import RunStore
from xgbjob_api import protocol
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import JobStatus

GOOD = {"params": {"n_estimators": 20}, "accept": {"threshold": 2}}
POOR = {"params": {"n_estimators": 1}, "accept": {"threshold": 2}}
NIGHTLY = {"retrain": {"schedule": "@daily"}}
DAY = 24 * 3600


class Cluster(Scenario):
    def __init__(self, folder, monkeypatch):
        super().__init__()
        self.folder, self.store = folder, RunStore(str(folder / "out"))
        self.while_training = lambda: None
        saved(folder / "in/a.csv", table())

        def run_stage(_session, worker, _on_progress):
            interruption, self.while_training = self.while_training, lambda: None
            interruption()
            return trained_by(*worker.args)

        monkeypatch.setattr(stage, "run_stage", run_stage)
        monkeypatch.setattr(pipeline, "Session", MagicMock(**{"return_value.__exit__.return_value": False}))
        monkeypatch.setattr(chart_choice, "charts_for", Mock(return_value={}))
        monkeypatch.setattr(startup, "limit_threads", Mock())
        monkeypatch.setattr(protocol, "ASSIGNMENT_FILE", str(folder / "assignment"))
        monkeypatch.setattr(protocol, "TERMINATION_MESSAGE_FILE", str(folder / "message"))
        for name in ("ProgressAnnotation", "_spark_cluster", "_exit", "signal", "startup", "logs"):
            monkeypatch.setattr(pod, name, Mock())
        monkeypatch.setattr(pod, "os", Mock(environ={protocol.POD_NAME_VARIABLE: "driver"}))

    @property
    def latest(self):
        return self.store.result_at(LATEST)

    def written(self, pin=None, **fields):
        return job(self.folder / "in", output={"uri": self.store.uri} | ({"pin": pin} if pin else {}), **fields)

    def apply(self, **fields):
        spec = JobSpec.parse(self.written(**fields))
        self.job = replace(self.job, spec=spec, generation=self.job.generation + 1, version=self.job.version + 1)
        self.step()
        return self

    def assignment(self):
        identity, spec = self.job.identity(self.run), self.job.spec.as_written()
        return protocol.Assignment(identity=identity, attempt=self.run.attempt, spec=spec, executor_pod={})

    def drive(self, assignment):
        Path(protocol.ASSIGNMENT_FILE).write_text(assignment.model_dump_json())
        pod.main()
        return protocol.TerminationMessage.decode(Path(protocol.TERMINATION_MESSAGE_FILE).read_text())

    def settle(self):
        """Runs drivers until the job has ended. Gives the reason."""
        for _ in range(4):
            if self.run.attempt_is_open:
                self.end(self.drive(self.assignment()))
                self.pods.clear()
            if self.run.finished_at:
                return self.status.reason
            self.step(10)
        pytest.fail(f"the job does not end: {self.status}")

    def trains(self, **fields):
        self.apply(**fields).settle()
        return self.store.committed(self.run.id)

    def assert_serves(self, result):
        assert self.latest == result
        assert self.status.result == (result and result.summary())
        assert bool(self.status.last_success) == bool(result)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    return Cluster(tmp_path, monkeypatch)


def pin_a_refused_run(cluster, **fields):
    refused = cluster.trains(**POOR, **fields)
    assert cluster.apply(**POOR, **fields, pin=refused.run_id).settle() == "Pinned"
    assert cluster.latest.run_id == cluster.status.result.run_id == refused.run_id


@pytest.mark.parametrize("has_accepted", [True, False])
def test_without_its_pin_a_refused_model_is_refused_again(cluster, has_accepted):
    accepted = cluster.trains(**GOOD) if has_accepted else None
    pin_a_refused_run(cluster)
    assert cluster.apply(**POOR).status.result is None
    assert (cluster.settle(), cluster.true_conditions) == ("NotAccepted", {"Stalled", "Failed"})
    cluster.assert_serves(accepted)


def test_the_baseline_after_a_pin_is_the_last_accepted_model(cluster):
    accepted = cluster.trains(**GOOD)
    pin_a_refused_run(cluster)
    better_than_the_pinned = cluster.trains(params={"n_estimators": 2}, accept={"maxRegressionPercent": 1})
    assert (better_than_the_pinned.accepted, better_than_the_pinned.baseline.run_id) == (False, accepted.run_id)
    cluster.assert_serves(accepted)


def test_the_spec_of_the_last_accepted_model_needs_no_training_after_a_pin(cluster):
    accepted = cluster.trains(**GOOD)
    pin_a_refused_run(cluster)
    assert cluster.apply(**GOOD).settle() == "Unchanged"
    cluster.assert_serves(accepted)


@pytest.mark.parametrize(
    ("error", "reason"), [(KeyboardInterrupt(), "NotAccepted"), (Fault(Reason.INVALID_DATA, "no"), "InvalidData")]
)
def test_the_pin_comes_off_though_the_driver_dies_or_fails(cluster, error, reason):
    accepted = cluster.trains(**GOOD)
    pin_a_refused_run(cluster)
    cluster.apply(**POOR).while_training = Mock(side_effect=error)
    with suppress(KeyboardInterrupt):
        cluster.settle()
    assert cluster.latest == accepted
    assert cluster.settle() == reason
    cluster.assert_serves(accepted)


def test_a_model_that_was_rolled_back_to_stays_until_another_is_accepted(cluster):
    first = cluster.trains(**GOOD)
    cluster.trains(**GOOD, seed=1)
    cluster.apply(**GOOD, seed=1, pin=first.run_id).settle()
    assert cluster.apply(**POOR).settle() == "NotAccepted"
    cluster.assert_serves(first)
    pin_a_refused_run(cluster, seed=2)
    cluster.apply(**POOR).settle()
    cluster.assert_serves(first)


def test_the_next_run_judges_the_latest_model_by_a_tightened_gate(cluster):
    accepted = cluster.trains(**GOOD, **NIGHTLY)
    for threshold, reason in ((1.9, "Unchanged"), (0.001, "NotAccepted")):
        before = cluster.run.id
        assert cluster.apply(**GOOD | NIGHTLY | {"accept": {"threshold": threshold}}).run.id == before
        cluster.step(DAY)
        assert cluster.settle() == reason
    cluster.assert_serves(accepted)


def test_the_command_line_takes_a_pin_off_too(cluster):
    def run(**fields):
        return call("run", manifest(cluster.folder / "job.yaml", cluster.written(**fields)))

    assert (run(**GOOD), run(**POOR)) == (0, 3)
    accepted = cluster.latest
    (refused,) = {path.name for path in (cluster.folder / "out/runs").iterdir()} - {accepted.run_id}
    assert (run(**POOR, pin=refused), cluster.latest.run_id) == (0, refused)
    assert (run(**POOR), cluster.latest) == (3, accepted)


@pytest.mark.parametrize("seconds", [0, 60, -DAY], ids=["same second", "later", "clock behind"])
@pytest.mark.parametrize("uid", ["job", "another"])
@pytest.mark.parametrize("kept", ["nothing", "a finished run", "an open run"])
def test_a_job_that_lost_its_status_trains_and_replaces_the_latest(cluster, kept, uid, seconds):
    statuses = {"nothing": JobStatus(), "an open run": cluster.apply(seed=0).status}
    cluster.settle()
    statuses["a finished run"] = cluster.status
    cluster.trains(seed=1)
    cluster.trains(seed=2)
    earlier = {run.id for run in cluster.status.history}

    saved(cluster.folder / "in/b.csv", table(100, 1))
    cluster.job = replace(cluster.job, uid=uid, status=statuses[kept])
    cluster.now += timedelta(seconds=seconds)
    assert cluster.apply(seed=int(kept == "a finished run")).settle() == "Trained"
    assert cluster.run.id not in earlier
    assert cluster.latest.rows.train + cluster.latest.rows.evaluation == 500
    cluster.assert_serves(cluster.store.committed(cluster.run.id))


@pytest.mark.parametrize("seconds", [0, -DAY], ids=["same second", "clock behind"])
def test_a_deleted_jobs_driver_does_not_replace_the_model_of_the_job_applied_again(cluster, seconds):
    cluster.trains(seed=0)
    stale = cluster.apply(seed=1).assignment()

    def apply_again():
        cluster.job = replace(cluster.job, uid="another", status=JobStatus())
        cluster.now += timedelta(seconds=seconds)
        cluster.trains(seed=2)

    cluster.while_training = apply_again
    assert cluster.drive(stale).result.run_id == stale.identity.id
    cluster.assert_serves(cluster.store.committed(cluster.run.id))


def test_a_superseded_driver_that_starts_late_does_nothing(cluster):
    stale = cluster.apply(seed=0).assignment()
    cluster.now -= timedelta(days=1)
    newer = cluster.trains(seed=1)
    assert cluster.drive(stale).result is None
    assert [path.name for path in (cluster.folder / "out/runs").iterdir()] == [newer.run_id]
    cluster.assert_serves(newer)


def test_a_run_that_release_3088874_started_keeps_its_id_and_is_followed(cluster):
    run = cluster.apply(seed=0).run.model_copy(update={"uid": None, "sequence": None})
    identity = cluster.job.identity(run)
    cluster.job = replace(cluster.job, status=JobStatus(run=run.model_copy(update={"id": identity.id})))
    assert (identity.uid, cluster.settle(), cluster.latest.run_id) == (cluster.job.uid, "Trained", identity.id)
    cluster.assert_serves(cluster.trains(seed=1))
    assert [past.reason for past in cluster.status.history] == ["Trained", "Trained"]


def test_an_output_location_inside_the_data_folder_adds_no_input_and_no_warning(cluster):
    cluster.store = RunStore(str(cluster.folder / "in/out"))
    cluster.trains(seed=0)
    second = cluster.trains(seed=1)
    assert (second.rows.train + second.rows.evaluation, second.warnings) == (400, [])


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_the_terminal_shows_warnings_on_standard_error(cluster, options, capsys):
    chart_choice.charts_for.side_effect = ValueError("no bars")
    assert call("run", manifest(cluster.folder / "job.yaml", cluster.written(**POOR)), *options) == 3
    out, err = capsys.readouterr()
    assert err.count("Warning: The report lacks its charts") == 1
    assert "no bars" in json.loads(out)["warnings"][0] if options else "Warning" not in out
