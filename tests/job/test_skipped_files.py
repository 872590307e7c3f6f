"""What folders and globs pass over, and what is said of it."""

import pytest

from tests.job.support import call, identity, job, loaded, plan_of, published, refusal, saved, table
from tests.job.test_locations import inputs, names
from xgbjob.publishing.run_store import attempt_folder
from xgbjob.storage import buckets

ROWS = table(50).write_csv().encode()
QUERY = "0b5e7c1a-9d3f-4e21-8a6b-5c4d3e2f1a09"
MARKERS = [
    *("_SUCCESS", ".a.csv.crc", "_committed_77", "_started_77", "_common_metadata", ".DS_Store", "._a.csv"),
    *("Thumbs.db", "~$a.csv", ".a.csv.swp", ".gitignore", ".git/HEAD", ".ipynb_checkpoints/a-checkpoint.csv"),
]
SIDE_FILES = [
    *("orders_manifest", "ordersmanifest", f"{QUERY}.csv.metadata", f"{QUERY}-manifest.csv", "notes.json"),
    *("README.txt", "LICENSE", "SHA256SUMS", "a.csv.sha1", "checksums.txt", "schema.ini", "orders.avsc", "load.sql"),
    *("b.csv.part", "b.csv.crdownload", "b.csv._COPYING_", "b.csv.3fA9c0De", "a.csv~", "a.csv.bak", "#a.csv#"),
]
DATA = [
    *("a.csv.bz2", "a.csv.zip", "a.csv.zst", "a.csv.xz", "orders_0000_part_00", "000000_0", "03.part", "a.txt"),
    *("license_plates.csv", "manifest.csv", "a.csv.20240131", "_kind=1/a.csv", "runs/monday/attempt-1/a.csv"),
]


@pytest.mark.parametrize("pattern", ["in", "in/*", "in/**", "in/**/*"])
def test_markers_need_no_word_and_any_unknown_name_is_data(pattern, place):
    for name in (*MARKERS, *DATA):
        place.write(f"in/{name}", ROWS)
    found = inputs(place.uri_of(pattern))
    assert set(names(found.train, place)) == {f"in/{name}" for name in DATA}
    assert found.warnings == ()


@pytest.mark.parametrize("name", [*SIDE_FILES, "_old.csv", ".new.csv", "_old/a.csv", "export#2"])
@pytest.mark.parametrize("pattern", ["in", "in/*"])
def test_a_skipped_file_is_named(name, pattern, tmp_path):
    saved(tmp_path / "in/a.csv", ROWS)
    saved(tmp_path / "in" / name, '{"entries": []}')
    plan = plan_of(job(tmp_path / pattern))
    assert len(plan.train) == 1
    (warning,) = plan.warnings
    assert f"'in/{name.replace('/a.csv', '/')}'" in warning


def test_warnings_are_bounded_and_keep_the_end_of_a_name(place):
    place.write("in/a.csv", ROWS)
    place.write("in/lost.csv", b"")
    for number in range(25):
        place.write(f"in/{'deep/' * 20}{number:02}.json", b"{}")
    side_files, empty = inputs(place.uri_of("in")).warnings
    assert "/deep/00.json'" in side_files
    assert side_files.endswith("and 15 more.")
    assert empty == "These were skipped, as they are empty: 'in/lost.csv'."


def test_what_is_asked_for_is_read_and_not_called_skipped(tmp_path):
    for name in ("a.csv", "_holdout/b.csv", "c.csv.bak"):
        saved(tmp_path / name, ROWS)
    found = inputs([tmp_path, tmp_path / "*.bak"], {"evaluation": tmp_path / "_holdout"})
    assert (len(found.train), len(found.evaluation), found.warnings) == (2, 1, ())


def test_a_folder_without_other_data(tmp_path):
    saved(tmp_path / "in/README.md", "# Orders")
    saved(tmp_path / "in/a.csv.part", ROWS)
    assert "skipped: 'in/README.md', 'in/a.csv.part'" in refusal(inputs, tmp_path / "in")
    path = saved(tmp_path / "in/a.json", table().write_json())
    assert [file.location for file in inputs(tmp_path / "in").train] == [str(path)]
    assert "JSON" in refusal(plan_of, job(tmp_path / "in"))


def test_a_run_and_predict_both_name_a_side_file(tmp_path, capsys):
    saved(tmp_path / "in/orders_0000_part_00", table())
    saved(tmp_path / "in/orders_manifest", '{\n"entries": []\n}\n')
    counts = loaded(job(tmp_path / "in"))[0].counts
    assert counts.train + counts.evaluation == 400
    (warning,) = published(job(tmp_path / "in", params={"n_estimators": 2}), tmp_path / "out").warnings
    assert "in/orders_manifest" in warning
    assert call("predict", tmp_path / "out", tmp_path / "in", "--output", tmp_path / "scored.csv") == 0
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize("output", ["in", "in/models", "in/2024/models"])
def test_published_files_are_never_inputs(output, place, tmp_path):
    place.write("in/part-0", ROWS)
    place.write("in/runs/part-1", ROWS)
    patterns = [place.uri_of(pattern) for pattern in ("in", "in/*", "in/**/*", "in/**/part-*")]
    before = [inputs(pattern) for pattern in patterns]
    published(job(place.uri_of("in"), params={"n_estimators": 2}), place.uri_of(output))
    place.write(f"{output}/{attempt_folder(identity(name='a.b', number=12), 3)}/failure.log", b"lost")
    published(job(place.uri_of("in"), params={"n_estimators": 2}), place.uri_of("in/another"))
    for pattern, was in zip(patterns, before, strict=True):
        assert (inputs(pattern).fingerprint, inputs(pattern).warnings) == (was.fingerprint, ())


def test_the_same_holds_on_a_claim(tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "CLAIMS_ROOT", str(tmp_path))
    saved(tmp_path / "data/a.csv", table())
    published(job("pvc://data", params={"n_estimators": 2}), "pvc://data/models")
    found = inputs("pvc://data")
    assert ([file.location for file in found.train], found.warnings) == (["pvc://data/a.csv"], ())
