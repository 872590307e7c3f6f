"""Finds a CSV file's dialect and header from its head.

CleverCSV sniffs the delimiter and quoting. The header is the line that holds the names which the job asks for, so
titles above it need no guessing.
"""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, takewhile

from xgbjob import limits
from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.csv.records import GZIP_MAGIC, Dialect, StreamFormat, line_too_long, wrong_encoding
from xgbjob.sources.csv.source import CsvSource
from xgbjob.sources.file_source import check_width
from xgbjob.sources.source import Schema, all_of_type
from xgbjob.sources.text.numbers import MISSING
from xgbjob.storage.files import InputFile
from xgbjob_api.data import Csv
from xgbjob_api.faults import invalid_data

_HEAD_BYTES = 2**16
_HEAD_LINES = 100
_SNIFFED_CHARACTERS = 2**15
_DELIMITERS = [",", ";", "\t", "|"]

csv.field_size_limit(limits.LINE_BYTES)


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int
    stop: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def numbers(self) -> set[int]:
        return {at for at, cell in enumerate(self.cells) if re.fullmatch(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?", cell)}


class CsvOpener:
    """Remembers the headers it has met: sniffing takes milliseconds, and a folder can hold thousands of files."""

    def __init__(
        self, options: Csv, aliases: ColumnAliases, expected: Iterable[str], headerless: Sequence[Sequence[str]]
    ) -> None:
        self._options = options
        self._aliases = aliases
        self._headerless = [tuple(options.columns)] if options.columns else list(map(tuple, headerless))
        self._expected = {aliases.key(name) for names in (expected, *self._headerless) for name in names}
        self._by_header_line: dict[bytes, CsvSource] = {}
        self._by_first_row: dict[bytes, CsvSource] = {}

    def open(self, file: InputFile, magic: bytes) -> CsvSource:
        stream_format, head = _head(file, StreamFormat(magic.startswith(GZIP_MAGIC), self._options.encoding))
        top = head.removeprefix(b"\xef\xbb\xbf")
        lines = top.split(b"\n", _HEAD_LINES)[:_HEAD_LINES]
        ends = list(accumulate((len(line) + 1 for line in lines), initial=len(head) - len(top)))
        shape = re.sub(rb"[A-Za-z]+", b"a", re.sub(rb"[\d.+-]+", b"0", lines[0]))

        known = [(self._by_header_line.get(line), end) for line, end in zip(lines, ends[1:], strict=True)]
        for like, first_row in (*known, (self._by_first_row.get(shape), ends[0])):
            if like and like.dialect.quote and like.stream_format == stream_format:
                return replace(like, file=file, first_row=first_row)

        source = self._sniff(file, stream_format, top, ends[0])
        if source.header and source.first_row in ends[1:]:
            self._by_header_line[lines[ends.index(source.first_row) - 1]] = source
        elif not source.header and source.first_row == ends[0]:
            self._by_first_row[shape] = source
        return source

    def _sniff(self, file: InputFile, stream_format: StreamFormat, head: bytes, offset: int) -> CsvSource:
        try:
            lines = io.StringIO(head.decode(), newline="\n").readlines()
        except UnicodeError:
            raise wrong_encoding(file, stream_format.encoding) from None
        if b"\0" in head:
            raise invalid_data(
                f"{file} is neither Parquet nor {stream_format.encoding} text; for text, set data.csv.encoding"
            )
        dialect = self._dialect(lines[:_HEAD_LINES])
        rows = _rows(file, lines, dialect, offset)
        if not rows:
            raise invalid_data(f"{file} is empty")

        header = self._header(rows)
        if header:
            names, first_row = self._names_in(file, header), header.stop
        else:
            body = _below_titles(rows)
            names, first_row = list(self._names_by_position(file, body)), body[0].start
        check_width(file, len(names))
        return CsvSource(
            file,
            Schema(tuple(names), all_of_type("string", len(names)), delimiter=dialect.delimiter),
            stream_format,
            dialect,
            header=tuple(header.cells) if header else None,
            first_row=first_row,
            seekable=stream_format.is_plain and not any("\n" in cell for row in rows for cell in row.cells),
            starts_with_text=sum(row.cells[0][:1].isalpha() for row in rows[-20:]) > len(rows[-20:]) / 2,
        )

    def _dialect(self, lines: list[str]) -> Dialect:
        from clevercsv import Detector  # Slow to import, and workers never sniff.

        options = self._options
        text = "".join(lines)[:_SNIFFED_CHARACTERS]
        text = text.rpartition("\n")[0] or text
        found = Detector().detect(text, delimiters=[options.delimiter] if options.delimiter else _DELIMITERS)
        delimiter = options.delimiter or (found and found.delimiter) or ","
        # A double quote is plain text only where some are seen and none opens a field.
        are_text = '"' in text and not re.search(f'(^|{re.escape(delimiter)}) *"', text, re.MULTILINE)
        quote = ("" if are_text else '"') if options.quote is None else options.quote
        backslashes = found is not None and found.escapechar == "\\" and '\\"' in text
        padded = bool(quote) and f"{delimiter} {quote}" in text
        return Dialect(delimiter, quote, backslashes, padded, quote_is_given=options.quote is not None)

    def _header(self, rows: list[_Row]) -> _Row | None:
        if self._options.header is False:
            return None

        def named(row: _Row) -> int:
            return len({self._aliases.key(cell) for cell in row.cells} & self._expected)

        first, *others = _below_titles(rows)
        most = max(row.filled for row in rows)
        if self._headerless:
            # The file may have no header, and a row may happen to hold a column's name.
            for row in takewhile(lambda row: row.filled < most or not row.numbers or named(row) > most / 2, rows):
                if named(row) >= 2 and (not row.numbers or named(row) > 0.75 * row.filled):
                    return row
        else:
            best = max(rows, key=lambda row: (bool(named(row)), row.filled * 2 >= most, not row.numbers, named(row)))
            if named(best):
                return best
        # No line has the expected names. One with no number, and a word above a column of them, has other names.
        numeric = set.intersection(*(row.numbers for row in others[:5])) if others else set()
        has_words = any(cell.lower() not in MISSING for at, cell in enumerate(first.cells) if at in numeric)
        is_header = not first.numbers and (has_words or not self._headerless)
        return first if is_header or self._options.header else None

    def _names_in(self, file: InputFile, header: _Row) -> list[str]:
        cells, given = header.cells, self._options.columns or []
        while not cells[-1] and len(cells) > len(given):
            cells = cells[:-1]
        own, wanted = (set(map(self._aliases.key, names)) for names in (cells, given))
        # A header with the same names, in another order or with some left out, knows better where they are.
        if not given or own <= wanted or wanted <= own:
            return cells
        if len(given) != len(cells):
            raise invalid_data(f"{file} has {len(cells)} columns, but data.csv.columns names {len(given)}")
        return given

    def _names_by_position(self, file: InputFile, body: list[_Row]) -> tuple[str, ...]:
        widths = [len(row.cells) for row in body]
        width = max(widths, key=widths.count)
        for names in sorted(self._headerless, key=len, reverse=True):
            if len(names) <= width and sum(any(row.cells[len(names) :]) for row in body) <= len(body) // 2:
                return names
        if self._options.columns:
            raise invalid_data(f"{file} has {width} columns, but data.csv.columns names {len(self._options.columns)}")
        raise invalid_data(
            f"{file} has no header line that names the job's columns; name its {width} columns in data.csv.columns"
        )


def _head(file: InputFile, stream_format: StreamFormat) -> tuple[StreamFormat, bytes]:
    """Whole lines from the start of the file: enough to get past a title, however wide the rows are."""
    with stream_format.open(file) as stream:
        head = chunk = stream.read(_HEAD_BYTES)
        if b"\r" in head[:-1] and b"\n" not in head:
            return _head(file, replace(stream_format, cr_newlines=True))
        while len(chunk) >= _HEAD_BYTES and head.count(b"\n") < 10 and len(head) <= limits.LINE_BYTES:
            head += (chunk := stream.read(len(head)))
    if len(head) > limits.LINE_BYTES and max(map(len, head.split(b"\n"))) > limits.LINE_BYTES:
        raise line_too_long(file)
    if len(chunk) < _HEAD_BYTES:
        return stream_format, head
    return stream_format, head[: head.rfind(b"\n") + 1] if head.count(b"\n") > 1 else head


def _rows(file: InputFile, lines: list[str], dialect: Dialect, offset: int) -> list[_Row]:
    """The first rows that are not blank, with their offsets."""
    offsets = list(accumulate((len(line.encode()) for line in lines), initial=offset))
    reader = csv.reader(
        lines,
        delimiter=dialect.delimiter,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar="\\" if dialect.backslashes else None,
        skipinitialspace=True,
    )
    rows, line = [], 0
    try:
        for cells in islice(reader, _HEAD_LINES):
            check_width(file, len(cells))
            rows.append(_Row([cell.strip() for cell in cells], offsets[line], offsets[reader.line_num]))
            line = reader.line_num
    except csv.Error as error:
        raise invalid_data(f"{file} is not CSV at line {reader.line_num}: {str(error).partition(' - ')[0]}") from None
    return [row for row in rows if row.filled]


def _below_titles(rows: list[_Row]) -> list[_Row]:
    """A title is a line of words, with no number in a cell of its own, that fills under half as many cells as a row."""
    most = max(row.filled for row in rows)
    first = next(i for i, row in enumerate(rows) if row.filled * 2 > most or row.numbers)
    return rows[first:]
