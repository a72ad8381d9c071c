"""Evaluates users' formulas and rules. It walks a syntax tree, and executes no code."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Callable, Optional

import numpy as np

from .. import limits
from ..errors import CanopyError, comma_list, counted
from ..stored import expect
from .step import Step

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
# Each function with its number of arguments.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "abs": (np.abs, 1),
    "sqrt": (np.sqrt, 1),
    "exp": (np.exp, 1),
    "ln": (np.log, 1),
    "log": (np.log, 1),
    "log10": (np.log10, 1),
    "sin": (np.sin, 1),
    "cos": (np.cos, 1),
    "atan": (np.arctan, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "where": (np.where, 3),
}
# What people type or paste, and how Python writes it.
_SPELLINGS = {
    **{"^": "**", "×": "*", "÷": "/", "−": "-", "–": "-", "²": "**2", "≤": "<=", "≥": ">="},
    **{"≠": "!=", "<>": "!=", "=": "==", "&&": "and", "&": "and", "||": "or", "|": "or"},
    **{"and": "and", "or": "or", "not": "not", "if": "where", "（": "(", "）": ")"},
}
_TOKEN = re.compile(
    r"""["“'](?P<quoted>[^"“”']+)["”']|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"""
    r"|(?P<word>[^\W\d²][^\W²]*)|(?P<sign>\*\*|[<>=!]=|<>|&&|\|\||\S)"
)
# Above 0, so that two negative bands give an index of 0 rather than nodata.
_MINIMUM_REFLECTANCE = np.float32(1e-6)
_Evaluate = Callable[[np.ndarray], Any]


@dataclass(frozen=True, eq=False)
class Formula(Step):
    """A band computed from a formula. True is 1, false is 0, and an undefined result is NaN.

    Attributes
    ----------
    name, expression
        The new band's name, and the formula, which calls its inputs v0, v1 and so on.
    otherwise
        For a rule: the value of an undefined result.
    non_negative
        For a normalised difference: treat negative reflectance, which is noise, as almost 0.
    """

    kind = "formula"
    name: str
    expression: str
    otherwise: Optional[float] = None
    non_negative: bool = False

    def __post_init__(self) -> None:
        expect(self._evaluate, "formula")

    @classmethod
    def read(cls, name: str, text: str, resolve: Callable[[str], str]) -> Formula:
        """Parse typed text. `resolve` turns a word or a quoted name into a band's name."""
        limits.require_range("The formula's length", len(text.strip()), 1, limits.FORMULA)
        inputs: dict[str, int] = {}
        words = []
        for token in _TOKEN.finditer(text):
            plain, called = token[0].lower(), text[token.end() :].lstrip().startswith("(")
            if token["number"]:
                words.append(repr(min(float(plain), 3e38)))
            elif plain in _SPELLINGS or token["sign"] or (token["word"] and called):
                words.append(_SPELLINGS.get(plain, plain))
            else:
                band = resolve(token["quoted"] or token["word"])
                words.append(f"v{inputs.setdefault(band, len(inputs))}")
        try:
            if not inputs:
                raise ValueError("it uses no band")
            return cls(tuple(inputs), name, " ".join(words))
        except ValueError as error:
            hint = " Write decimals with a point." if re.search(r"\d,\d", text) else ""
            raise CanopyError(f"Cannot read the formula '{text.strip()}': {error}.{hint}") from None

    @property
    def names(self) -> list[str]:
        return [self.name]

    def compute(self, block: np.ndarray) -> np.ndarray:
        if self.non_negative and (negative := block < 0).any():
            block = np.where(negative, _MINIMUM_REFLECTANCE, block)
        with np.errstate(all="ignore"):
            result = np.array(np.broadcast_to(self._evaluate(block), block.shape[1:]), np.float32)
        undefined = np.nan if self.otherwise is None else self.otherwise
        np.copyto(result, undefined, where=~np.isfinite(result) | np.isnan(block).any(axis=0))
        return result[None]

    @cached_property
    def _evaluate(self) -> _Evaluate:
        try:
            return self._compile(ast.parse(self.expression, mode="eval").body, 0)
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError("check its brackets, and that no operator is missing") from None

    def _compile(self, node: ast.expr, depth: int) -> _Evaluate:
        def apply(function: Callable[..., Any], *operands: ast.expr) -> _Evaluate:
            parts = [self._compile(operand, depth + 1) for operand in operands]
            return lambda block: function(*(np.asarray(p(block), np.float32) for p in parts))

        if depth > limits.FORMULA_DEPTH:
            raise ValueError(f"it nests deeper than the limit of {limits.FORMULA_DEPTH}")
        if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
            constant = np.float32(node.value)
            return lambda _: constant
        if isinstance(node, ast.Name) and node.id in (f"v{i}" for i in range(len(self.inputs))):
            index = int(node.id[1:])
            return lambda block: block[index]
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            return apply(_OPERATORS[type(node.op)], node.left, node.right)
        if isinstance(node, ast.UnaryOp) and type(node.op) in _OPERATORS:
            return apply(_OPERATORS[type(node.op)], node.operand)
        if isinstance(node, ast.BoolOp):
            combine = _OPERATORS[type(node.op)]
            return apply(lambda *values: reduce(combine, values), *node.values)
        if isinstance(node, ast.Compare) and all(type(op) in _OPERATORS for op in node.ops):
            tests = [_OPERATORS[type(op)] for op in node.ops]

            def chain(*values: np.ndarray) -> np.ndarray:
                results = (test(a, b) for test, a, b in zip(tests, values, values[1:]))
                return reduce(np.logical_and, results)

            return apply(chain, node.left, *node.comparators)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            if node.func.id not in _FUNCTIONS:
                raise ValueError(f"'{node.func.id}' is not one of {comma_list(_FUNCTIONS)}")
            function, count = _FUNCTIONS[node.func.id]
            if len(node.args) != count:
                raise ValueError(f"{node.func.id} takes {counted(count, 'argument')}")
            return apply(function, *node.args)
        raise ValueError("only numbers, bands, + - * / ^, comparisons, and, or, not are allowed")
