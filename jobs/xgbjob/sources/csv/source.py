"""The rows of a CSV file whose dialect is known. Polars parses them, as strings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import Self

import polars as pl

from xgbjob.sources.csv.records import (
    Dialect,
    StreamFormat,
    check_stray_quotes,
    line_start,
    records,
    unclosed_quote,
    wrong_encoding,
)
from xgbjob.sources.csv.short_lines import of_bounded_height
from xgbjob.sources.file_source import FileSource
from xgbjob.sources.source import BLOCK_BYTES, Block, MisalignedSplit, Split, concatenate
from xgbjob_api.faults import Fault, invalid_data

_TOTALS = r"(?i)^(grand |sub-?)?(totals?|sum):?$"
_FENCE = r"^(```|~~~)\w*$"
_PADDING = " \t\ufeff\x1a"
_SAMPLE_BYTES = 2**19
_BLOCK_CELLS = 2**23
_SAMPLE_CELLS = 2**20
_FEWEST_SAMPLED_CELLS = 1000
_PROBES = 8
_WIDE = 300
_NAMES_WATCHED = 100
_STREAM_BYTES = 4 * 2**20
_GOLDEN_RATIO = 0.6180339887498949


@dataclass(frozen=True)
class CsvSource(FileSource):
    stream_format: StreamFormat
    dialect: Dialect
    header: tuple[str, ...] | None
    """The cells of the header line, if there is one."""
    first_row: int
    """The offset of the first row, in the file as UTF-8."""
    seekable: bool
    """Whether a worker may start reading at any line break."""
    starts_with_text: bool
    """Whether the first column holds words. Then "Total" can be one of them, unless it only ends the file."""
    keeps_empty_rows: bool = False
    """Whether a line with an empty field for each column is a row, as pandas writes one, or a spreadsheet's padding."""

    @property
    def _has_ranges(self) -> bool:
        return self.seekable and self.file.has_ranges

    def sequential(self) -> Self:
        return replace(self, seekable=False)

    def _stored_splits(self, positions: Sequence[int], part: range) -> Iterator[Split]:
        if self._has_ranges:
            # Each column of each block costs some calls to Polars, so a wide table takes larger blocks.
            size = BLOCK_BYTES * min(1 + len(positions) // _WIDE, 4)
            for start in part[::size]:
                stop = min(start + size, part.stop)
                yield Split(stop - start, partial(self._range, positions, start, stop))
        elif self.file.content is not None:
            # One of maybe many small files: unpacking it is left to the thread that reads it.
            yield Split(len(part), lambda: (block for each in self._pieces(positions, part) for block in each.read()))
        else:
            yield from self._pieces(positions, part)

    def _pieces(self, positions: Sequence[int], part: range) -> Iterator[Split]:
        """All workers scan a stream, and each parses the pieces that a low-discrepancy sequence puts in its part."""

        for index, (piece, following) in enumerate(pairwise(chain(self._stream(_STREAM_BYTES), [b""]))):
            if part.start <= index * _GOLDEN_RATIO % 1 * self.file.size < part.stop:
                yield Split(len(piece), partial(self._blocks, piece, positions, is_last=not following))

    def _stored_sample(self, positions: Sequence[int]) -> Block:
        pieces = self._stream(_SAMPLE_BYTES)
        from_start = (block for piece in pieces for block in self._blocks(piece, positions, _SAMPLE_CELLS))
        blocks = []
        # One block is enough, unless it was mostly blank lines.
        for block in filter(lambda block: block.height, from_start):
            blocks.append(block)
            cells = sum(each.height for each in blocks) * len(self.stored.names)
            if cells >= _FEWEST_SAMPLED_CELLS or sum(each.size for each in blocks) >= _SAMPLE_BYTES // 2:
                break
        if self._has_ranges and self.file.size > _SAMPLE_BYTES:
            # A sorted file's head can be all one day, or all empty in some column.
            for probe in range(1, _PROBES + 1):
                stop = _SAMPLE_BYTES + (self.file.size - _SAMPLE_BYTES) * probe // _PROBES
                # A probe may land inside quotes. A real fault there is met again when the rows are read.
                with suppress(MisalignedSplit, Fault):
                    blocks += islice(self._range(positions, stop - _SAMPLE_BYTES // 16, stop, _SAMPLE_CELLS // 16), 1)
        return concatenate(blocks, positions)

    def _range(self, positions: Sequence[int], start: int, stop: int, cells: int = _BLOCK_CELLS) -> Iterator[Block]:
        """The lines that start within these bytes."""
        with self.file.open() as stream:
            start, stop = (
                line_start(stream, self.file, at) if self.first_row < at < self.file.size else max(at, self.first_row)
                for at in (start, stop)
            )
            # With the line break before them, where there is one, which spares `_parse` a copy.
            start = stream.seek(start - (self.first_row < start < stop))
            data = stream.read(max(0, stop - start))
        reaches_end = stop >= self.file.size
        pieces = records([data], self.file, self.dialect, whole_file=reaches_end and start == self.first_row)
        if piece := b"".join(pieces):
            yield from self._blocks(piece, positions, cells, is_last=reaches_end)

    def _stream(self, size: int) -> Iterator[bytes]:
        with self.stream_format.open(self.file) as stream:

            def chunks() -> Iterator[bytes]:
                yield stream.read(self.first_row + size)[self.first_row :]
                yield from iter(partial(stream.read, size), b"")

            yield from records(chunks(), self.file, self.dialect, whole_file=True)

    def _parse(self, piece: bytes, positions: Iterable[int]) -> pl.DataFrame:
        """A row for each line, with each column named by its position."""
        width, read = len(self.stored.names), [str(position) for position in positions]
        try:
            frame = (
                pl.scan_csv(
                    # Polars would take a piece that starts with certain bytes for a compressed one.
                    piece if piece.startswith(b"\n") else b"\n" + piece,
                    has_header=False,
                    separator=self.dialect.delimiter,
                    quote_char=self.dialect.quote or None,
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
                raise wrong_encoding(self.file, self.stream_format.encoding) from None
            raise unclosed_quote(self.file) from None

        return frame.slice(1)

    def _blocks(
        self, piece: bytes, positions: Sequence[int], cells: int = _BLOCK_CELLS, *, is_last: bool = False
    ) -> Iterator[Block]:
        """Each of about `cells` cells at most."""
        if self.dialect.aligned:
            piece = self.dialect.without_alignment(piece)
        width = len(self.stored.names)
        height, row_width = max(2, cells // width), width if self.keeps_empty_rows else None
        parts = of_bounded_height(piece, self.file, self.dialect, height, row_width=row_width)
        for part, following in pairwise(chain(parts, [b""])):
            yield self._block(part, positions, is_last=is_last and not following)

    def _block(self, piece: bytes, positions: Sequence[int], *, is_last: bool) -> Block:
        width, totals = len(self.stored.names), None
        # One column past the last shows the fields that have no column.
        frame = self._parse(piece, sorted({0, *positions, width, *[width - 1] * self.dialect.aligned}))
        check_stray_quotes(piece, self.file, self.dialect, frame.height, width)
        # Only a row whose first cell is blank, a column's name, a fence or a word for a total needs a closer look.
        words = "|".join(map(pl.escape_regex, ["", *(self.header or ())[:_NAMES_WATCHED]]))
        doubtful = f"^[{_PADDING}]*({words})[{_PADDING}]*$|{_FENCE}|{_TOTALS}"
        if frame["0"].null_count() or frame["0"].str.contains(doubtful).any():
            frame = frame.filter(self._are_rows(frame.drop(str(width)), piece))
            totals = frame["0"].str.contains(_TOTALS).fill_null(False)
            if self.starts_with_text and not (is_last and totals.sum() == 1 and totals[-1]):
                totals = None
        if self.dialect.aligned:
            self._check_aligned(frame, totals)
        surplus = frame[str(width)]
        malformed = None if surplus.null_count() == frame.height else (surplus.str.strip_chars() != "").fill_null(False)
        columns, example = {at: frame[str(at)] for at in positions}, None
        if malformed is not None and malformed.any():
            row = malformed.arg_true()[0]
            example = " ".join(str(column[row]) for column in columns.values())[:100]
        return Block(columns, frame.height, malformed, example, totals)

    def _check_aligned(self, frame: pl.DataFrame, totals: pl.Series | None) -> None:
        is_short = frame[str(len(self.stored.names) - 1)].is_null()
        if (short := frame.filter(is_short if totals is None else is_short & ~totals)).height:
            raise invalid_data(
                f"{self.file} has columns aligned by spaces, and a row, starting {str(short['0'][0])[:100]!r}, with too"
                " few fields to tell which is missing; write NA for a missing value, or use a delimiter"
            )

    def _has_all_fields(self, piece: bytes, height: int) -> pl.Series:
        """For each row that `_parse` gives."""
        quote, width = self.dialect.quote.encode(), len(self.stored.names)
        outside = quote.join(piece.split(quote)[::2]) if quote else piece
        lines = pl.Series([outside.removeprefix(b"\n").decode(errors="replace")]).str.split("\n")[0].head(height)
        if width == 1:
            return pl.Series(lines.str.strip_chars() == '"')
        return pl.Series(lines.str.count_matches(self.dialect.delimiter, literal=True) >= width - 1)

    def _are_rows(self, frame: pl.DataFrame, piece: bytes) -> pl.Series:
        """False for a blank line, a Markdown fence, and the header where it comes again, as in joined files."""

        def all_of(cells: pl.DataFrame, test: Callable[[pl.Expr, int], pl.Expr]) -> pl.Series:
            tests = (test(pl.col(name).str.strip_chars(_PADDING).fill_null(""), int(name)) for name in cells.columns)
            return cells.select(pl.all_horizontal(tests)).to_series()

        def is_blank(cell: pl.Expr, at: int) -> pl.Expr:
            return (cell if at else cell.str.replace(_FENCE, "")) == ""

        blank = all_of(frame, is_blank)
        if blank.any() and frame.width < len(self.stored.names):
            blank = all_of(self._parse(piece, range(len(self.stored.names))), is_blank)
        if self.keeps_empty_rows and blank.any():
            blank &= ~self._has_all_fields(piece, frame.height)
        if not (header := self.header):
            return ~blank
        again = all_of(frame, lambda cell, at: cell == header[at])
        names = [name for name in header if any(map(str.isalpha, name))]
        if frame.width > 2 and (all_of(frame, lambda cell, _: cell.is_in(names)) & ~again).any():
            raise invalid_data(f"{self.file} has a second header, with its columns in another order; split the file")
        return ~(blank | again)
