"""Knows the formats that are not read, so that a file of one is refused as what it is, and never taken for CSV."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from xgbjob.storage.files import InputFile
from xgbjob_api.faults import Fault, invalid_data

MAGIC_BYTES = 512
"""How much of a file's start tells its format."""

_MAGIC = {
    "an ORC file": rb"ORC",
    "an Avro file": rb"Obj\x01",
    "an Arrow (Feather) file": rb"ARROW1|FEA1|\xff\xff\xff\xff..\0\0",
    "an Excel spreadsheet (xls) or another Office file": rb"\xd0\xcf\x11\xe0",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK",
    "a tar archive": rb".{257}ustar[\0 ]",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a NumPy array": rb"\x93NUMPY",
    "an R data file": rb"RD[XB][23]\n|X\n\0\0\0",
    "an SPSS file": rb"\$FL[23]",
    "a Stata file": rb"<stata_dta>",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60",
    "a Hadoop SequenceFile": rb"SEQ[\x01-\x06]",
    "a Hive RCFile": rb"RCF\x01",
    "an encrypted Parquet file": rb"PARE",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
}
_SUFFIXES = {
    "a JSON file": "json geojson",
    "a JSON Lines file": "jsonl ndjson",
    "an ORC file": "orc",
    "an Avro file": "avro",
    "an Arrow (Feather) file": "arrow arrows feather ipc",
    # Not xls: many programs save tab-separated text under that name.
    "an Excel spreadsheet (xlsx)": "xlsx xlsm xlsb",
    "a Python pickle": "pkl pickle joblib",
    "an HDF5 file": "h5 hdf5 hdf",
    "a SQLite database": "sqlite sqlite3",
    "a tar archive": "tar tgz",
    "a LIBSVM file": "libsvm svm svmlight",
    "a TFRecord file": "tfrecord tfrecords",
    "an R data file": "rds rdata rda",
    "a Stata file": "dta",
    "a MATLAB file": "mat",
    "an SQL script": "sql",
    "compressed with Snappy": "snappy sz",
    "compressed with Brotli": "br",
    "compressed with LZO": "lzo",
    "compressed with zlib": "deflate zlib",
}
_ALSO_OF_TEXT = {"mat", "dta", "hdf", "ipc", "rda", "br", "sz"}
"""Tables of text are given these suffixes too."""
_ZIP_MEMBERS = {
    "an Excel spreadsheet (xlsx)": r"xl/workbook\.(xml|bin)",
    "an OpenDocument spreadsheet (ods)": r"META-INF/manifest\.xml",
    "a NumPy archive (npz)": r"[^/]+\.npy",
}
_TEXT = {
    "an XML or HTML file": r"(?i)\s*<(\?xml|!doctype|html|table)\b",
    "a PDF file": r"%PDF-\d",
    "an ARFF file": r"(?i)(\s*+%.*+\n)*+\s*+@relation\s",
    "a LIBSVM file": r"(#.*+\n)*+([-+\d.,eE]++([ \t]qid:\d++)?([ \t]++\d++:[-+\d.eE]++)++ *+(#.*+)?\r?\n){2}",
    "a Git LFS pointer": r"version https://git-lfs",
}
_JSON_START = re.compile(r'\s*+(\{\s*+"[^"\n]*+"\s*+:|\[\s*+[\[{]|\[[^\[\]\n]*+\]\r?\n\[)')


def is_binary(head: bytes) -> bool:
    """Some magic bytes are letters, which can as well start a header, such as ORCID or PAR1."""
    return re.search(rb"[\0\x02-\x08\x0e-\x19]", head) is not None


def check_magic(file: InputFile, head: bytes) -> None:
    for name, magic in _MAGIC.items() if is_binary(head) else ():
        if re.match(magic, head, re.DOTALL):
            raise not_read(file, name)


def check_name(file: InputFile, name: str, head: bytes = b"") -> None:
    suffix = re.search(r"\.(\w+?)(\.(gz|bz2|xz|zstd?|lz4|zip))?$", name.lower())
    for described, suffixes in _SUFFIXES.items():
        if suffix and suffix[1] in suffixes.split() and (suffix[1] not in _ALSO_OF_TEXT or is_binary(head)):
            raise not_read(file, described)


def check_zip_members(file: InputFile, names: Sequence[str]) -> None:
    for described, pattern in _ZIP_MEMBERS.items():
        if any(re.fullmatch(pattern, name) for name in names):
            raise not_read(file, described)


def check_text(file: InputFile, head: str) -> None:
    if _is_json(head):
        raise not_read(file, "a JSON or JSON Lines file")
    for name, pattern in _TEXT.items():
        if re.match(pattern, head):
            raise not_read(file, name)


def _is_json(head: str) -> bool:
    """Not where JSON is only the first of a row's fields."""
    if not _JSON_START.match(head):
        return False
    with suppress(ValueError, RecursionError):  # The head may end before the value does.
        _, end = json.JSONDecoder().raw_decode(head := head.lstrip())
        return not head[end:].partition("\n")[0].strip(" ,\r")
    return True


def not_read(file: InputFile, described: str) -> Fault:
    return invalid_data(f"{file} is {described}, a format that is not read; save its table as CSV or Parquet")
