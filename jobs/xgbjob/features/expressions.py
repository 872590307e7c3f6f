"""Derived columns and filters: row-wise Polars SQL over named columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from functools import cache
from graphlib import CycleError, TopologicalSorter

import polars as pl

from xgbjob.features.coercion import Operand, coerced, compared_words, used_as_text
from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.columns import DTYPES, FLOAT64_EXACT, Columns, is_whole, magnitude, native_kind
from xgbjob.sources.conversion import convert
from xgbjob.sources.text.booleans import TRUTH
from xgbjob.sources.text.parsing import ParseOptions
from xgbjob_api.data import ColumnKind
from xgbjob_api.faults import Fault, Reason, invalid_data, invalid_spec, listing, suggest
from xgbjob_api.result import RULES, Spelling

_QUOTED = "'[^']*'|\"[^\"]*\""


def empty_columns(kinds: Mapping[str, ColumnKind]) -> Columns:
    """Columns with no rows, on which expressions can be tried before any data is read."""
    return {name: pl.Series(dtype=DTYPES[kind]) for name, kind in kinds.items()}


@cache
def _parse(sql: str, field: str) -> pl.Expr:
    # Polars takes unnest for row-wise, and says of a subquery only that its table is missing.
    if re.search(r"(?i)\(\s*select\b|\bunnest\s*\(", re.sub(_QUOTED, "", sql)):
        raise _not_row_wise(field)
    try:
        expression = pl.sql_expr(sql)
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise (_not_row_wise(field) if "OVER clause" in cause else invalid_spec(f"{field}: {cause}")) from None
    if expression.meta.has_multiple_outputs():
        raise invalid_spec(f"{field} picks columns by a pattern; name each column")
    return expression


def _not_row_wise(field: str) -> Fault:
    return invalid_spec(
        f"{field} depends on other rows; aggregates and window functions cannot be used, nor subqueries or unnest"
    )


class Expressions:
    def __init__(self, derive: Mapping[str, str], read: Iterable[str], aliases: ColumnAliases) -> None:
        """`read` names the columns that files have."""
        self.derive = dict(derive)
        self._aliases = aliases
        self._read = list(read)
        self._exact = set(self._read)
        self._read_by_key = {aliases.key(name): name for name in reversed(self._read)}
        self._derived_by_key = {aliases.key(name): name for name in derive}
        self._namesakes = Counter(map(aliases.key, self._exact))
        self._operands: dict[str, Operand] = {}
        self._first_rules = False

    def typed_as(
        self, kinds: Mapping[str, ColumnKind], spellings: Mapping[str, Spelling], rules: int = RULES
    ) -> "Expressions":
        """The same expressions, for files' columns of these kinds."""
        typed = copy(self)
        typed._operands = {name: Operand(kind, spellings.get(name)) for name, kind in kinds.items()}
        typed._first_rules = rules == 1
        return typed

    @property
    def names(self) -> list[str]:
        """Every column that can be asked for."""
        return list(dict.fromkeys(self.find(name) or name for name in (*self._read, *self.derive)))

    def find(self, name: str) -> str | None:
        """The column that `name` means. A derived column hides a file's column of the same name."""
        return self._derived_by_key.get(self._aliases.key(name)) or self._find_read(name)

    def _find_read(self, name: str) -> str | None:
        return name if name in self._exact else self._read_by_key.get(self._aliases.key(name))

    def resolve(self, name: str, field: str) -> str:
        if not (found := self.find(name)):
            raise invalid_spec(f"{field}: there is no column {name!r}; {suggest(name, self.names)}")
        if found != name and found not in self.derive and self._namesakes[self._aliases.key(name)] > 1:
            alike = (other for other in self._read if self._aliases.key(other) == self._aliases.key(name))
            raise invalid_spec(f"{field}: {name!r} is ambiguous; spell it as one of {listing(alike)}")
        return found

    def inputs(self, sql: str, field: str) -> dict[str, str]:
        """The columns that an expression uses, under the names that it has for them."""
        return {name: self.resolve(name, field) for name in _parse(sql, field).meta.root_names()}

    def compared_with_words(self, sqls: Iterable[str]) -> set[str | None]:
        """The columns that these valid expressions take to hold words other than true and false."""
        words: dict[str | None, set[str]] = defaultdict(set)
        for sql in (sql for sql in sqls if "'" in sql):
            with suppress(RecursionError):  # Polars then refuses to compare numbers with words.
                for name, word in compared_words(pl.sql_expr(sql)):
                    words[self.find(name)].add(word.lower())
        return {name for name, its in words.items() if its.isdisjoint(TRUTH)}

    def used_as_text(self, sqls: Iterable[str]) -> set[str | None]:
        """By these valid expressions."""
        found: set[str] = set()
        for sql in sqls:
            with suppress(RecursionError):
                found.update(used_as_text(pl.sql_expr(sql)))
        return set(map(self.find, found))

    def _direct_inputs(self, name: str) -> tuple[dict[str, str], str | None]:
        """A derived column's inputs, and among them the file's column that it hides, as in `temp: temp * 2`."""
        field = f"data.derive.{name}"
        inputs, hidden = self.inputs(self.derive[name], field), None
        for spelling, column in inputs.items():
            if column == name:
                if not (hidden := self._find_read(name)):
                    raise invalid_spec(f"{field} is made from itself")
                inputs[spelling] = hidden
        return inputs, hidden

    def dependencies(self, names: Iterable[str]) -> tuple[list[str], list[str]]:
        """The columns to read for `names`, and those to derive, each after its inputs."""
        read: dict[str, None] = {}
        graph: dict[str, list[str]] = {}
        queue = list(names)
        for name in queue:
            if name not in self.derive:
                read[name] = None
            elif name not in graph:
                inputs, hidden = self._direct_inputs(name)
                read |= {hidden: None} if hidden else {}
                others = [column for column in inputs.values() if column != hidden]
                graph[name] = [column for column in others if column in self.derive]
                queue += others
        try:
            return list(read), list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            raise invalid_spec(f"data.derive: {listing(error.args[1][1:])} are made from each other") from None

    def with_derived(self, columns: Columns, derived: Iterable[str], height: int) -> Columns:
        """`columns` with the `derived` ones, which are in the order that `dependencies` gave."""
        columns = dict(columns)
        for name in derived:
            field = f"data.derive.{name}"
            inputs, hidden = self._direct_inputs(name)
            values = self._evaluate(self.derive[name], field, inputs, columns, height, hidden=hidden)
            if values.dtype.is_nested():
                raise invalid_spec(f"{field} gives {values.dtype}, and not one value for each row")
            if values.dtype == pl.Float64 and not self._first_rules:
                _check_digits(self.derive[name], field, {s: columns[each] for s, each in inputs.items()}, values)
            may_be_long = any(columns[each].dtype in (pl.Int128, pl.String) for each in inputs.values())
            may_be_long = may_be_long or "bigint" in self.derive[name].lower()
            is_long = may_be_long and values.dtype in (pl.Int64, pl.UInt64) and not self._first_rules
            kind = "integer" if is_long else _kind_of(values)
            columns[name] = convert(values, kind, ParseOptions(first_rules=self._first_rules))[0]
        return columns

    def condition(self, sql: str, field: str, columns: Columns, height: int) -> pl.Series:
        values = self._evaluate(sql, field, self.inputs(sql, field), columns, height, is_condition=True)
        if values.dtype != pl.Boolean:
            raise invalid_spec(f"{field} should be a condition, such as `fare > 0`, but gives {values.dtype}")
        return values.fill_null(False)

    def _evaluate(
        self,
        sql: str,
        field: str,
        inputs: Mapping[str, str],
        columns: Columns,
        height: int,
        *,
        hidden: str | None = None,
        is_condition: bool = False,
    ) -> pl.Series:
        def operand(name: str) -> Operand:
            is_read = name in self._operands and (name == hidden or name not in self.derive)
            return self._operands[name] if is_read else Operand(_kind_of(columns[name]))

        expression = _parse(sql, field)
        given = {spelling: columns[name] for spelling, name in inputs.items()}
        frame = pl.DataFrame(given or {"": pl.repeat(0, height, eager=True)})
        try:
            if not self._first_rules:
                operands = tuple((spelling, operand(name)) for spelling, name in inputs.items())
                expression = coerced(sql, operands, is_condition=is_condition)
            # An aggregate would see only one worker's block of rows.
            if not expression.meta.is_row_separable(schema=frame.schema):
                raise _not_row_wise(field)
            return frame.with_columns(expression.alias("\0"))["\0"]
        except RecursionError:
            raise invalid_spec(f"{field} is nested too deeply; write a chain of `or` as `in (...)`") from None
        except pl.exceptions.PolarsError as error:
            raise Fault(Reason.INVALID_DATA if height else Reason.INVALID_SPEC, f"{field}: {_cause(error)}") from None


def _check_digits(sql: str, field: str, inputs: Columns, values: pl.Series) -> None:
    """Refuses sums and products of whole numbers, as in `shop * 1000000000000 + item`, whose results floats merge."""
    is_arithmetic = not re.search(r"[/.']|\w\s*\(", re.sub('"[^"]*"', "", sql))
    if not inputs or not is_arithmetic or magnitude(values) < FLOAT64_EXACT:
        return
    if not all(column.dtype.is_numeric() and is_whole(column) for column in inputs.values()):
        return
    in_full = re.sub(r'"[^"]*"|\b(\d)[eE](1?[0-8]|9)\b', lambda m: m[1] + "0" * int(m[2]) if m[1] else m[0], sql)
    exact = pl.DataFrame(inputs).cast(pl.Int128, strict=False).select(_parse(in_full, field)).to_series()
    if exact.dtype.is_integer() and exact.n_unique() > exact.cast(pl.Float64).n_unique():
        raise invalid_data(
            f"{field} gives integers of over 15 digits, and as floats some of them would be equal; to keep every digit,"
            " write each of its columns as cast(NAME as hugeint), and each number in full"
        )


def _kind_of(values: pl.Series) -> ColumnKind:
    if values.dtype == pl.Int128:
        return "integer"
    return native_kind(values.dtype) or ("text" if values.dtype == pl.String else "number")


def _cause(error: Exception) -> str:
    cause = str(error).splitlines()[0]
    if "to a string value" in cause:
        return "a date cannot be compared with text; write it as date '2024-01-31'"
    return f"{cause[:200]}; try_cast makes such values missing" if cause.startswith("conversion from") else cause[:300]
