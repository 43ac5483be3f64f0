"""Eight floats handled as one value, for inner loops that LLVM will not vectorise by itself.

Lanes support + - * / with each other and with numbers. `load` and `store` check no bounds, so the
last axis of their arrays is padded to a multiple of `LANES`.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import inline

LANES = 8
Lanes: TypeAlias = Any
_FLAGS = ("contract", "reassoc", "nsz")
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


@inline
def padded(length: int) -> int:
    return (length + LANES - 1) // LANES * LANES


def _widened(context: Any, builder: Any, value: Any, kind: Any, lanes: _LanesType) -> Any:
    if isinstance(kind, _LanesType):
        return value
    blank = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, kind, lanes.dtype), _INDEX(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INDEX, LANES)(None))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    is_tuple = isinstance(index_kind, types.BaseTuple)
    index = cgutils.unpack_tuple(builder, arguments[1]) if is_tuple else [arguments[1]]
    kinds = index_kind if is_tuple else [index_kind]
    index = [context.cast(builder, value, one, types.int64) for value, one in zip(index, kinds, strict=True)]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, context.get_value_type(_LanesType(kind.dtype)).as_pointer())


def _load(typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=4)

    return _LanesType(array.dtype)(array, index), build


def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = _widened(context, builder, arguments[2], value, _LanesType(array.dtype))
        builder.store(lanes, _pointer(context, builder, signature, arguments), align=4)

    return types.none(array, index, value), build


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_pointer(context, builder, signature, arguments), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.none(array, index), build


def _repeat(typing: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _widened(context, builder, arguments[0], number, signature.return_type)

    return _LanesType(number)(number), build


def _llvm(builder: Any, name: str, result: Any, arguments: list[Any], flags: tuple[str, ...] = ()) -> Any:
    suffix = "f32" if isinstance(arguments[-1].type.element, ir.FloatType) else "f64"
    shape = ir.FunctionType(result, [value.type for value in arguments])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{LANES}{suffix}")
    return builder.call(function, arguments, fastmath=_FLAGS + flags)


def _total(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = arguments[0].type.element
        return _llvm(builder, "vector.reduce.fadd", element, [element(0), arguments[0]])

    return lanes.dtype(lanes), build


def _root(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _llvm(builder, "sqrt", arguments[0].type, [arguments[0]])

    return lanes(lanes), build


def _chooser(comparison: str) -> Any:
    def _choose(typing: Any, lanes: Any, other: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            left, right = arguments[0], _widened(context, builder, arguments[1], other, lanes)
            return builder.select(builder.fcmp_ordered(comparison, left, right), left, right)

        return lanes(lanes, other), build

    return intrinsic(_choose)


def _largest(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _llvm(builder, "vector.reduce.fmax", arguments[0].type.element, [arguments[0]], ("nnan",))

    return lanes.dtype(lanes), build


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def _type(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            kinds = {kind for kind in (left, right) if isinstance(kind, _LanesType)}
            return kinds.pop() if len(kinds) == 1 else None

        return result

    @lower_builtin(operation, _LanesType, _LanesType)
    @lower_builtin(operation, _LanesType, types.Number)
    @lower_builtin(operation, types.Number, _LanesType)
    def _build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        operands = [_widened(context, builder, value, kind, signature.return_type) for value, kind in pairs]
        return getattr(builder, instruction)(*operands, flags=_FLAGS)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)

load: Callable[[Any, Any], Lanes] = intrinsic(_load)
store: Callable[[Any, Any, Lanes], None] = intrinsic(_store)
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
repeat: Callable[[Any], Lanes] = intrinsic(_repeat)
total: Callable[[Lanes], float] = intrinsic(_total)
root: Callable[[Lanes], Lanes] = intrinsic(_root)
larger: Callable[[Lanes, Any], Lanes] = _chooser(">")
smaller: Callable[[Lanes, Any], Lanes] = _chooser("<")
largest: Callable[[Lanes], float] = intrinsic(_largest)


@inline
def highest(values: Floats) -> float:
    """The maximum of an array of any length that holds no NaN."""
    best = values[0]
    if len(values) < LANES:
        for at in range(1, len(values)):
            best = max(best, values[at])
        return float(best)
    lanes = load(values, len(values) - LANES)
    for at in range(0, len(values) - LANES, LANES):
        lanes = larger(lanes, load(values, at))
    return largest(lanes)
