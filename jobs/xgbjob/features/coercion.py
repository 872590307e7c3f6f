"""Lets an expression use a column in any of the forms that its values can have.

A column of 20230401 is a number beside a number, and a date beside a date; `flag = true`, `flag = 1` and `flag = 'yes'`
are one condition. Polars would refuse some such comparisons, and find others always false.

This is the only module that edits an expression's JSON, which Polars does not promise to keep. An expression that needs
no coercion is used as it was parsed.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import polars as pl

from xgbjob.sources.columns import DTYPES
from xgbjob.sources.conversion import convert
from xgbjob.sources.text import dates
from xgbjob.sources.text.booleans import TRUTH
from xgbjob.sources.text.codes import shortest
from xgbjob.sources.text.parsing import ParseOptions
from xgbjob_api.data import ColumnKind
from xgbjob_api.result import Spelling

Node = Any
Form = Literal["number", "condition", "date", "text"]

_EQUALITIES = ("Eq", "NotEq", "EqValidity", "NotEqValidity")
_ORDERINGS = ("Lt", "LtEq", "Gt", "GtEq")
_MANY_FORMED = ("yyyymmdd", "code", "flag", "boolean")
_CONNECTIVES = ("And", "Or", "Xor", "LogicalAnd", "LogicalOr")


@dataclass(frozen=True)
class Operand:
    kind: ColumnKind
    spelling: Spelling | None = None


@lru_cache(maxsize=2**12)
def coerced(sql: str, operands: tuple[tuple[str, Operand], ...], *, is_condition: bool) -> pl.Expr:
    """`operands` are the expression's columns."""
    expression, kinds = pl.sql_expr(sql), {operand.kind for _, operand in operands}
    if kinds <= {"number", "integer", "time"} and not re.search(r"(?i)'|\|\||char|text|string|concat", sql):
        return expression
    try:
        tree = _node(expression)
        edited = _Coercion(dict(operands)).visit(tree, "condition" if is_condition else None)
    except RecursionError:
        # With these kinds, Polars itself refuses a comparison that needs coercion.
        if kinds <= {"number", "integer", "time", "text"}:
            return expression
        raise
    return expression if edited == tree else _expression(edited)


def compared_words(expression: pl.Expr) -> Iterator[tuple[str, str]]:
    """Each column that it tests for being equal to a word, as in `k = 'a'`, with that word."""
    for node in _descendants(expression):
        match node:
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in _EQUALITIES:
                sides = [left, right]
            case {"input": [_, _] as sides, "function": {"Sql": {"IsIn": _}} | {"Boolean": {"IsIn": _}}}:
                pass
            case _:
                sides = []
        if columns := [side["Column"] for side in sides if "Column" in side]:
            yield from ((columns[0], word) for side in sides if "Literal" in side for word in _words(side))


def used_as_text(expression: pl.Expr) -> Iterator[str]:
    """The columns that it casts to text, or gives to a function of text."""
    for node in _descendants(expression):
        match node:
            case {"Cast": {"expr": {"Column": str(name)}, "dtype": {"Literal": "String"}}}:
                yield name
            case {"input": [first, *others], "function": {"StringExpr": function}}:
                texts = [first, *others] if "ConcatHorizontal" in function else [first]
                yield from (each["Column"] for each in texts if "Column" in each)


def _descendants(expression: pl.Expr) -> Iterator[Node]:
    nodes = [_node(expression)]
    for node in nodes:
        yield node
        if isinstance(node, dict | list) and "Literal" not in node:
            nodes += node.values() if isinstance(node, dict) else node


def _words(literal: Node) -> list[str]:
    values = _values(pl.select(_expression(literal)).to_series())
    if values.dtype != pl.String:
        return []
    return values.filter(values.str.contains(r"\pL") & values.cast(pl.Float64, strict=False).is_null()).to_list()


def _values(literal: pl.Series) -> pl.Series:
    return pl.Series(literal[0]) if literal.dtype == pl.List else literal


def _node(expression: pl.Expr) -> Node:
    return json.loads(expression.meta.serialize(format="json"))


def _expression(node: Node) -> pl.Expr:
    return pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")


def _form_of(dtype: pl.DataType) -> Form | None:
    if dtype.is_numeric():
        return "number"
    forms: dict[object, Form] = {pl.Boolean: "condition", pl.String: "text", pl.Date: "date", pl.Datetime: "date"}
    return forms.get(dtype.base_type())


class _Coercion:
    def __init__(self, operands: Mapping[str, Operand]) -> None:
        self._operands = operands
        self._frame = pl.DataFrame(schema={name: DTYPES[operand.kind] for name, operand in operands.items()})

    def visit(self, node: Node, form: Form | None = None) -> Node:
        """`form` is what the node's parent needs."""
        match node:
            case {"Literal": _}:
                return node
            case {"Column": str(name)}:
                return _node(_in_form(pl.col(name), self._operands[name], form))
            case {"BinaryExpr": {"left": left, "op": op, "right": right}}:
                left, right = self._binary(left, op, right)
                return {"BinaryExpr": {"left": left, "op": op, "right": right}}
            case {"Function": {"input": inputs, "function": function}}:
                return {"Function": node["Function"] | {"input": self._arguments(inputs, function, form)}}
            case {"Ternary": parts}:
                return {
                    "Ternary": {k: self.visit(v, "condition" if k == "predicate" else form) for k, v in parts.items()}
                }
            case {"Cast": {"expr": inner, "dtype": {"Literal": "String"}}}:
                return {"Cast": node["Cast"] | {"expr": self._as_written(self.visit(inner))}}
            case {"Cast": {"expr": inner, "dtype": {"Literal": dtype}}}:
                return {"Cast": node["Cast"] | {"expr": self.visit(inner, _cast_form(str(dtype)))}}
            case dict():
                return {key: self.visit(value) for key, value in node.items()}
            case list():
                return [self.visit(value) for value in node]
        return node

    def _binary(self, left: Node, op: str, right: Node) -> list[Node]:
        if op in _CONNECTIVES:
            return [self.visit(side, "condition") for side in (left, right)]
        if op in _EQUALITIES + _ORDERINGS:
            if "Literal" in left:
                return self._compared(right, left, op in _EQUALITIES)[::-1]
            return self._compared(left, right, op in _EQUALITIES)
        return self._alike([left, right], "number")

    def _arguments(self, inputs: list[Node], function: Node, form: Form | None) -> list[Node]:
        match function:
            case {"Sql": {"IsIn": _}} | {"Boolean": {"IsIn": _}}:
                return self._compared(inputs[0], inputs[1], is_equality=True)
            case {"TemporalExpr": _}:
                return [self.visit(each, "date") for each in inputs]
            case {"StringExpr": {"ConcatHorizontal": _}}:
                return [self._as_written(self.visit(each)) for each in inputs]
            case {"StringExpr": _} | {"Boolean": _}:
                return [self.visit(each) for each in inputs]
            case "Coalesce" if form is None and "code" in self._kinds(inputs):
                # As numbers, its words would be taken for missing.
                return [self.visit(each) for each in inputs]
            case "Coalesce" | "FillNull" | "MinHorizontal" | "MaxHorizontal":
                return self._alike(inputs, form)
        return [self.visit(each, "number") for each in inputs]

    def _as_written(self, node: Node) -> Node:
        """For use as text, where 7 is not "7.0" only because numbers are floats."""
        if "Literal" in node or not self._frame.select(value := _expression(node)).dtypes[0].is_float():
            return node
        return _node(value.cast(pl.String).str.strip_suffix(".0"))

    def _kinds(self, nodes: list[Node]) -> list[ColumnKind]:
        """Of those that are bare columns."""
        return [self._operands[node["Column"]].kind for node in nodes if "Column" in node]

    def _alike(self, nodes: list[Node], otherwise: Form | None) -> list[Node]:
        """A column takes the form of what stands beside it."""
        visited = [node if "Column" in node else self.visit(node, otherwise) for node in nodes]
        if not any(kind in _MANY_FORMED for kind in self._kinds(nodes)):
            return visited
        forms = [_form_of(self._frame.select(_expression(node)).dtypes[0]) for node in visited]
        ranked: list[Form | None] = ["date", otherwise, "number", "condition"]
        form = next((form for form in ranked if form and form in (*forms, otherwise)), None)
        return [self.visit(node, form) if "Column" in node else done for node, done in zip(nodes, visited, strict=True)]

    def _compared(self, left: Node, right: Node, is_equality: bool) -> list[Node]:
        kinds = self._kinds([left, right])
        if not kinds and "Literal" in right:
            return [self.visit(left, _form_of(pl.select(_expression(right)).dtypes[0])), right]
        if "Column" in left and "Literal" in right:
            given = pl.select(_expression(right)).to_series()
            values = _values(given)
            if respelt := _respelt(pl.col(left["Column"]), self._operands[left["Column"]], values, is_equality):
                column, read = respelt
                if not read.equals(values, check_dtypes=True):
                    read = read.implode() if given.dtype == pl.List else read
                    right = _node(pl.lit(read.to_list()[0], dtype=read.dtype))
                return [_node(column), right]
        if kinds == ["flag", "flag"] or (kinds == ["code", "code"] and not is_equality):
            return self._alike([left, right], "number")
        return self._alike([left, right], None)


def _respelt(
    column: pl.Expr, operand: Operand, literals: pl.Series, is_equality: bool
) -> tuple[pl.Expr, pl.Series] | None:
    """The two sides of a comparison, if its literals can be read as a file's values of the column are."""
    kind, spelling, dtype = operand.kind, operand.spelling, literals.dtype
    if kind == "code" and dtype.is_numeric() and is_equality:
        # As text, so that no digit is lost, and a word is unequal to a number rather than unknown.
        return shortest(column), shortest(literals.cast(pl.String))
    if kind in ("boolean", "flag"):
        is_wanted = is_equality and (dtype.is_integer() or dtype in (pl.String, pl.Boolean))
    elif kind == "datetime":
        is_wanted = dtype.is_integer()
    elif dtype == pl.String:
        is_wanted = kind != "text" or spelling is not None
    else:
        is_wanted = kind == "yyyymmdd" and dtype == pl.Date
    if not is_wanted:
        return None
    options = ParseOptions(spelling=spelling, is_stored_as_text=bool(spelling and spelling.verbatim))
    read = convert(literals.cast(pl.String), kind, options)[0]
    return (column, read) if read.null_count() == literals.null_count() else None


def _cast_form(dtype: str) -> Form | None:
    if dtype in ("Boolean", "Date") or "Datetime" in dtype:
        return "condition" if dtype == "Boolean" else "date"
    return "number"


def _in_form(column: pl.Expr, operand: Operand, form: Form | None) -> pl.Expr:
    match operand.kind, form:
        case "yyyymmdd", "date":
            return dates.from_yyyymmdd(column)
        case "code", "number":
            return column.cast(pl.Float64, strict=False)
        case "boolean", "number":
            return column.cast(pl.Float64)
        case "flag", "condition" | "number":
            truth = column.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
            return truth.cast(pl.Float64) if form == "number" else truth
    return column
