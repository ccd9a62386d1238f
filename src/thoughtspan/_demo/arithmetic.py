"""Arithmetic on text that a model wrote: parsed, never run."""

import ast
import math
import operator
from collections.abc import Callable

MAX_LENGTH = 200
_OPERATORS: dict[type[ast.AST], Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,  # In floats, so that 9**9**9 overflows at once.
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def calculate(expression: str) -> float:
    """Raises ValueError, with the reason, for anything but numbers and + - * / // % **."""
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"the expression is over {MAX_LENGTH} characters")
    try:
        result = _value(ast.parse(expression.strip(), mode="eval").body)
    except SyntaxError:
        raise ValueError("that is not an arithmetic expression") from None
    except ZeroDivisionError:
        raise ValueError("division by zero") from None
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise ValueError("the result is too large")
    return result


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            return float(number)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left), _value(right))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(operand))
    raise ValueError("only numbers, brackets and + - * / // % ** are allowed")
