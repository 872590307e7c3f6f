"""Compressed tables are read, and other formats are refused as what they are."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from tests.job.support import job, loaded, plan_of, predictions, published, refusal, saved, table

CSV = table().write_csv().encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def tarred(stream):
    with tarfile.open(fileobj=stream, mode="w") as archive:
        member = tarfile.TarInfo("a.csv")
        member.size = len(CSV)
        archive.addfile(member, io.BytesIO(CSV))


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (y)")
    return connection.serialize()


STREAMS = {
    "gzip": gzip.compress,
    "bzip2": lambda data: bz2.compress(data, 1),
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}
PACKERS = STREAMS | {"zip": lambda data: zipped({"a.csv": data})}


def rows_in(written, workers=1):
    _, train, evaluation = loaded(written, workers)
    return sorted(train.rows() + evaluation.rows())


def test_each_compression_gives_the_plain_files_rows(place, tmp_path):
    for name, pack in PACKERS.items():
        place.write(f"in/{name}", pack(CSV))
    assert rows_in(job(place.uri_of("in")), workers=2) == sorted(rows_in(job(saved(tmp_path / "a.csv", CSV))) * 6)


def test_compressed_files_are_scored(tmp_path):
    published(job(saved(tmp_path / "a.csv", CSV), params={"n_estimators": 3}), tmp_path / "out")
    for name, pack in PACKERS.items():
        saved(tmp_path / f"in/{name}", pack(CSV.decode().encode("utf-16")))
    plain = predictions(tmp_path / "out", tmp_path / "a.csv", tmp_path).rows()
    assert predictions(tmp_path / "out", tmp_path / "in", tmp_path, "--csv", "encoding=utf-16").rows() == plain * 6


@pytest.mark.parametrize("name", STREAMS)
def test_joined_streams_are_read_to_their_end(name, tmp_path):
    path = saved(tmp_path / "a", b"".join(map(STREAMS[name], (CSV[:300], CSV[300:], CSV))))
    assert len(rows_in(job(path))) == 800


@pytest.mark.parametrize("lost", [3, 2000])
@pytest.mark.parametrize("name", PACKERS)
def test_a_file_that_was_cut_short_is_refused(name, lost, tmp_path):
    path = saved(tmp_path / "a", PACKERS[name](table(40_000).write_csv().encode())[:-lost])
    assert f"not a whole {name} file" in refusal(loaded, job(path))


def test_a_zip_file_may_hold_litter_but_one_table(tmp_path):
    litter = {"d/": "", "__MACOSX/d/._a.csv": "\0\5", "d/.DS_Store": "\0", "README.txt": "Hello", "d/a.csv": CSV}
    assert len(rows_in(job(saved(tmp_path / "a.zip", zipped(litter))))) == 400
    two = saved(tmp_path / "b.zip", zipped(litter | {"test.csv": CSV}))
    assert "2 files, 'd/a.csv', 'test.csv'" in refusal(plan_of, job(two))
    assert "no table" in refusal(plan_of, job(saved(tmp_path / "c.zip", zipped({}))))


OTHERS = {
    "JSON Lines": table().write_ndjson().encode(),
    "JSON": table().write_json().encode(),
    "a JSON": b'{\n  "rows": [\n    [1, 2]\n  ]\n}\n',
    "ORC": b"ORC\n\x0b\n\x03\0\0\0\x12\x04",
    "Avro": written(table().write_avro),
    "Arrow": written(table().write_ipc),
    "Feather": written(table().write_ipc_stream),
    "xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600),
    "pickle": pickle.dumps({"y": [1]}),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(600),
    "SQLite": database(),
    "tar": written(tarred),
    "NumPy": written(lambda stream: np.save(stream, np.ones(3))),
    "LIBSVM": b"1 1:0.5 7:2\n-1 2:1e-3\n0 1:4 2:5\n",
    "XML": b'<?xml version="1.0"?>\n<rows/>\n',
    "ARFF": b"% Weather\n@relation w\n@attribute y numeric\n@data\n1\n",
}


@pytest.mark.parametrize("packing", ["none", "gzip", "zip"])
@pytest.mark.parametrize("name", OTHERS)
def test_another_format_is_refused_by_its_content(name, packing, tmp_path):
    path = saved(tmp_path / "a.csv", PACKERS.get(packing, bytes)(OTHERS[name]))
    message = refusal(plan_of, job(path, {"csv": {"columns": ["x", "y"]}})).removeprefix(str(path))
    assert name in message
    assert "not read" in message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ndjson.gz", gzip.compress(b"1\n2\n"), "JSON Lines"),
        ("a.pkl", pickle.dumps([1], 0), "pickle"),
        ("a.csv.snappy", b"\0\0\1\0\xff", "Snappy"),
        ("a", zipped({"[Content_Types].xml": "<a/>", "xl/workbook.xml": "<a/>"}), "xlsx"),
        ("a.gz", gzip.compress(written(table().write_parquet)), "Parquet file inside a gzip file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_refused_by_its_name_or_its_wrapping(name, content, cause, tmp_path):
    assert cause in refusal(plan_of, job(saved(tmp_path / name, content))).removeprefix(str(tmp_path))


@pytest.mark.parametrize("first", ["ORCID", "PAR1", "BZh9", "[x]", "{x}", "<5"])
def test_a_table_may_start_like_another_format(first, tmp_path):
    assert len(rows_in(job(saved(tmp_path / "a.xls", first.encode() + CSV[1:])))) == 400


@pytest.mark.parametrize("name", ["counts.mat", "loja.com.br"])
def test_a_table_may_be_named_like_a_binary_format(name, tmp_path):
    assert len(rows_in(job(saved(tmp_path / name, CSV)))) == 400


def test_a_row_may_start_with_json(tmp_path):
    path = saved(tmp_path / "a.tsv", "".join(f'{{"k": {n % 2}}}\t{n}\n' for n in range(50)))
    assert len(rows_in(job(path, {"csv": {"columns": ["tags", "y"]}}))) == 50
