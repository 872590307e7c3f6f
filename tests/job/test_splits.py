"""Every row is read once, and its side of the split depends on neither the workers nor the files."""

import gzip

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.job.support import job, loaded, plan_of, refusal, saved, shards, table
from xgbjob.features.hashing import SPLIT_SALT, draws, row_hashes
from xgbjob.sources import parquet
from xgbjob.sources.assignment import assign
from xgbjob.sources.csv import source as csv_source

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
FORMS = ["csv", "crlf", "unterminated", "gzip", "parquet"]


def write(folder, number, frame, form, group_rows=7):
    if form == "parquet":
        frame.write_parquet(folder / f"{number}.parquet", row_group_size=group_rows)
        return
    text = frame.write_csv(line_terminator="\r\n" if form == "crlf" else "\n").encode()
    saved(folder / f"{number}.csv", {"gzip": gzip.compress(text), "unterminated": text.rstrip()}.get(form, text))


@seeded
@given(
    files=st.lists(st.tuples(st.integers(0, 60), st.sampled_from(FORMS)), min_size=1, max_size=4),
    workers=st.integers(1, 12),
    block=st.integers(1, 300),
)
def test_splits_cover_every_row_exactly_once(files, workers, block, tmp_path_factory):
    folder, first = tmp_path_factory.mktemp("files"), 0
    for number, (rows, form) in enumerate(files):
        write(folder, number, pl.DataFrame({"y": range(first, first + rows)}).with_columns(x=1), form, block % 20 + 1)
        first += rows
    readers = plan_of(job(folder)).train
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_source, "BLOCK_BYTES", block)
        patch.setattr(csv_source, "_STREAM_BYTES", block)
        patch.setattr(parquet, "_MIN_HEIGHT", block % 9 + 2)
        patch.setattr(parquet, "BLOCK_BYTES", 0)
        parts = [each for rank in range(workers) for each in assign(readers, rank, workers)]
        splits = [split for reader, part in parts for split in reader.source.splits([0, 1], part)]
        blocks = [block for split in reversed(splits) for block in split.read()]
    assert sorted(int(value) for block in blocks for value in block.columns[0]) == list(range(first))


@settings(seeded, max_examples=12)
@given(
    cuts=st.lists(st.integers(1, 199), min_size=1, max_size=3, unique=True),
    forms=st.permutations(FORMS),
    order=st.permutations(range(4)),
    workers=st.integers(1, 3),
    key=st.sampled_from([[], ["n"], ["colour", "n"]]),
)
def test_a_rows_side_stays_put(cuts, forms, order, workers, key, tmp_path_factory):
    rows, data = table(200), {"split": {"fraction": 0.3, "key": key}, "features": ["x", "n", "colour"]}
    _, train, evaluation = loaded(job(saved(tmp_path_factory.mktemp("one") / "all.csv", rows), data))

    folder, bounds = tmp_path_factory.mktemp("many"), [0, *sorted(cuts), 200]
    for number, form, start, stop in zip(order, forms, bounds, bounds[1:], strict=False):
        part = rows[start:stop].reverse().select("y", "colour", pl.col("n").cast(pl.Float64).alias("N"), "x")
        write(folder, number, part, form)
    write(folder, 9, table(100, seed=1), "csv")
    _, more_train, more_evaluation = loaded(job(folder, data), workers)
    assert set(train.rows()) <= set(more_train.rows())
    assert set(evaluation.rows()) <= set(more_evaluation.rows())


def test_the_hash_never_changes():
    """If it did, an upgrade would evaluate stored models on rows that they were trained on."""
    columns = [pl.Series([1.0, 2.5, None]), pl.Series(["a", "7", None])]
    assert draws(row_hashes(columns, 3), 0, SPLIT_SALT).round(9).tolist() == [0.223237377, 0.427830542, 0.245440647]


def test_the_fraction_is_met_and_the_seed_matters(tmp_path):
    path = saved(tmp_path / "data.csv", table(20_000))
    first, second = (loaded(job(path, {"split": {"fraction": 0.25}}, seed=seed))[2] for seed in (0, 1))
    assert first.height == pytest.approx(5000, rel=0.04)
    assert len(set(first.rows()) & set(second.rows())) == pytest.approx(1250, rel=0.1)


def test_rows_with_one_key_stay_together(tmp_path):
    _, train, evaluation = loaded(job(saved(tmp_path / "data.csv", table()), {"split": {"key": ["N"]}}), workers=2)
    assert set(train["n"]).isdisjoint(evaluation["n"])


@pytest.mark.parametrize(("column", "value"), [("day", "2024-01-19"), ("n", 18)])
def test_a_split_by_time_evaluates_from_the_value_on(column, value, tmp_path):
    path = saved(tmp_path / "data.csv", table().with_columns(day=pl.date(2024, 1, pl.col("n") + 1)))
    _, train, evaluation = loaded(job(path, {"split": {"after": {"column": column, "value": value}}}))
    assert (train["n"].max(), evaluation["n"].min()) == (17, 18)


@pytest.mark.parametrize("name", ["large.csv", "one-row-group.parquet"])
def test_one_file_uses_all_workers(name, tmp_path):
    heights = [len(shard.train) for shard in shards(job(saved(tmp_path / name, table(30_000))), workers=3)]
    assert heights == pytest.approx([8000] * 3, rel=0.05)


def test_a_side_with_no_rows_is_refused(tmp_path):
    path = saved(tmp_path / "data.csv", table())
    assert "no rows are left to evaluate" in refusal(
        loaded, job(path, {"split": {"after": {"column": "n", "value": 99}}})
    )
    assert "400 for filter" in refusal(loaded, job(path, {"filter": "n > 99"}), 2)
