"""The first lines and rows of a CSV file, by which all else about it is judged."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from xgbjob import limits
from xgbjob.sources.csv.records import Dialect, StreamFormat, line_too_long, wrong_encoding
from xgbjob.sources.file_source import check_width
from xgbjob.sources.other_formats import check_text
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import invalid_data

HEAD_LINES = 100
BOM = b"\xef\xbb\xbf"
_HEAD_BYTES = 2**16
_ENOUGH_LINES = 10
_FILLED_LINE = re.compile(rb"(?m)^[ \t\r,;|\x01]*+[^\n].*+\n?")
_BLANK_LINES = re.compile(rb"(?:[ \t\r,;|\x01]*+\n)*+")
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")

csv.field_size_limit(limits.LINE_BYTES)


@dataclass(frozen=True)
class Line:
    text: str
    start: int
    stop: int


@dataclass(frozen=True)
class Row:
    cells: list[str]
    start: int
    stop: int
    starts_quoted: bool
    delimiter: str
    has_space_after_delimiter: bool
    """Outside quotes."""

    @cached_property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @cached_property
    def numbers(self) -> set[int]:
        return {at for at, cell in enumerate(self.cells) if _NUMBER.fullmatch(cell)}


def read_head(file: InputFile, stream_format: StreamFormat) -> tuple[StreamFormat, bytes]:
    """Whole lines from the start of the file: enough to get past a title, however wide the rows are."""
    with stream_format.open(file) as stream:
        head = chunk = stream.read(_HEAD_BYTES)
        if b"\r" in head[:-1] and b"\n" not in head:
            return read_head(file, replace(stream_format, cr_newlines=True))
        while len(chunk) >= _HEAD_BYTES and len(head) <= limits.LINE_BYTES:
            if len(_filled_lines(head, _ENOUGH_LINES + 1)) > _ENOUGH_LINES:
                break
            head += (chunk := stream.read(len(head)))
    if len(head) > limits.LINE_BYTES:
        if not (lines := _filled_lines(head, _ENOUGH_LINES)):
            raise invalid_data(f"{file} starts with over {limits.LINE_BYTES // 2**20} MiB of blank lines, the limit")
        if max(line.end() - line.start() for line in lines) > limits.LINE_BYTES:
            check_text(file, head[:_HEAD_BYTES].decode(errors="replace"))
            raise line_too_long(file)
    if len(chunk) < _HEAD_BYTES:
        return stream_format, head
    return stream_format, head[: head.rfind(b"\n") + 1] if head.count(b"\n") > 1 else head


def _filled_lines(head: bytes, most: int) -> list[re.Match[bytes]]:
    lines: list[re.Match[bytes]] = []
    at = 0
    while len(lines) < most and (blank := _BLANK_LINES.match(head, at)):
        if not (line := _FILLED_LINE.match(head, blank.end())):
            break
        lines.append(line)
        at = line.end()
    return lines


def lines_of(file: InputFile, stream_format: StreamFormat, head: bytes) -> list[Line]:
    """Those that are not blank, and enough for `HEAD_LINES` rows that hold line breaks."""
    top = head.removeprefix(BOM)
    offset = len(head) - len(top)
    check_text(file, top[:_HEAD_BYTES].decode(errors="replace"))
    try:
        top.decode()
    except UnicodeError:
        raise wrong_encoding(file, stream_format.encoding) from None
    if b"\0" in top:
        raise invalid_data(
            f"{file} is neither Parquet nor {stream_format.encoding} text; for text, set data.csv.encoding"
        )
    lines = _filled_lines(top, 20 * HEAD_LINES)
    return [Line(line[0].decode(), offset + line.start(), offset + line.end()) for line in lines]


def rows_of(file: InputFile, lines: Sequence[Line], dialect: Dialect) -> list[Row]:
    """The first rows that are not blank."""
    is_spaced = dialect.delimiter == " "
    texts = (line.text for line in lines)
    reader = csv.reader(
        (dialect.without_alignment(text.encode()).decode() for text in texts) if dialect.aligned else texts,
        delimiter=dialect.delimiter,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar="\\" if dialect.backslashes else None,
        skipinitialspace=not is_spaced,
    )
    rows, at = [], 0
    try:
        for cells in islice(reader, HEAD_LINES):
            if not is_spaced:  # Spaces are tried on files of other delimiters too.
                check_width(file, len(cells))
            first, last = lines[at], lines[reader.line_num - 1]
            starts_quoted = bool(dialect.quote) and first.text.startswith(dialect.quote)
            mark, stripped = dialect.delimiter, [cell.strip() for cell in cells]
            has_space = mark in ",;" and any(f"{mark} " in part for part in first.text.rstrip().split('"')[::2])
            rows.append(Row(stripped, first.start, last.stop, starts_quoted, mark, has_space))
            at = reader.line_num
    except csv.Error as error:
        line = lines[reader.line_num - 1].text.strip()[:100]
        raise invalid_data(f"{file} is not CSV at the line {line!r}: {str(error).partition(' - ')[0]}") from None
    return [row for row in rows if row.filled]


def below_titles(rows: Sequence[Row]) -> Sequence[Row]:
    """A title is a line of words, with no number in a cell of its own, that fills under half as many cells as a row."""
    most = max(row.filled for row in rows)
    first = next(i for i, row in enumerate(rows) if row.filled * 2 > most or row.numbers)
    return rows[first:]


def usual_width(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def even_width(rows: Sequence[Row]) -> int:
    """The number of cells that nine rows in ten have, or else 0."""
    width = usual_width(rows) if rows else 0
    return width if sum(len(row.cells) == width for row in rows) >= 0.9 * len(rows) else 0
