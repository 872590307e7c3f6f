"""The seam that formats sit behind, and the threads that read through it."""

import gzip
import os
import pickle
import threading
import time
import uuid
from dataclasses import dataclass, replace
from datetime import date, timedelta
from datetime import time as clock
from decimal import Decimal
from functools import partial
from itertools import accumulate

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.job.support import in_memory, job, loaded, on_workers, plan_of, refusal, saved, table
from xgbjob.dataset.loading import load
from xgbjob.plan import make_plan
from xgbjob.sources import parquet
from xgbjob.sources.arrow import schema_of
from xgbjob.sources.inputs import Inputs, find_inputs
from xgbjob.sources.parallel import Scan, run_scans
from xgbjob.sources.source import Block, MisalignedSplit, Source, Split
from xgbjob_api.defaults import with_defaults
from xgbjob_api.runs import digest
from xgbjob_api.spec import JobSpec


@dataclass(frozen=True)
class Snapshot(Source):
    """Like a table format: no file, and fragments that cannot be divided."""

    fragments: list[pl.DataFrame]
    is_misaligned: bool = False
    location = "memory://trips"
    fingerprint = ("memory://trips", 7)

    @property
    def schema(self):
        return schema_of(self.fragments[0].to_arrow().schema)

    @property
    def weight(self):
        return sum(map(len, self.fragments))

    def splits(self, positions, part):
        for start, rows in zip(accumulate(map(len, self.fragments), initial=0), self.fragments, strict=False):
            if start in part:
                yield Split(len(rows), partial(self._read, rows, positions, start))

    def _read(self, rows, positions, start):
        if self.is_misaligned and start:
            raise MisalignedSplit
        return [Block({at: rows.to_series(at) for at in positions}, len(rows))]

    def sequential(self):
        return replace(self, is_misaligned=False)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(parquet, "BLOCK_BYTES", 0)
    monkeypatch.setattr(parquet, "_MIN_HEIGHT", 16)


def source_of(path):
    return parquet.ParquetSource.open(find_inputs(JobSpec.parse(job(path)).data).train[0])


def read(source, threads, part=None):
    scan = Scan(source, range(len(source.schema.names)), part or range(source.weight), lambda block: block)
    return [block for blocks, _ in run_scans([scan], threads) for block in blocks]


@pytest.mark.parametrize("is_misaligned", [False, True])
def test_a_source_need_not_be_a_file(is_misaligned):
    inputs = Inputs([Snapshot(list(table().iter_slices(70)), is_misaligned)], [])
    plan = make_plan(with_defaults(JobSpec.parse(job("unused"))), inputs)
    assert plan.feature_plan.signature.columns == {"x": "number", "n": "number", "colour": "text", "y": "number"}
    counts = on_workers(3, lambda: load(plan, in_memory(), 1, lambda *_: None))[0].counts
    assert counts.train + counts.evaluation == 400
    assert inputs.fingerprint == digest([[["memory://trips", 7]], []])


def test_the_fingerprint_never_changes(tmp_path):
    """If it did, an upgrade would retrain every job."""
    os.utime(path := saved(tmp_path / "a.csv", "x,y\n1,2\n"), (0, 0))
    inputs = find_inputs(JobSpec.parse(job("sample://fare", {"evaluation": path})).data)
    assert inputs.fingerprint == digest([[["sample://fare", 1, "1"]], [[str(path), 8, "1970-01-01T00:00:00+00:00"]]])


def test_typed_columns_have_the_kind_of_their_type(tmp_path):
    columns = {
        "y": (pa.array([1], pa.uint8()), "number"),
        "half": (pa.array(np.ones(1, np.float16)), "number"),
        "price": (pa.array([Decimal("1.5")]), "number"),
        "wait": (pa.array([timedelta(1)]), "number"),
        "nothing": (pa.nulls(1), "number"),
        "flag": (pa.array([True]), "boolean"),
        "day": (pa.array([date(2024, 1, 2)]), "datetime"),
        "clock": (pa.array([clock(1)]), "time"),
        "zone": (pa.array(["1"]).dictionary_encode(), "text"),
    }
    pq.write_table(pa.table({name: values for name, (values, _) in columns.items()}), tmp_path / "a.parquet")
    plan = plan_of(job(tmp_path / "a.parquet"))
    kinds = plan.feature_plan.signature.columns
    assert kinds == {name: kind for name, (_, kind) in columns.items()}
    reader = pickle.loads(pickle.dumps(plan.train[0]))
    typed = reader.convert(read(reader.source, 1)[0], kinds)
    assert [typed.columns[name][0] for name in ("half", "price", "wait", "nothing")] == [1, 1.5, 86400, None]
    assert not typed.irregular


def test_strings_of_a_typed_file_are_judged_as_text_is(tmp_path):
    rows = table().with_columns(day=pl.format("2024-01-{} 05:00:00", pl.col("n") + 1), x=pl.format("${}", "n"))
    _, train, _ = loaded(job(saved(tmp_path / "a.parquet", rows)))
    assert (train["day_day"] == train["n"] + 1).all()
    assert (train["x"] == train["n"]).all()


def test_binary_columns_are_refused_by_their_type(tmp_path):
    pq.write_table(pa.table({"y": [1], "key": pa.array([uuid.uuid4().bytes], pa.uuid())}), tmp_path / "a.parquet")
    assert "column 'key' holds" in refusal(plan_of, job(tmp_path / "a.parquet"))


def test_the_types_of_a_file_with_no_rows_do_not_count(tmp_path):
    saved(tmp_path / "in/a.parquet", table().clear().cast({"colour": pl.Float64}))
    saved(tmp_path / "in/b.parquet", table())
    assert loaded(job(tmp_path / "in"))[0].signature.columns["colour"] == "text"


def test_a_folders_column_is_sampled_though_no_stored_one_is(tmp_path):
    for month in (1, 2):
        saved(tmp_path / f"in/month={month}/a.parquet", table(seed=month).drop("colour"))
    assert set(loaded(job(tmp_path / "in"))[1]["month"]) == {1, 2}


def test_long_typed_ids_stay_distinct_when_a_filter_names_them(tmp_path):
    path = saved(tmp_path / "a.parquet", table().with_columns(pl.col("n") + 10**18))
    shard, *_ = loaded(job(path, {"categorical": ["n"], "filter": "n is not null"}))
    assert len(shard.signature.features[1].categories) == 24


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("group_rows", [5, 90, 400])
def test_threads_share_a_row_group_and_keep_its_order(threads, group_rows, small_blocks, tmp_path):
    rows = table().cast({"colour": pl.Categorical})
    pq.write_table(rows.to_arrow(), tmp_path / "a.parquet", row_group_size=group_rows)
    source = source_of(tmp_path / "a.parquet")
    parts = range(source.weight // 3), range(source.weight // 3, source.weight)
    blocks = [block for part in parts for block in read(source, threads, part)]
    assert max(block.height for block in blocks) <= 16
    assert [row for block in blocks for row in zip(*map(block.columns.get, range(4)), strict=True)] == rows.rows()


def test_a_damaged_row_group_is_named_whichever_thread_meets_it(small_blocks, tmp_path):
    path = saved(tmp_path / "a.parquet", table().drop("colour"))
    saved(path, path.read_bytes()[:4] + bytes(200) + path.read_bytes()[204:])
    source = source_of(path)
    splits = list(source.splits([0, 1], range(source.weight)))
    for split in (splits[1], splits[0]):
        assert "not a whole Parquet file" in refusal(list, split.read())


@pytest.mark.parametrize("threads", [1, 3])
def test_no_more_threads_are_busy_than_were_given(threads):
    lock, busy, seen = threading.Lock(), [], set()

    def work(result):
        with lock:
            busy.append(None)
            seen.add(len(busy))
        time.sleep(0.002)
        with lock:
            busy.pop()
        return result

    class SlowToList(Snapshot):
        def splits(self, positions, part):
            return map(work, super().splits(positions, part))

    def transform(block):
        return [work(block) for _ in range(10)][-1].columns[1][0]

    source = SlowToList(list(table(20).iter_slices(1)))
    results = [work(made) for made, _ in run_scans([Scan(source, [1], range(20), transform)], threads)]
    assert results == [[n] for n in table(20)["n"]]
    assert max(seen) == threads


def test_small_files_give_the_same_rows_from_any_store(place):
    for number in range(20):
        rows = table(10, number).with_columns(n=number)
        text = rows.write_csv().encode()
        place.write(f"in/{number}.csv", gzip.compress(text) if number % 2 else text)
    _, train, evaluation = loaded(job(place.uri_of("in")), workers=3)
    assert train.height + evaluation.height == 200
    assert train["n"].is_sorted()
