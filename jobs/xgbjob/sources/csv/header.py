"""Finds a CSV file's header, the names of its columns, and where its rows begin.

The header is the line that holds the names which the job asks for, so titles above it need no guessing.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.column_names import KEY_NAME, TIME_NAME, words_of
from xgbjob.sources.csv.head import Row, below_titles, even_width, usual_width
from xgbjob.sources.text.dates import LOOKS_LIKE_A_DATE
from xgbjob.sources.text.numbers import MISSING
from xgbjob.storage.files import InputFile
from xgbjob_api.data import Csv
from xgbjob_api.faults import invalid_data

_BRACKETED = r"[(\[].*[)\]]"
_UNIT = re.compile(
    rf"(?i){_BRACKETED}|:?---+:?|\D*[%°²³µ$€£¥]\D*|\w+/\w+"
    r"|[kcmunhgd]?(m|g|s|l|w|wh|v|j|pa|bar|hz|b|mol|cal)[23]?|[acfhkt]|deg\w* ?[cf]?|celsius|kelvin|percent|pct|pp[mb]"
    r"|(sec|second|min|minute|hr|hour|day|week|month|yr|year|mi|mile|lb|met(er|re)|dollar|euro|unit|count|point)s?"
    r"|in|inch(es)?|ft|feet|sq ?(ft|m)|oz|mph|kph|mpg|rpm|bpm|psi|hp|mmhg|pcs|usd|eur|gbp|jpy|chf|cny|inr|cad|aud"
)
_DATE = re.compile(rf"{LOOKS_LIKE_A_DATE}|\d{{8}}")
_FEWEST_ROWS = 3
"""That show a pattern, and not just a faulty row."""


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    header: tuple[str, ...] | None
    """The cells of the header line, one for each column."""
    first_row: int
    is_usual: bool = True
    """Whether the header line alone settles it, and not the rows below."""


class HeaderFinder:
    def __init__(
        self, options: Csv, aliases: ColumnAliases, expected: Iterable[str], headerless: Sequence[Sequence[str]]
    ) -> None:
        self._options = options
        self._aliases = aliases
        self._headerless = [tuple(options.columns)] if options.columns else list(map(tuple, headerless))
        self._expected = {aliases.key(name) for names in (expected, *self._headerless) for name in names}
        self.widths = set(map(len, self._headerless))
        """The numbers of columns that a file with no header can have."""

    def named(self, row: Row) -> int:
        """How many of the names that the job asks for it holds."""
        return len(self._keys(row.cells) & self._expected)

    def layout(self, file: InputFile, rows: Sequence[Row]) -> Layout:
        if not (header := self.find(rows)):
            body = below_titles(rows)
            return Layout(self._names_by_position(file, body), None, body[0].start)
        body = [row for row in rows if row.start >= header.stop and row.cells != header.cells]
        units = body.pop(0) if self._starts_with_units(body) else None
        has_row_names = _has_row_names(header, body)
        names = self._names_in(file, header, body, has_row_names)
        cells = (*header.cells, *[""] * (len(names) - len(header.cells)))
        return Layout(tuple(names), cells, (units or header).stop, is_usual=not units and not has_row_names)

    def find(self, rows: Sequence[Row]) -> Row | None:
        if self._options.header is False:
            return None
        named = self.named
        first, *others = below_titles(rows)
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
        numeric = _numeric(others[:5])
        shift = _has_row_names(first, others)
        has_words = any(cell.lower() not in MISSING for at, cell in enumerate(first.cells, shift) if at in numeric)
        if not first.numbers and (has_words or not self._headerless):
            return first
        if not self._options.header:
            return None
        # A header that is much shorter than the rows looks like a title.
        above = len(rows) - len(others) - 2
        is_like_the_rest = bool(others) and first.numbers == others[0].numbers
        return rows[above] if above >= 0 and is_like_the_rest else first

    def _keys(self, names: Iterable[str]) -> set[str]:
        return set(map(self._aliases.key, names))

    def _names_in(self, file: InputFile, header: Row, body: Sequence[Row], has_row_names: bool) -> list[str]:
        cells, given = header.cells, self._options.columns or []
        while not cells[-1] and len(cells) > len(given):
            cells = cells[:-1]
        names = ["", *cells] if has_row_names else cells
        if not given:
            return names
        own, wanted = self._keys(cells), self._keys(given)
        are_related = own <= wanted or wanted <= own
        if len(given) != len(cells) and _fills(body, len(given)) and not (are_related and len(cells) > len(given)):
            if not has_row_names or not own <= self._keys(given[:-1]) or self._options.header:
                return given
            # The names fit both ways. So it is when a model with names for its columns scores rows with no label.
            if not body[0].starts_quoted:
                raise invalid_data(
                    f"{file} has a header that is one name short: its rows start with a row name, or end with"
                    f" {given[-1]!r}; for the first, name that column in the file, for the second, set data.csv.header"
                )
        # A header with the same names, in another order or with some left out, knows better where they are.
        tells_apart = len(own) < len(wanted) == len(cells)
        if are_related and not tells_apart:
            return names
        if len(given) == len(names):
            return given
        if len(given) == len(names) - 1 and not names[0]:
            return ["", *given]
        width = usual_width(body) if body else len(names)
        raise invalid_data(f"{file} has {width} columns, but data.csv.columns names {len(given)}")

    def _names_by_position(self, file: InputFile, body: Sequence[Row]) -> tuple[str, ...]:
        width = usual_width(body)
        for names in sorted(self._headerless, key=len, reverse=True):
            if len(names) <= width and sum(any(row.cells[len(names) :]) for row in body) <= len(body) // 2:
                return names
        if self._options.columns:
            raise invalid_data(f"{file} has {width} columns, but data.csv.columns names {len(self._options.columns)}")
        raise invalid_data(
            f"{file} has no header line that names the job's columns; name its {width} columns in data.csv.columns"
        )

    def _starts_with_units(self, body: Sequence[Row]) -> bool:
        """A row such as `kg,(m/s),,EUR`: no number, a unit above a column of them, and no value of any other row."""
        if len(body) < 2 or body[0].numbers:
            return False
        first, *others = body
        missing = {*MISSING, *(value.lower() for value in self._options.null_values)}
        words = {at: cell for at, cell in enumerate(first.cells) if cell.lower() not in missing}
        below, numeric = {cell for row in others for cell in row.cells}, {at for row in others for at in row.numbers}
        # An ID, a date or an amount with its sign makes it a record.
        if any(word in below or re.search(r"\d\d|^\W*\d", re.sub(_BRACKETED, "", word)) for word in words.values()):
            return False
        return any(_UNIT.fullmatch(word) for at, word in words.items() if at in numeric)


def _numeric(rows: Sequence[Row]) -> set[int]:
    return set.intersection(*(row.numbers for row in rows)) if rows else set()


def _fills(body: Sequence[Row], width: int) -> bool:
    """Whether the rows have this many fields, not counting those that are empty throughout at their end."""
    if not body or usual_width(body) < width or not any(any(row.cells[width - 1 : width]) for row in body):
        return False
    return sum(any(row.cells[width:]) for row in body) <= len(body) // 2


def _names_the_first_field(header: Row, body: Sequence[Row]) -> bool:
    """Whether the header's first name, such as `id`, fits the rows' first field and not their second.

    The surplus field is then further right: a delimiter within a value, or a column that the header lacks.
    """
    first, second = ([row.cells[at] for row in body if len(row.cells) > 1] for at in (0, 1))
    name = words_of(header.cells[0])
    if TIME_NAME.search(name):
        return all(map(_DATE.match, first)) and not any(map(_DATE.match, second))
    is_key = KEY_NAME.fullmatch(name) or name == "name"
    # R's own row names count from 1, and an ID of a panel may repeat beside them.
    return bool(is_key) and len(set(second)) < len(second) and not _is_like_r(header, body)


def _is_like_r(header: Row, body: Sequence[Row]) -> bool:
    """R quotes row names even if they are numbers, or else its delimiter is seldom one that stands in values."""
    is_counted = all(0 in row.numbers for row in body)
    return is_counted and (all(row.starts_quoted for row in (header, *body)) or header.delimiter in " \t")


def _cuts_text(header: Row, body: Sequence[Row]) -> bool:
    """As in `Paris, TX`: a program that writes row names puts no space after just one of a row's delimiters."""
    return not header.has_space_after_delimiter and all(row.has_space_after_delimiter for row in body)


def _has_row_names(header: Row, body: Sequence[Row]) -> bool:
    """As R's write.table saves them: each row starts with a name of its own, for which the header has no cell."""
    width = len(header.cells) + 1
    if not header.cells[0] or even_width(body) != width or not _fills(body, width):
        return False
    names = [row.cells[0] for row in body]
    # A date and its time are one field, though a space cuts them.
    cuts_dates = header.delimiter == " " and all(
        re.search(r"\d\d[-/.]\d\d+\n\d\d?:\d\d", "\n".join(row.cells)) for row in body
    )
    if len(set(names)) < len(names) or cuts_dates or _names_the_first_field(header, body):
        return False
    if all(row.starts_quoted for row in (header, *body)):
        return True
    are_fractions = all(0 in row.numbers for row in body) and sum("." in name for name in names) * 2 > len(names)
    is_pattern = len(body) >= _FEWEST_ROWS or names == ["1", "2"]
    return all(names) and not are_fractions and is_pattern and not _cuts_text(header, body)
