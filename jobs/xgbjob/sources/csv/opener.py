"""Makes a source of a CSV file: sniffs its head, or takes what a file like it has shown."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.compression import Compression
from xgbjob.sources.csv.dialect import sniff_dialect
from xgbjob.sources.csv.head import BOM, HEAD_LINES, lines_of, read_head
from xgbjob.sources.csv.header import HeaderFinder
from xgbjob.sources.csv.records import StreamFormat
from xgbjob.sources.csv.source import CsvSource
from xgbjob.sources.file_source import check_width
from xgbjob.sources.source import Schema, all_of_type
from xgbjob.storage.files import InputFile
from xgbjob_api.data import Csv
from xgbjob_api.faults import invalid_data


class CsvOpener:
    """Remembers the headers it has met: sniffing takes milliseconds, and a folder can hold thousands of files."""

    def __init__(
        self,
        options: Csv,
        aliases: ColumnAliases,
        expected: Iterable[str],
        headerless: Sequence[Sequence[str]],
        keeps_empty_rows: bool = False,
    ) -> None:
        self._keeps_empty_rows = keeps_empty_rows
        self._options = options
        self._headers = HeaderFinder(options, aliases, expected, headerless)
        self._by_header_line: dict[bytes, dict[tuple[int, bool], CsvSource]] = {}
        """And then by the outline of the line below it, which would show row names or units."""
        self._by_first_row: dict[bytes, CsvSource] = {}

    def open(self, file: InputFile, compression: Compression | None) -> CsvSource:
        stream_format, head = read_head(file, StreamFormat(compression, self._options.encoding))
        top = head.removeprefix(BOM)
        *lines, _ = (top + b"\n\n").split(b"\n", HEAD_LINES)
        ends = list(accumulate((len(line) + 1 for line in lines), initial=len(head) - len(top)))
        shape = re.sub(rb"[A-Za-z]+", b"a", re.sub(rb"[\d.+-]+", b"0", lines[0]))

        known = [
            (like, end)
            for line, below, end in zip(lines, lines[1:], ends[1:], strict=False)
            for outline, like in list(self._by_header_line.get(line, {}).items())
            if below.strip() and outline == _outline(below, like)
        ]
        for like, first_row in (*known, (self._by_first_row.get(shape), ends[0])):
            if like and like.dialect.quote and like.stream_format == stream_format:
                return replace(like, file=file, first_row=first_row)

        source, is_usual = self._sniff(file, stream_format, head)
        if is_usual and source.header and source.first_row in ends[1:-1]:
            at = ends.index(source.first_row)
            self._by_header_line.setdefault(lines[at - 1], {})[_outline(lines[at], source)] = source
        elif is_usual and not source.header and source.first_row == ends[0]:
            self._by_first_row[shape] = source
        return source

    def _sniff(self, file: InputFile, stream_format: StreamFormat, head: bytes) -> tuple[CsvSource, bool]:
        """Also whether another file that starts alike is sure to be laid out alike."""
        dialect, rows = sniff_dialect(file, lines_of(file, stream_format, head), self._options, self._headers)
        if not rows:
            raise invalid_data(f"{file} is empty")
        layout = self._headers.layout(file, rows)
        check_width(file, len(layout.names))
        source = CsvSource(
            file,
            Schema(layout.names, all_of_type("string", len(layout.names)), delimiter=dialect.delimiter),
            stream_format,
            dialect,
            header=layout.header,
            first_row=layout.first_row,
            seekable=stream_format.is_plain and not any("\n" in cell for row in rows for cell in row.cells),
            starts_with_text=sum(row.cells[0][:1].isalpha() for row in rows[-20:]) > len(rows[-20:]) / 2,
            keeps_empty_rows=self._keeps_empty_rows and dialect.delimiter != " ",
        )
        return source, layout.is_usual and dialect.delimiter != " "


def _outline(line: bytes, like: CsvSource) -> tuple[int, bool]:
    """How many fields it has, and whether one starts with a digit."""
    cells = line.split(like.dialect.delimiter.encode())
    return len(cells), any(cell.lstrip(b'"+-. ')[:1].isdigit() for cell in cells)
