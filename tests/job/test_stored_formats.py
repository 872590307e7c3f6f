"""What a release stored keeps working in every later one. Add folders under `stored`, and never edit one.

A `format-*` folder holds a result, its model, and some synthetic rows as that release scored them. A `release-*`
folder holds whole jobs, with their inputs and output folders: see its README.
"""

import fcntl
import json
import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.job.support import command, manifest, predictions, saved
from xgbjob.model.loading import open_published

STORED = Path(__file__).with_name("stored")
JOBS = sorted(path.parent for path in STORED.glob("release-*/*/job.json"))
RUNS = sorted(path.parent for path in STORED.glob("release-*/*/output/runs/*/result.json"))
JOBS_WITH_A_REFUSED_RUN = [job for job in JOBS if (job / "refused-job.json").exists()]
ADDED_COLUMNS = pl.selectors.starts_with("prediction", "probability")


def job_id(job):
    return f"{job.parent.name}/{job.name}"


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def assert_holds(found, stored, path="result"):
    """Every stored field has its stored value. A later release may add fields, at any depth."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in found, f"{path}.{key} is lost"
            assert_holds(found[key], value, f"{path}.{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), path
        for position, value in enumerate(stored):
            assert_holds(found[position], value, f"{path}[{position}]")
    else:
        assert found == stored, path


def assert_opens_whole(location, stored):
    assert_holds(open_published(str(location))[0].document(), stored)


def assert_scores_as(location, job, run_id, tmp_path):
    expected = pl.read_csv(job / f"scored/{run_id}.csv")
    scored = predictions(location, job / "rows.csv", tmp_path)
    assert scored.columns == expected.columns
    assert_frame_equal(scored.select(ADDED_COLUMNS), expected.select(ADDED_COLUMNS), check_dtypes=False, rel_tol=1e-6)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_edited(job, **fields):
    """Runs a job with some fields of its spec replaced, and gives the result."""
    written = read_json(job / "job.json")
    done = command("run", manifest(job / "edited.json", written["spec"] | fields, job.name), "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def restored(request):
    """A copy of a stored job at the path, and with the input's time, that its hashes cover."""
    origin = read_json(request.param.parent / "origin.json")
    root = Path(origin["root"])
    # Every checkout on the machine needs this same path.
    with root.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(root, ignore_errors=True)
        job = shutil.copytree(request.param, root / request.param.name)
        for path in job.glob("train.*"):
            os.utime(path, (origin["modified"], origin["modified"]))
        yield job
        shutil.rmtree(root)


@pytest.mark.parametrize("folder", sorted(STORED.glob("format-*")), ids=lambda path: path.name)
def test_a_stored_format_opens_whole_and_predicts_as_it_did(folder, tmp_path):
    stored = read_json(folder / "result.json")
    assert open_published(str(folder))[0].model_dump(mode="json", exclude_unset=True) == stored
    expected = pl.read_csv(folder / "scored.csv")
    scored = predictions(folder, saved(tmp_path / "rows.csv", expected.drop(ADDED_COLUMNS)), tmp_path)
    assert scored.select(ADDED_COLUMNS).to_numpy() == pytest.approx(expected.select(ADDED_COLUMNS).to_numpy(), abs=1e-6)


@pytest.mark.parametrize("run", RUNS, ids=lambda path: path.name)
def test_a_stored_run_opens_whole_and_predicts_as_it_did(run, tmp_path):
    assert_opens_whole(run, read_json(run / "result.json"))
    assert_scores_as(run, run.parents[2], run.name, tmp_path)


@pytest.mark.parametrize("job", JOBS, ids=job_id)
def test_a_stored_output_folder_serves_its_accepted_run(job, tmp_path):
    latest = read_json(job / "output/latest.json")
    assert latest["accepted"]
    assert_opens_whole(job / "output", latest)
    assert_scores_as(job / "output", job, latest["runId"], tmp_path)


@pytest.mark.spark
@pytest.mark.parametrize("restored", JOBS, ids=job_id, indirect=True)
def test_an_upgrade_does_not_retrain_a_stored_job(restored):
    before, latest = contents(restored / "output"), read_json(restored / "output/latest.json")
    done = command("run", restored / "job.json", "--json")
    assert done.returncode == 0, done.stderr
    assert "Unchanged" in done.stderr
    assert_holds(json.loads(done.stdout), latest)
    assert contents(restored / "output") == before


@pytest.mark.spark
@pytest.mark.parametrize("restored", JOBS, ids=job_id, indirect=True)
def test_a_stored_run_is_the_baseline_of_the_gate(restored):
    """The files and the split are the same, so the stored model must score just what it scored then."""
    old = read_json(restored / "output/latest.json")
    result = run_edited(restored, params={"learning_rate": 0.1}, accept={"maxRegressionPercent": 1000})
    assert result["baseline"]["runId"] == old["runId"]
    assert {name: result["baseline"]["metrics"][name] for name in old["metrics"]} == pytest.approx(old["metrics"])
    assert {name: result["metrics"][name] for name in old["metrics"]} != pytest.approx(old["metrics"])
    assert read_json(restored / "output/latest.json")["runId"] == result["runId"] != old["runId"]


@pytest.mark.parametrize("restored", JOBS_WITH_A_REFUSED_RUN, ids=job_id, indirect=True)
def test_a_stored_run_that_was_refused_can_be_pinned(restored, tmp_path):
    results = map(read_json, restored.glob("output/runs/*/result.json"))
    (refused,) = (result for result in results if not result["accepted"])
    assert run_edited(restored, output={"uri": "output", "pin": refused["runId"]})["pinnedBy"]
    assert_opens_whole(restored / "output", refused)
    assert_scores_as(restored / "output", restored, refused["runId"], tmp_path)
