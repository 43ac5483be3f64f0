"""Calls that leave a kernel: to another kernel by address, or back to a state's Python methods."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from armwise.compiled.arrays import Bytes, Floats
from armwise.compiled.typing import WORD, word_at


def _call_method(context: Any, builder: Any, block: Any, method: str, arguments: list[Any]) -> None:
    python = context.get_python_api(builder)
    gil = python.gil_ensure()
    owner = builder.load(word_at(builder, block, 0, python.pyobj))
    boxed = [
        python.string_from_string(context.insert_const_string(builder.module, value))
        if isinstance(value, str)
        else python.long_from_longlong(value)
        for value in arguments
    ]
    result = python.call_method(owner, method, boxed)
    for value in (*boxed, result):
        python.decref(value)
    python.gil_release(gil)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        context.call_conv.return_exc(builder)


def _call_python(typing: Any, state: Any, method: Any, number: Any) -> Any:
    if not isinstance(method, types.StringLiteral):
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _call_method(context, builder, arguments[0], method.literal_value, [arguments[2]])

    return types.none(state, method, types.int64), build


def _reserve(typing: Any, state: Any, field: Any, rows: Any) -> Any:
    if not isinstance(field, types.StringLiteral):
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block, _, needed = arguments
        held = builder.load(word_at(builder, block, state.fields[field.literal_value][0] + 1))
        with cgutils.if_unlikely(builder, builder.icmp_signed(">", needed, held)):
            _call_method(context, builder, block, "grow", [field.literal_value, needed])

    return types.none(state, field, types.int64), build


def _invoker(result: Any) -> Any:
    def _invoke(typing: Any, address: Any, arguments: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            convention, kinds = context.call_conv, tuple(arguments)
            function = builder.inttoptr(values[0], convention.get_function_type(result, kinds).as_pointer())
            unpacked = cgutils.unpack_tuple(builder, values[1])
            status, value = convention.call_function(builder, function, result, kinds, unpacked)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return value

        return result(types.int64, arguments), build

    return intrinsic(_invoke)


def _call_c(typing: Any, address: Any, arguments: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = cgutils.unpack_tuple(builder, values[1])
        shape = ir.FunctionType(ir.DoubleType(), [value.type for value in unpacked])
        return builder.call(builder.inttoptr(builder.bitcast(values[0], WORD), shape.as_pointer()), unpacked)

    return types.float64(types.int64, arguments), build


def _as_array(typing: Any, data: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if context.enable_nrt:
            context.nrt.incref(builder, data, arguments[0])
        return arguments[0]

    return types.uint8[::1](data), build


def _floats_at(typing: Any, data: Any, at: Any, count: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = builder.gep(context.make_array(data)(context, builder, arguments[0]).data, [arguments[1]])
        view = context.make_array(signature.return_type)(context, builder)
        populate_array(view, builder.bitcast(start, view.data.type), [arguments[2]], [WORD(8)], WORD(8), None)
        return view._getvalue()

    return types.Array(types.float64, 1, "C", aligned=False)(data, types.int64, types.int64), build


floats_at: Callable[[Bytes, int, int], Floats] = intrinsic(_floats_at)
"""`floats_at(data, at, count)` views raw doubles, which need not be aligned."""

as_array: Callable[[bytes], Bytes] = intrinsic(_as_array)
"""View bytes as the array type that readers take. Numba lays both out alike; never write to the view."""

call_python: Callable[[Any, str, int], None] = intrinsic(prefer_literal=True)(_call_python)
"""`call_python(state, "method", number)` runs a Python method; what it raises leaves the kernel."""

reserve: Callable[[Any, str, int], None] = intrinsic(prefer_literal=True)(_reserve)
"""`reserve(state, "field", rows)` grows an array. It may move, so read the field again afterwards."""

invoke: Callable[[int, tuple[Any, ...]], None] = _invoker(types.none)
"""`invoke(address_of(kernel), arguments)`: callers compile once, whichever kernel they later meet.

Nothing checks the arguments against the kernel's annotations, so each use has one typed wrapper.
"""

invoke_for_int: Callable[[int, tuple[Any, ...]], int] = _invoker(types.int64)
invoke_for_float: Callable[[int, tuple[Any, ...]], float] = _invoker(types.float64)

call_c: Callable[[int, tuple[Any, ...]], float] = intrinsic(_call_c)
"""Call a C function that returns a double, such as one of SciPy's special functions."""
