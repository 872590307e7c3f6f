"""A CSV file as UTF-8 bytes, cut into pieces that end with a whole record."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Protocol

from xgbjob import limits
from xgbjob.sources.compression import Compression, unpacked
from xgbjob.sources.source import MisalignedSplit
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import Fault, invalid_data

_NEXT_FIELD_OF_LINES = re.compile(rb'(?:[^"]*+"[^"\n]*+")*+[^"]*+("[^"]*+")')


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def wrong_encoding(file: InputFile, encoding: str) -> Fault:
    return invalid_data(f"{file} is not {encoding} text; set data.csv.encoding, for example to cp1252 or utf-16")


def unclosed_quote(file: InputFile) -> Fault:
    return invalid_data(
        f'{file} has a quote that does not enclose a field; if quotes are plain text there, set data.csv.quote to ""'
    )


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    backslashes: bool
    """Whether a quote inside quotes has a backslash before it, as Spark writes, rather than another quote."""
    padded: bool
    """Whether spaces stand between delimiters and quotes."""
    quote_is_given: bool
    aligned: bool = False
    """Whether any run of spaces and tabs is one delimiter."""

    def normalize(self, data: bytes) -> bytes:
        """As Polars expects it. Doing this twice changes nothing more."""
        delimiter, quote = (re.escape(mark.encode()) for mark in (self.delimiter, self.quote))
        if self.backslashes:
            data = re.sub(rb'(?<!\\)((?:\\\\)*)\\"', rb'\1""', data)
        if self.padded:
            data = re.sub(rb"(?m)(^|%b) +(%b)" % (delimiter, quote), rb"\1\2", data)
            data = re.sub(rb"(%b) +(%b|\r?\n)" % (quote, delimiter), rb"\1\2", data)
        return data

    def outside_quotes(self, data: bytes, change: Callable[[bytes], bytes]) -> bytes:
        """`change` sees each quoted stretch as one quote, which it must keep."""
        if not (quote := self.quote.encode()) or quote not in data:
            return change(data)
        parts = data.split(quote)
        parts[::2] = change(quote.join(parts[::2])).split(quote)
        return quote.join(parts)

    def without_alignment(self, data: bytes) -> bytes:
        """Whole lines, with one space between their fields."""

        def squeezed(text: bytes) -> bytes:
            text = text.replace(b"\t", b" ").replace(b"\r", b" ")
            while b"  " in text:
                text = text.replace(b"  ", b" ")
            return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")

        return self.outside_quotes(data, squeezed)


@dataclass(frozen=True)
class StreamFormat:
    """What stands between a file's bytes and UTF-8 lines."""

    compression: Compression | None
    encoding: str
    cr_newlines: bool = False

    @property
    def is_plain(self) -> bool:
        return not self.compression and not self._recoded

    @property
    def _recoded(self) -> bool:
        return self.encoding != "utf-8" or self.cr_newlines

    @contextmanager
    def open(self, file: InputFile) -> Iterator[Readable]:
        try:
            with unpacked(file, self.compression) as stream:
                yield _Recoded(io.TextIOWrapper(stream, self.encoding)) if self._recoded else stream
        except UnicodeError:
            raise wrong_encoding(file, self.encoding) from None


@dataclass(frozen=True)
class _Recoded:
    text: io.TextIOWrapper

    def read(self, size: int) -> bytes:
        return self.text.read(size).encode()


def line_too_long(file: InputFile) -> Fault:
    return invalid_data(f"{file} has a line of more than {limits.LINE_BYTES // 2**20} MiB, which is the limit")


def line_start(stream: IO[bytes], file: InputFile, offset: int) -> int:
    """The offset of the first line that starts at or after `offset`."""
    stream.seek(offset - 1)
    if len(rest := stream.readline(limits.LINE_BYTES + 1)) > limits.LINE_BYTES:
        raise line_too_long(file)
    return offset - 1 + len(rest)


def records(chunks: Iterable[bytes], file: InputFile, dialect: Dialect, *, whole_file: bool) -> Iterator[bytes]:
    """Regroups `chunks` so that each piece ends at a line break outside quotes.

    A line break is outside quotes when the quotes before it are even in number. If that holds at the end of every
    range of a file, it holds at the start of every range too, so cutting the file at line breaks was sound.
    """
    pending, quote = b"", dialect.quote.encode()
    for chunk in chunks:
        data = dialect.normalize(pending + chunk)
        if data.find(b"\n", 0, limits.LINE_BYTES) < 0 and len(data) > limits.LINE_BYTES:
            raise line_too_long(file)
        end = data.rfind(b"\n") + 1
        inside = _is_odd(data, quote, 0, end)
        while inside:
            previous = data.rfind(b"\n", 0, data.rfind(quote, 0, end)) + 1
            inside, end = not _is_odd(data, quote, previous, end), previous
        pending = data[end:]
        if len(pending) > limits.LINE_BYTES:
            if b"\n" not in pending:
                raise line_too_long(file)
            raise unclosed_quote(file) if whole_file else MisalignedSplit
        if end:
            yield data[:end]
    if _is_odd(pending, quote, 0, len(pending)):
        raise unclosed_quote(file) if whole_file else MisalignedSplit
    if pending:
        yield pending


def check_stray_quotes(piece: bytes, file: InputFile, dialect: Dialect, height: int, width: int) -> None:
    """Two cells that hold just a quote read as one field, which takes in all the rows between them."""
    if dialect.quote_is_given or not dialect.quote or b'"' not in piece or piece.count(b"\n", 1, -1) < height:
        return
    delimiter, at = dialect.delimiter.encode(), 0
    while found := _NEXT_FIELD_OF_LINES.match(piece, at):
        field, (start, at) = found[1], found.span(1)
        is_whole = b'"' not in (piece[start - 1 : start], piece[at : at + 1])  # Two together are a quote in a field.
        if is_whole and field[1:].startswith((delimiter, b"\r", b"\n")) and field[:-1].endswith((delimiter, b"\n")):
            stop = piece.find(b"\n", at)
            lines = piece[piece.rfind(b"\n", 0, start) + 1 : stop if stop >= 0 else None].split(b"\n")
            if all(line.count(delimiter) >= width - 1 for line in lines if line.strip()):
                raise invalid_data(
                    f"{file} has a quote on its own in the line {lines[0].decode().strip()[:100]!r}, and another below"
                    """; set data.csv.quote to "" if they are plain text, or to '"' if they enclose a field"""
                )


def _is_odd(data: bytes, quote: bytes, start: int, stop: int) -> bool:
    # find is many times faster than count, and most large files hold no quote at all.
    return bool(quote) and data.find(quote, start, stop) >= 0 and data.count(quote, start, stop) % 2 == 1
