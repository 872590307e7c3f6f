"""Bounds the cells of a block. A line of one byte is parsed into a cell for every column, however many there are."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from xgbjob.sources.csv.records import Dialect, records
from xgbjob.storage.files import InputFile


def of_bounded_height(
    piece: bytes, file: InputFile, dialect: Dialect, height: int, *, row_width: int | None = None
) -> Iterator[bytes]:
    """`piece` as it is, unless it has over `height` lines. Then it is cut, and its blank lines are left out.

    A line of `row_width` empty fields is not blank.
    """
    if len(piece) <= height or np.count_nonzero(_line_breaks(piece)) <= height:
        yield piece
        return
    delimiter = re.escape(dialect.delimiter.encode())
    blank_lines = re.compile(
        rb"\n(?:[ \r]*+(?:%b[ \r]*+){0,%d}+\n)++" % (delimiter, max(0, row_width - 2))
        if row_width
        else rb"\n[ \t\r\n%b]*\n" % delimiter
    )
    piece = dialect.outside_quotes(piece, lambda text: blank_lines.sub(b"\n", text))
    cuts = [0, *(np.flatnonzero(_line_breaks(piece))[height::height] + 1).tolist(), len(piece)]
    yield from records((piece[start:stop] for start, stop in pairwise(cuts)), file, dialect, whole_file=True)


def _line_breaks(piece: bytes) -> np.ndarray:
    # Many times faster than bytes.count, and other threads run meanwhile.
    return np.asarray(np.frombuffer(piece, np.uint8) == ord("\n"))
