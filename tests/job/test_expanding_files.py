"""Small files that stand for gigabytes are trained on, and scored, in the usual memory."""

import gzip
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.job.support import ROOT, job, loaded, plan_of, refusal, saved, table
from xgbjob import limits
from xgbjob.sources import parquet
from xgbjob.sources.csv.records import Dialect
from xgbjob.sources.csv.short_lines import of_bounded_height

PROGRAM = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30,) * 2)  # So that a failure spares the machine.
from pathlib import Path
import pyarrow.parquet as pq
from tests.job.support import call, job, published
path = Path(sys.argv[1])
rows = published(job(path, params={"n_estimators": 2}), path.parent / "out").rows
assert call("predict", path.parent / "out", path, "--output", path.parent / "scored.parquet") == 0
peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
print(rows.train + rows.evaluation, pq.read_metadata(path.parent / "scored.parquet").num_rows, peak.split()[1])
"""
WIDE = pl.DataFrame(np.random.default_rng(0).integers(0, 9, (80, 250))).rename({"column_249": "y"}).write_csv()
TEXTS = ["p" * 300_000, "q" * 300_000]


def assert_fits(path, trained, scored):
    done = subprocess.run([sys.executable, "-c", PROGRAM, path], capture_output=True, text=True, check=False, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    *rows, kilobytes = map(int, done.stdout.splitlines()[-1].split())
    assert rows == [trained, scored]
    assert kilobytes < 1.25 * 2**20


@pytest.mark.parametrize(
    ("line", "count", "pack", "scored"),
    [("\n", 3_000_000, bytes, 160), (",\r\n", 10_000_000, gzip.compress, 160), ("1\n", 400_000, bytes, 400_160)],
    ids=["blank", "delimiters", "short"],
)
def test_short_lines_under_a_wide_header(line, count, pack, scored, tmp_path):
    assert_fits(saved(tmp_path / "a.csv", pack((WIDE + line * count + WIDE).encode())), 160, scored)


@pytest.mark.parametrize(
    "options",
    [
        {"store_schema": False},
        {},
        {"store_schema": False, "use_dictionary": False},
        {"store_schema": False, "use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}},
    ],
    ids=["dictionary", "categorical", "plain", "prefixes"],
)
def test_long_texts_in_many_rows(options, tmp_path):
    text = pa.chunked_array(pa.DictionaryArray.from_arrays(np.full(50, at // 50, np.int32), TEXTS) for at in range(100))
    if "use_dictionary" in options:
        text = pa.chunked_array([pa.array([TEXTS[0]] * 50)] * 50 + [pa.array([TEXTS[1]] * 50)] * 50)
    rows = table(5000).to_arrow().append_column("text", text)
    pq.write_table(rows, tmp_path / "a.parquet", compression="zstd", **options)
    assert_fits(tmp_path / "a.parquet", 5000, 5000)


def test_a_long_text_in_a_dictionary_that_its_writer_gave_up(tmp_path):
    unique = pa.array([bytes(row).hex() for row in np.random.default_rng(0).integers(0, 256, (300_000, 12), np.uint8)])
    text = pa.chunked_array([pa.array([TEXTS[0]] * 50)] * 20 + [unique])
    pq.write_table(pa.table({"text": text, "y": np.ones(len(text))}), tmp_path / "a.parquet")
    source = plan_of(job(tmp_path / "a.parquet", {"categorical": ["text"]})).train[0].source
    tracked, heights = [], []
    for split in source.splits([0], range(source.weight)):
        for block in split.read():
            tracked.append(pa.total_allocated_bytes())
            heights.append(block.height)
    assert sum(heights) == len(text)
    assert max(tracked) < 200 * 2**20


def test_a_cut_keeps_the_blank_lines_of_a_quoted_field():
    rows = [b'%d,"a\n\n,\n\nb"\n' % number for number in range(20)]
    dialect = Dialect(",", '"', backslashes=False, padded=False, quote_is_given=False)
    pieces = list(of_bounded_height(b"\n,\n \n".join(rows), None, dialect, 12))
    assert b"".join(pieces) == b"".join(rows)
    assert {piece.count(b'"') for piece in pieces} <= {2, 4, 6}


@pytest.mark.parametrize("encoding", [None, "DELTA_BYTE_ARRAY"])
def test_blocks_that_are_cut_for_their_text_lose_no_row(encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_TEXT_BYTES", 5000)
    rows = table().with_columns(pl.col("colour").str.pad_end(500, "-"))
    options = {"use_dictionary": False, "column_encoding": {"colour": encoding}} if encoding else {}
    pq.write_table(rows.to_arrow(), tmp_path / "a.parquet", row_group_size=150, **options)
    found, expected = (loaded(job(path), 3)[1:] for path in (tmp_path / "a.parquet", saved(tmp_path / "a.csv", rows)))
    assert [sorted(side.rows()) for side in found] == [sorted(side.rows()) for side in expected]


def test_the_names_of_a_columns_categories_have_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CATEGORY_CHARACTERS", 2000)
    path = saved(tmp_path / "a.csv", table().with_columns(pl.col("colour").str.pad_end(1000, "-")))
    assert "column 'colour' has over 2,000 characters" in refusal(loaded, job(path))
