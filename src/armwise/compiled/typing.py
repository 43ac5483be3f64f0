"""Teach Numba about states: a state is a pointer to a block of 8-byte words.

Word 0 holds the owning Python object. A number takes one word, a nested state one pointer, and an
array its data pointer followed by its shape. Python owns the memory, so kernels count no references.
"""

from typing import Annotated, Any, get_args, get_origin

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.imputils import lower_cast, lower_getattr_generic, lower_setattr_generic
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox
from numba.np.arrayobj import populate_array

WORD = ir.IntType(64)
_SCALARS = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    bytes: types.Bytes(types.uint8, 1, "C", readonly=True),
    type(None): types.none,
}


class StateType(types.Type):
    """The compiled type of one `State` subclass; `fields` maps a name to its first word and type."""

    def __init__(self, name: str, fields: dict[str, tuple[int, Any]], parents: tuple[str, ...]) -> None:
        self.fields = fields
        self.parents = parents
        super().__init__(name)

    def can_convert_to(self, typingctx: Any, other: Any) -> Any:
        return Conversion.safe if other.name in self.parents else None


def compiled_type(annotation: Any) -> Any:
    """The Numba type that an annotation stands for, or None if it has none."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        _, dtype, dimensions = arguments
        return types.Array(from_dtype(dtype), dimensions, "C")
    if origin is tuple:
        members = [compiled_type(member) for member in arguments]
        return None if None in members else types.BaseTuple.from_types(members)
    if origin is list:
        element = compiled_type(arguments[0])
        return types.Array(element, 1, "C") if isinstance(element, StateType) else None
    return _SCALARS.get(annotation, getattr(annotation, "_numba_type_", None))


def word_at(builder: Any, block: Any, word: int, kind: Any = WORD) -> Any:
    return builder.bitcast(builder.gep(block, [WORD(word)]), kind.as_pointer())


@register_model(StateType)
class _StateModel(models.PrimitiveModel):
    def __init__(self, manager: Any, state_type: StateType) -> None:
        super().__init__(manager, state_type, WORD.as_pointer())


@infer_getattr
class _StateFields(AttributeTemplate):
    key = StateType

    def generic_resolve(self, state_type: StateType, name: str) -> Any:
        return state_type.fields[name][1] if name in state_type.fields else None


def _interned(unboxer: Any, name: str) -> Any:
    """A Python string that is made once; making it on every call would cost as much as the call."""
    builder, python = unboxer.builder, unboxer.pyapi
    held = cgutils.add_global_variable(builder.module, python.pyobj, builder.module.get_unique_name(name))
    held.linkage, held.initializer = "internal", python.pyobj(None)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(held))):
        shape = ir.FunctionType(python.pyobj, [python.cstring])
        intern = cgutils.get_or_insert_function(builder.module, shape, "PyUnicode_InternFromString")
        builder.store(builder.call(intern, [unboxer.context.insert_const_string(builder.module, name)]), held)
    return builder.load(held)


@unbox(StateType)
def _unbox(state_type: StateType, state: Any, unboxer: Any) -> Any:
    address = unboxer.pyapi.object_getattr(state, _interned(unboxer, "address"))
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    block = unboxer.builder.bitcast(pointer, WORD.as_pointer())
    return NativeValue(block, is_error=cgutils.is_null(unboxer.builder, pointer))


@lower_cast(StateType, StateType)
def _as_parent(context: Any, builder: Any, child: StateType, parent: StateType, block: Any) -> Any:
    return block


@lower_getattr_generic(StateType)
def _read(context: Any, builder: Any, state_type: StateType, block: Any, name: str) -> Any:
    word, field = state_type.fields[name]
    if not isinstance(field, types.Array):
        return context.unpack_value(builder, field, word_at(builder, block, word, context.get_data_type(field)))
    element = context.get_data_type(field.dtype)
    shape = [builder.load(word_at(builder, block, word + 1 + axis)) for axis in range(field.ndim)]
    strides = [WORD(context.get_abi_sizeof(element))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(field)(context, builder)
    data = builder.load(word_at(builder, block, word, element.as_pointer()))
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(StateType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    word, field = signature.args[0].fields[name]
    if isinstance(field, types.Array | StateType):
        raise TypeError(f"only Python may replace {name}; kernels grow arrays with reserve()")
    value = context.cast(builder, arguments[1], signature.args[1], field)
    context.pack_value(builder, field, value, word_at(builder, arguments[0], word, context.get_data_type(field)))
