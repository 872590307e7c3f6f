"""Finds a CSV file's delimiter and quoting. CleverCSV chooses among the usual delimiters.

Spaces stand in the text of any file, so they are the delimiter only where no other makes sense of the rows.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from xgbjob.sources.csv.head import HEAD_LINES, Line, Row, below_titles, even_width, rows_of, usual_width
from xgbjob.sources.csv.header import HeaderFinder
from xgbjob.sources.csv.records import Dialect
from xgbjob.storage.files import InputFile
from xgbjob_api.data import Csv

_SNIFFED_CHARACTERS = 2**15
_HIVE_DELIMITER = "\x01"
_DELIMITERS = [",", ";", "\t", "|"]


def sniff_dialect(
    file: InputFile, lines: Sequence[Line], options: Csv, headers: HeaderFinder
) -> tuple[Dialect, list[Row]]:
    """With the first rows as it reads them."""
    texts = [line.text for line in lines[:HEAD_LINES]]
    text = "".join(texts)[:_SNIFFED_CHARACTERS]
    text = text.rpartition("\n")[0] or text
    if options.delimiter == " ":
        return _spaced(file, lines, text, options, headers)
    is_hive = sum(_HIVE_DELIMITER in line for line in texts) * 2 > len(texts)
    dialect = _dialect(text, options.delimiter or (_HIVE_DELIMITER if is_hive else None), options)
    rows = rows_of(file, lines, dialect)
    if dialect.delimiter == _HIVE_DELIMITER and options.quote is None and not _encloses_fields(text):
        # Hive quotes nothing, and writes no header. With one, the file is from a program that may quote further down.
        plain = replace(dialect, quote="", backslashes=False, padded=False)
        if '"' in text or (rows and not headers.find(rows)):
            return plain, rows_of(file, lines, plain)
    if not rows or options.delimiter or is_hive or " " not in text or any(map(headers.named, rows)):
        return dialect, rows
    spaced, spaced_rows = _spaced(file, lines, text, options, headers)
    return (spaced, spaced_rows) if _fit_better(spaced_rows, rows, headers) else (dialect, rows)


def _dialect(text: str, delimiter: str | None, options: Csv) -> Dialect:
    if delimiter in (" ", _HIVE_DELIMITER):
        backslashes = re.search(rf'\\"(?![{delimiter}\r\n]|$)|\\""([{delimiter}\r\n]|$)', text) is not None
    else:
        from clevercsv import Detector  # Slow to import, and workers never sniff.

        found = Detector().detect(text, delimiters=[delimiter] if delimiter else _DELIMITERS) if text else None
        delimiter = delimiter or (found and found.delimiter) or ","
        backslashes = found is not None and found.escapechar == "\\" and '\\"' in text
    # A double quote is plain text only where some are seen and none opens a field.
    are_text = '"' in text and not re.search(f'(^|{re.escape(delimiter)}) *+"', text, re.MULTILINE)
    quote = ("" if are_text else '"') if options.quote is None else options.quote
    padded = bool(quote) and delimiter != " " and f"{delimiter} {quote}" in text
    return Dialect(delimiter, quote, backslashes, padded, quote_is_given=options.quote is not None)


def _encloses_fields(text: str) -> bool:
    """Whether there are quotes, and all belong to quoted fields, or nearly all and some of those hold line breaks."""
    field = rf'(?m)(^|{_HIVE_DELIMITER})"(?:[^"\\]|""|\\.)*+("(?=[{_HIVE_DELIMITER}\r]|$)|\Z)'
    fields, strays = [found[0] for found in re.finditer(field, text)], re.sub(field, "", text).count('"')
    return len(fields) > 4 * strays and (not strays or any("\n" in each for each in fields))


def _spaced(
    file: InputFile, lines: Sequence[Line], text: str, options: Csv, headers: HeaderFinder
) -> tuple[Dialect, list[Row]]:
    """Two spaces together have an empty field between them, unless they only align the columns."""
    single = _dialect(text, " ", options)
    aligned = replace(single, aligned=True)
    rows, aligned_rows = rows_of(file, lines, single), rows_of(file, lines, aligned)
    if not rows:
        return single, rows
    header = headers.find(rows)
    start = (header or below_titles(rows)[0]).start
    table, aligned_table = ([row for row in each if row.start >= start] for each in (rows, aligned_rows))
    if all(all(row.cells[:-1]) and "\t" not in "".join(row.cells) for row in table):
        return single, rows
    if not header:
        has_empty_fields = even_width(table) in headers.widths
    else:
        # The first name may be empty, or left out, above row names.
        fits = all(header.cells[1:]) and even_width(table[1:]) in (len(header.cells), len(header.cells) + 1)
        has_empty_fields = fits and any(len(row.cells) < even_width(table[1:]) for row in aligned_table[1:])
    return (single, rows) if has_empty_fields else (aligned, aligned_rows)


def _fit_better(spaced: Sequence[Row], rows: Sequence[Row], headers: HeaderFinder) -> bool:
    """Whether to take the rows as cut at spaces. In `rows`, no cell has a name that the job asks for."""
    if not spaced or (width := usual_width(_lower(spaced))) < 2:
        return False
    other, is_even = usual_width(rows), bool(even_width(_lower(spaced)))
    if other == 1 and is_even:
        return 1 not in headers.widths
    if headers.widths:
        # Decimal commas, or commas in quoted text, may have cut the rows evenly too.
        return is_even and width in headers.widths and other not in headers.widths
    return any(headers.named(row) and not row.numbers and row.filled in (width, width - 1) for row in spaced)


def _lower(rows: Sequence[Row]) -> Sequence[Row]:
    """Those that are below any title and header."""
    return rows[min(len(rows) // 2, 10) :]
