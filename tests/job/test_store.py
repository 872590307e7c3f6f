"""The commit, and who may replace latest.json."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.job.support import identity, job, published, refusal, saved, table
from xgbjob.model.output_folder import LATEST, model_path


@pytest.fixture(scope="module")
def result_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    result = published(job(saved(folder / "a.csv", table()), params={"n_estimators": 1}), folder / "out")

    def make(number, name="job", uid="uid", **changes):
        run = identity(name=name, number=number, uid=uid)
        uri = f"somewhere/runs/{run.id}/attempt-1/model.ubj"
        return result.model_copy(update={"run": run, "run_id": run.id, "model_uri": uri, **changes})

    return make


def test_the_first_commit_of_a_run_stands(place, result_of):
    first = place.commit(result_of(1))
    assert place.commit(result_of(1, workers=9)) == first == place.committed(first.run_id)


def test_only_a_newer_run_replaces_the_latest_even_in_a_race(place, result_of):
    results = {number: place.commit(result_of(number)) for number in range(1, 9)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(place.promote, map(results.get, (3, 8, 1, 7, 2, 6, 4, 5))))
    assert place.result_at(LATEST).run.number == 8


def test_a_job_made_again_under_its_name_carries_on(place, result_of):
    old, again = place.commit(result_of(5)), result_of(1, uid="another")
    for result in (old, again, old):
        place.promote(result)
    assert place.result_at(LATEST) == again


def test_another_jobs_location_is_refused(place, result_of):
    place.promote(place.commit(result_of(1)))
    assert "holds the models of the job 'job'" in refusal(place.latest, identity(name="other"))
    assert "holds the models" in refusal(place.promote, result_of(2, name="other"))


def test_a_pin_outranks_the_runs_before_it(place, result_of):
    first, second = (place.commit(result_of(number)) for number in (1, 2))
    place.promote(second)
    pin = identity(number=3, uid="uid")
    assert "no longer" in refusal(place.pinned, first.run_id, pin)
    place.write(model_path(first), b"model")
    for result in (place.pinned(first.run_id, pin), second):
        place.promote(result)
    assert place.result_at(LATEST).run_id == first.run_id
    assert first.run_id in refusal(place.pinned, first.run_id[:-1], pin)


def test_a_pin_that_was_taken_off_does_not_come_back(place, result_of):
    refused = place.commit(result_of(1, accepted=False))
    place.write(model_path(refused), b"model")
    pinned = place.pinned(refused.run_id, identity(number=2))
    place.promote(pinned)
    assert place.unpin(pinned, by=identity(number=3)) is None
    place.promote(pinned)
    assert place.read(LATEST) is None


def test_a_stale_run_does_not_take_a_newer_pin_off(place, result_of):
    refused, stale = place.commit(result_of(1, accepted=False)), identity(number=2)
    place.write(model_path(refused), b"model")
    place.promote(pinned := place.pinned(refused.run_id, identity(number=3)))
    assert place.unpin(pinned, by=stale) == pinned


def test_a_pin_of_release_3088874_gives_way_to_the_newest_accepted_model_that_is_left(place, result_of):
    *accepted, _deleted, refused = (place.commit(result_of(number, accepted=number < 4)) for number in range(1, 5))
    for result in (*accepted, refused):
        place.write(model_path(result), b"model")
    place.promote(pinned := refused.model_copy(update={"pinned_by": identity(number=5)}))
    assert place.unpin(pinned, by=identity(number=6)) == accepted[-1] == place.result_at(LATEST)


def test_a_foreign_or_newer_latest_json_is_never_overwritten(place, result_of):
    place.commit(result_of(1))
    for content, cause in (({"mine": 1}, "not a result"), (result_of(1).document() | {"formatVersion": 2}, "newer")):
        place.write(LATEST, json.dumps(content).encode())
        assert cause in refusal(place.promote, result_of(2))
        assert json.loads(place.read(LATEST)) == content
