"""Turns a Python function into a function graph, by calling it once on placeholders."""

import contextvars
from collections.abc import Callable
from typing import Any, NoReturn

from feedline import _dtypes, _literals, _nest
from feedline._error import invalid
from feedline.v1.function_pb2 import Binary, Cast, Function, Reshape, Step, Unary
from feedline.v1.tensor_pb2 import Structure

_tracing: contextvars.ContextVar[Function] = contextvars.ContextVar("feedline_tracing")


def _operator(op: "Binary.Op", *, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        return binary(op, other, self) if reflected else binary(op, self, other)

    return apply


class Value:
    """Stands for a tensor inside a function given to `map`. Its operators add steps."""

    # Makes `array + value` come here, rather than apply to each item of the array.
    __array_ufunc__ = None

    def __init__(self, function: Function, name: str) -> None:
        self._function = function
        self._name = name

    def result(self, key: str) -> "Value":
        """One of the results of a step that has several."""
        return Value(self._function, f"{self._name}:{key}")

    def astype(self, dtype: _dtypes.DTypeLike) -> "Value":
        return add_step(self, cast=Cast(dtype=_dtypes.to_proto(dtype)))

    def reshape(self, *shape: Any) -> "Value":
        """Takes the sizes, or one sequence of them. One may be -1."""
        sizes = shape[0] if len(shape) == 1 and hasattr(shape[0], "__iter__") else shape
        return add_step(self, reshape=Reshape(shape=sizes))

    __add__ = _operator(Binary.ADD)
    __radd__ = _operator(Binary.ADD, reflected=True)
    __sub__ = _operator(Binary.SUBTRACT)
    __rsub__ = _operator(Binary.SUBTRACT, reflected=True)
    __mul__ = _operator(Binary.MULTIPLY)
    __rmul__ = _operator(Binary.MULTIPLY, reflected=True)
    __truediv__ = _operator(Binary.DIVIDE)
    __rtruediv__ = _operator(Binary.DIVIDE, reflected=True)
    __floordiv__ = _operator(Binary.FLOOR_DIVIDE)
    __rfloordiv__ = _operator(Binary.FLOOR_DIVIDE, reflected=True)
    __mod__ = _operator(Binary.MODULO)
    __rmod__ = _operator(Binary.MODULO, reflected=True)
    __and__ = __rand__ = _operator(Binary.LOGICAL_AND)
    __or__ = __ror__ = _operator(Binary.LOGICAL_OR)
    __lt__ = _operator(Binary.LESS)
    __le__ = _operator(Binary.LESS_EQUAL)
    __gt__ = _operator(Binary.GREATER)
    __ge__ = _operator(Binary.GREATER_EQUAL)
    __eq__ = _operator(Binary.EQUAL)  # type: ignore[assignment]
    __ne__ = _operator(Binary.NOT_EQUAL)  # type: ignore[assignment]

    def __neg__(self) -> "Value":
        return add_step(self, unary=Unary(op=Unary.NEGATE))

    def __abs__(self) -> "Value":
        return add_step(self, unary=Unary(op=Unary.ABS))

    def __invert__(self) -> "Value":
        return add_step(self, unary=Unary(op=Unary.LOGICAL_NOT))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a function given to map runs once, on placeholders, so Python can't branch on its "
            "values or read them. Use operators and feedline's functions"
        )

    __int__ = __float__ = __index__ = __bool__

    def __repr__(self) -> str:
        return f"<feedline.Value {self._name}>"


def add_step(*operands: Any, **kernel: Any) -> Value:
    """Adds a step with one kernel, given by its field name. Plain operands become constants."""
    function = _tracing.get(None)
    if function is None:
        raise invalid(f"{next(iter(kernel))} works only inside a function given to Dataset.map")
    inputs = [_name_in(function, operand) for operand in operands]
    name = f"{next(iter(kernel))}_{len(function.steps)}"
    function.steps.append(Step(name=name, inputs=inputs, **kernel))
    return Value(function, name)


def binary(op: "Binary.Op", a: Any, b: Any) -> Value:
    return add_step(a, b, binary=Binary(op=op))


def trace(function: Callable[..., Any], structure: Structure) -> Function:
    graph = Function(parameters=[f"x{i}" for i in range(_nest.count_leaves(structure))])
    element = _nest.packer(structure)([Value(graph, name) for name in graph.parameters])
    token = _tracing.set(graph)
    try:
        # As in tf.data, only a plain tuple is unpacked.
        result = function(*element) if type(element) is tuple else function(element)
        if result is None:
            raise invalid("the function given to map returned None")
        result_structure, leaves = _nest.flatten(
            tuple(result) if isinstance(result, list) else result
        )
        graph.outputs.extend([_name_in(graph, leaf) for leaf in leaves])
    finally:
        _tracing.reset(token)
    graph.structure.CopyFrom(result_structure)
    return graph


def _name_in(function: Function, operand: Any) -> str:
    value = operand if isinstance(operand, Value) else add_step(constant=_literals.tensor(operand))
    if value._function is not function:
        raise invalid("a value from one map function can't be used in another; return it instead")
    return value._name
