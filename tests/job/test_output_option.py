"""Where the commands' `--output` writes, and where it does not."""

import io

import obstore
import polars as pl
import pytest

from tests.job.support import call, job, manifest, published, saved, table
from xgbjob.commands import output_file
from xgbjob.commands.fetching.archive import pack, unpack
from xgbjob.model.loading import open_published
from xgbjob.storage.buckets import connect
from xgbjob_api.faults import Fault, invalid_data


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    published(job(saved(folder / "a.csv", table()), params={"n_estimators": 2}), folder / "out")
    return folder / "out"


@pytest.fixture(autouse=True)
def working_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(folder := tmp_path_factory.mktemp("cwd"))
    return folder


def stored(place):
    return [meta["path"].rpartition("/")[2] for meta in obstore.list(*connect(place.uri)).collect()]


@pytest.mark.parametrize(("suffix", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_predict_and_sample_write_to_a_disk_or_a_bucket(suffix, read, model, place, working_folder):
    for seed in range(2):
        place.write(f"in/{seed}.csv", table(seed=seed).write_csv().encode())
    colours = [*table(seed=0)["colour"], *table(seed=1)["colour"]]
    assert call("predict", model, place.uri_of("in"), "--output", place.uri_of(f"out/scored.{suffix}")) == 0
    assert read(place.read(f"out/scored.{suffix}"))["colour"].to_list() == colours
    assert call("sample", "fare", "--rows", 7, "--format", suffix, "--output", place.uri_of("made/")) == 0
    assert read(place.read(f"made/synthetic-fare.{suffix}")).height == 7
    assert not list(working_folder.iterdir())


def test_a_fetched_model_goes_to_a_disk_or_a_bucket(model, place):
    result, booster = open_published(str(model))
    pack(str(model), result.run_id, archive := io.BytesIO())
    for _ in range(2):
        unpack(io.BytesIO(archive.getvalue()), place.uri_of("copy"))
    assert open_published(place.uri_of("copy")) == (result, booster)


@pytest.mark.parametrize("error", [invalid_data("a bad row"), KeyboardInterrupt()])
def test_a_failure_after_some_parts_leaves_what_was_there(error, place, monkeypatch):
    monkeypatch.setattr(output_file, "_PART_BYTES", 5 * 2**20)
    frames = [pl.DataFrame({"text": [letter * 2**20] * 4}) for letter in "abc"]

    def failing():
        yield from frames
        raise error

    location = place.uri_of("out.csv")
    assert output_file.write_frames(frames, location) == 12
    with pytest.raises((Fault, KeyboardInterrupt)) as caught:
        output_file.write_frames(failing(), location)
    assert caught.value is error
    assert stored(place) == ["out.csv"]
    assert pl.read_csv(place.read("out.csv")).equals(pl.concat(frames))


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("pvc://absent/a", "only a job on a cluster"),
        ("hdfs://name/a", "hdfs:// cannot be used"),
        ("file:///a", "file:// cannot be used"),
        ("https://127.0.0.1/a", "https:// cannot be used"),
        ("s3:/bucket/a", "neither a path nor a location"),
        ("s3:///a", "a name must follow"),
    ],
)
def test_every_command_refuses_what_it_cannot_write_to(output, cause, model, tmp_path, working_folder, capsys):
    rows = model.with_name("a.csv")
    commands = ("predict", model, rows), ("sample", "fare", "--rows", 1), ("get", "fare")
    for line in (*commands, ("run", manifest(tmp_path / "job.yaml", job(rows)))):
        assert call(*line, "--output", f"{output}.csv") == 2
        assert cause in capsys.readouterr().err
    assert not list(working_folder.iterdir())


def test_predict_never_writes_over_an_input(model, place, capsys):
    location = place.write("in/a.csv", data := table().write_csv().encode())
    for source in (location, place.uri_of("in"), place.uri_of("*/*.csv")):
        assert call("predict", model, source, "--output", location) == 2
        assert "is an input" in capsys.readouterr().err
    assert place.read("in/a.csv") == data


def test_nor_over_one_by_another_name(model, tmp_path, capsys):
    path = saved(tmp_path / "in/a.csv", table())
    (tmp_path / "link").symlink_to(path.parent)
    assert call("predict", model, path, "--output", tmp_path / "link/a.csv") == 2
    assert "is an input" in capsys.readouterr().err


def test_a_key_is_not_rounded_to_fit_another_file(model, tmp_path, capsys):
    saved(tmp_path / "in/a.parquet", table(2).with_columns(key=pl.Series([1.0, None])))
    for key, status in ((2**53, 0), (2**53 + 1, 2)):
        saved(tmp_path / "in/b.parquet", table(2).with_columns(key=pl.Series([key, None])))
        assert call("predict", model, tmp_path / "in", "--output", tmp_path / "out.csv") == status
    assert "'key' that would be rounded" in capsys.readouterr().err
