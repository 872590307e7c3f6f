"""The rows of a CSV file whose dialect is known. Polars parses them, as text: `values` gives them their types."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import polars as pl

from xgbjob.reading.csv_text import CutInsideQuotes, Packaging, line_start, records, unclosed_quote, wrong_encoding
from xgbjob.reading.table import BLOCK_BYTES, Block, Table, joined
from xgbjob_api.faults import Fault

TOTALS = r"(?i)^(grand |sub-?)?(totals?|sum):?$"
_PADDING = " \t\ufeff\x1a"
_SAMPLE_BYTES = 2**19
_PROBES = 8
_STREAM_BYTES = 4 * 2**20
_GOLDEN_RATIO = 0.6180339887498949


@dataclass(frozen=True)
class CsvTable(Table):
    packaging: Packaging
    delimiter: str
    quote: str
    header: tuple[str, ...] | None
    """The cells of the header line, if there is one."""
    first_row: int
    """The offset of the first row, in the file as UTF-8."""
    seekable: bool
    """Whether a worker may start reading at any line break."""
    has_totals: bool
    """Whether a row that starts with a word like "Total" adds the others up. Otherwise that word is a category."""

    @property
    def family(self) -> Hashable:
        return self.names, self.delimiter

    def uncut(self) -> Table:
        return replace(self, seekable=False)

    def blocks(self, positions: Sequence[int], start: int, stop: int) -> Iterator[Block]:
        if self.seekable:
            for piece in self._range(start, stop):
                yield self._parse(piece, positions, len(piece))
            return
        # Every worker scans the whole stream, and parses the pieces that a low-discrepancy sequence puts in its range.
        for index, piece in enumerate(self._stream(_STREAM_BYTES)):
            if start <= index * _GOLDEN_RATIO % 1 * self.file.size < stop:
                yield self._parse(piece, positions, len(piece))

    def sample(self, positions: Sequence[int]) -> Block:
        blocks = [self._parse(piece, positions, 0) for piece in islice(self._stream(_SAMPLE_BYTES), 1)]
        if self.seekable and self.file.has_ranges and self.file.size > _SAMPLE_BYTES:
            # A sorted file's head can be all one day, or all empty in some column.
            for probe in range(1, _PROBES + 1):
                stop = _SAMPLE_BYTES + (self.file.size - _SAMPLE_BYTES) * probe // _PROBES
                with suppress(CutInsideQuotes, Fault):
                    blocks += list(self.blocks(positions, stop - _SAMPLE_BYTES // 16, stop))
        return joined(blocks, positions)

    def _range(self, start: int, stop: int) -> Iterator[bytes]:
        whole_file = (start, stop) == (0, self.file.size)
        with self.file.open() as stream:
            start, stop = (
                line_start(stream, self.file, at) if self.first_row < at < self.file.size else max(at, self.first_row)
                for at in (start, stop)
            )
            stream.seek(start)
            chunks = (stream.read(min(BLOCK_BYTES, stop - at)) for at in range(start, stop, BLOCK_BYTES))
            yield from records(chunks, self.file, self.quote.encode(), whole_file=whole_file)

    def _stream(self, size: int) -> Iterator[bytes]:
        with self.packaging.open(self.file) as stream:

            def chunks() -> Iterator[bytes]:
                yield stream.read(self.first_row + size)[self.first_row :]
                yield from iter(partial(stream.read, size), b"")

            yield from records(chunks(), self.file, self.quote.encode(), whole_file=True)

    def _parse(self, piece: bytes, positions: Sequence[int], size: int) -> Block:
        width = len(self.names)
        # The first column tells a blank line from a row. One past the last shows fields that have no column.
        read = [str(position) for position in sorted({0, *positions, width})]
        try:
            frame = (
                pl.scan_csv(
                    b"\n" + piece,  # Polars would take a piece that starts with certain bytes for a compressed one.
                    has_header=False,
                    separator=self.delimiter,
                    quote_char=self.quote or None,
                    schema=dict.fromkeys(map(str, range(width + 1)), pl.String),
                    missing_columns="insert",
                    extra_columns="ignore",
                    raise_if_empty=False,
                )
                .select(read)
                .collect()
            )
        except pl.exceptions.ComputeError as error:
            if "utf-8" in str(error).partition("\n")[0]:
                raise wrong_encoding(self.file, self.packaging.encoding) from None
            raise unclosed_quote(self.file) from None

        frame, totals = frame.slice(1), None
        # Only a row whose first cell is blank, the header's or a word for a total needs a closer look.
        words = ["", pl.escape_regex(self.header[0]) if self.header else ""]
        first = frame["0"]
        if first.null_count() or first.str.contains(f"^[{_PADDING}]*({'|'.join(words)})[{_PADDING}]*$|{TOTALS}").any():
            frame = frame.filter(~self._is_no_row(read[:-1]))
            totals = frame["0"].str.contains(TOTALS).fill_null(False) if self.has_totals else None
        surplus = frame[str(width)]
        malformed = None if surplus.null_count() == frame.height else (surplus.str.strip_chars() != "").fill_null(False)
        return Block({position: frame[str(position)] for position in positions}, frame.height, size, malformed, totals)

    def _is_no_row(self, columns: list[str]) -> pl.Expr:
        """A blank line, or the header again, as in files that were joined."""
        cells = {int(name): pl.col(name).str.strip_chars(_PADDING).fill_null("") for name in columns}
        blank = pl.all_horizontal(cell == "" for cell in cells.values())
        return (
            blank | pl.all_horizontal(cell == self.header[at] for at, cell in cells.items()) if self.header else blank
        )
