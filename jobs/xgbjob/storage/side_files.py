"""Tells by its name whether a file that a folder or glob holds is data.

Whatever is not known here is taken for data: a file that is not then fails by name, and is not silently left out.
"""

import re
from enum import Enum, auto


class Role(Enum):
    DATA = auto()
    MARKER = auto()
    """Holds no rows, and needs no word."""
    SIDE_FILE = auto()
    SIDE_FILE_OR_DATA = auto()
    """A side file beside data. Alone, it is what the user means, and is read or refused as its format."""


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE | re.DOTALL)


_TABLE_SUFFIX = r"\.(?:csv|tsv|psv|parquet|parq|pq|gz|bz2|zip|zst|xz)"
_TABLE = _any_of(rf".*{_TABLE_SUFFIX}")
_MARKER = _any_of(
    r"_(?:SUCCESS|DONE|READY)|_(?:common_)?metadata|_(?:committed|started)_.*|.*\.crc|.*_\$folder\$",  # Hadoop's kin
    r"\.DS_Store|\._.*|\.directory|Thumbs\.db|desktop\.ini|.*:Zone\.Identifier",  # Desktops
    r"\.git[a-z]+|\.[a-z]+ignore|\.keep|\.lock|\.newest-run\.(?:json|lock)",
    r"~\$.*|\.~lock\..*|\.#.*|\..*\.sw[a-p]",  # Editors' locks
)
_MARKER_FOLDER = _any_of(r"\.(?:git|hg|svn|dvc|ipynb_checkpoints|snapshot)|\.\..+|__MACOSX|__pycache__")
_SIDE_SUFFIXES = (
    "md|rst|pdf|html?|docx?|pptx?|rtf|png|jpe?g|svg|py|ipynb|r|sh|ubj",  # Documents, code and models
    "ya?ml|toml|ini|cfg|metadata|schema|avsc|xsd|ddl|proto|csvt|names|dvc",  # Settings and schemas
    r"(?:md5|sha\d*)(?:sum)?|cksum|checksum|sig",
    r"partial|filepart|crdownload|opdownload|download|aria2|te?mp|gstmp|inprogress|_COPYING_",  # Transfers under way
    "bak|backup|old|orig",
)
_SIDE_FILE = _any_of(
    rf".*\.(?:{'|'.join(_SIDE_SUFFIXES)})",
    rf"(?:README|LICEN[CS]E)(?!.*{_TABLE_SUFFIX}$).*",
    r"(?:(?:md5|sha\d+)(?:sums?)?|checksums?|schema|manifest|notice|changelog)\.txt|(?:md5|sha\d+)sums?|checksums?",
    r"(?!\d+\.part$).*\.part",  # Dask names its CSV files 0.part, 1.part and so on.
    rf".*{_TABLE_SUFFIX}\.(?!\d+$)[0-9a-f]{{8}}",  # A download of the AWS command line
    r"[0-9a-f-]{36}-manifest\.csv",  # Athena
    r".*~|#.*#",
)
_SIDE_FILE_OR_DATA = _any_of(r".*\.(?:json|xml|sql|log)|.*manifest|schema|success|done|ready")
_RUN_FILE = re.compile(r"(?:^|/)runs/[a-z0-9-]+-\d+-[0-9a-f]{8}/(?:result\.json|attempt-\d+/)")
_SPARK_MODEL = ("/spark/metadata/part-00000", "/spark/model/part-00000")


def role_of(path: str) -> Role:
    name = path.rpartition("/")[2]
    if _MARKER.fullmatch(name):
        return Role.MARKER
    if _SIDE_FILE.fullmatch(name) or path.endswith(_SPARK_MODEL):
        return Role.SIDE_FILE
    return Role.SIDE_FILE_OR_DATA if _SIDE_FILE_OR_DATA.fullmatch(name) else Role.DATA


def is_named_as_table(path: str) -> bool:
    return bool(_TABLE.fullmatch(path))


def is_hidden(name: str) -> bool:
    """As for Spark, a partition's folder is not, whatever its column is called."""
    return name.startswith((".", "_")) and "=" not in name


def is_marker_folder(name: str) -> bool:
    return bool(_MARKER_FOLDER.fullmatch(name))


def publisher_of(path: str) -> str | None:
    """The output location, of any job, whose run wrote this file."""
    return path[: found.start()] if (found := _RUN_FILE.search(path)) else None
