"""Named numbers and arrays that Python and kernels share. Growing and saving are written here, once."""

import inspect
import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype
from numpy.typing import NDArray

from armwise.compiled.memory import require_room
from armwise.compiled.typing import StateType, compiled_type

_DOUBLING_BYTES = 1 << 25
_FIRST_ROWS, _NARROW_ROW = 32, 512  # growing leaves the kernel, so small lists and tables skip their first steps
_CACHE_LINE, _HUGE_PAGE = 64, 1 << 21


def _aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Small arrays start on a cache line, so that no vector load straddles two. Large ones get whole huge pages
    (NumPy asks for them from 4 MB), since random rows otherwise cost a page walk each."""
    size = math.prod(shape) * dtype.itemsize
    step = _HUGE_PAGE if size >= _HUGE_PAGE // 8 else _CACHE_LINE
    memory = np.zeros(size + 2 * step, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % step)


class _Number:
    def __init__(self, word: int, kind: type) -> None:
        self.word, self.kind = word, kind

    def __get__(self, state: "State", owner: type) -> Any:
        return self.kind((state._reals if self.kind is float else state._words)[self.word])

    def __set__(self, state: "State", value: Any) -> None:
        (state._reals if self.kind is float else state._words)[self.word] = self.kind(value)


class _Reference:
    """A field that points at memory. It has no `__get__`, so reading it is a plain attribute look-up."""

    def __init__(self, name: str, word: int, kind: Any) -> None:
        self.name, self.word, self.kind = name, word, kind
        element = getattr(kind, "dtype", kind)
        self.dtype = None if isinstance(element, StateType) else as_dtype(element)

    def __set__(self, state: "State", value: Any) -> None:
        if type(self.kind) is StateType:
            state._words[self.word] = value.address
        else:
            if self.dtype is None:
                array = np.array([member.address for member in value], np.int64)
                vars(state)[f"_{self.name}_addresses"] = array
            else:
                array = value = np.ascontiguousarray(value, self.dtype)
            if array.ndim != self.kind.ndim:
                raise ValueError(f"{self.name} needs {self.kind.ndim} dimensions, not {array.ndim}")
            for word, number in enumerate((array.ctypes.data, *array.shape), self.word):
                state._words[word] = number
        vars(state)[self.name] = value


class State:
    """Base of everything a kernel reads or writes.

    Annotate fields as `int`, `float`, `bool`, an array from `arrays`, another state, or a list of
    states. Numbers start at zero and arrays empty; nested states must be assigned before a kernel
    runs. Attributes with any other annotation stay in Python. Fields named in `scratch` are not saved.
    """

    scratch: ClassVar[tuple[str, ...]] = ()
    _numba_type_: ClassVar[StateType] = StateType("State", {}, ())
    _size: ClassVar[int] = 1
    _unsaved: ClassVar[frozenset[str]] = frozenset()
    _empty: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        parent = cls._numba_type_
        fields = dict(parent.fields)
        cls._empty = dict(cls._empty)
        for name, annotation in inspect.get_annotations(cls).items():
            kind = compiled_type(annotation)
            if kind is None or isinstance(kind, types.BaseTuple | types.Bytes):
                continue
            fields[name] = (cls._size, kind)
            is_number = annotation in (int, float, bool)
            setattr(cls, name, _Number(cls._size, annotation) if is_number else _Reference(name, *fields[name]))
            cls._size += 1 + getattr(kind, "ndim", 0)
            if isinstance(kind, types.Array):
                holds_states = isinstance(kind.dtype, StateType)
                cls._empty[name] = () if holds_states else np.zeros((0,) * kind.ndim, as_dtype(kind.dtype))
        cls._unsaved |= frozenset(cls.scratch)
        cls._numba_type_ = StateType(f"{cls.__module__}.{cls.__name__}", fields, (parent.name, *parent.parents))

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        state = super().__new__(cls)
        # A spare cache line keeps states that different threads write off one another's lines.
        block = np.zeros(cls._size + 8, np.int64)
        block[0] = id(state)
        state._words, state._reals = block.data, block.view(np.float64).data
        state.address = block.ctypes.data
        vars(state).update(cls._empty)
        return state

    _words: "memoryview[Any]"
    _reals: "memoryview[Any]"
    address: int

    def __init__(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        del fields["address"]
        numbers = {name: getattr(self, name) for name in self._numba_type_.fields if name not in fields}
        numbers = {name: value for name, value in numbers.items() if not isinstance(value, _Reference)}
        return State.__new__, (type(self),), fields | numbers

    def __setstate__(self, fields: dict[str, Any]) -> None:
        State.__init__(self, **fields)

    def grow(self, name: str, rows: int) -> None:
        """Give an array at least `rows` rows, with room to spare. New rows are zero."""
        kept, *rest = vars(self)[name].shape
        if rows <= kept:
            return
        row_bytes = math.prod(rest) * vars(self)[name].itemsize
        require_room(rows * row_bytes, f"{rows:,} rows of {name}", "remove items or forget users")
        rows = max(rows, 2 * kept if kept * row_bytes < _DOUBLING_BYTES else kept + kept // 32)
        rows = max(rows, _FIRST_ROWS) if row_bytes <= _NARROW_ROW and len(rest) < 2 else rows
        if not self._grow_in_place(name, (rows, *rest)):
            old = vars(self)[name]
            array = _aligned_zeros((rows, *rest), old.dtype)
            array[:kept] = old
            setattr(self, name, array)

    def _grow_in_place(self, name: str, shape: tuple[int, ...]) -> bool:
        """Remap a large array instead of holding it twice. NumPy refuses if anything else uses its memory."""
        memory, dtype, old_shape = vars(self)[name].base, vars(self)[name].dtype, vars(self)[name].shape
        if type(memory) is not np.ndarray or memory.dtype != np.uint8 or memory.nbytes < _DOUBLING_BYTES:
            return False
        start = vars(self).pop(name).ctypes.data - memory.ctypes.data
        try:
            memory.resize(math.prod(shape) * dtype.itemsize + start)
            old_shape = shape
        except ValueError:
            return False
        finally:
            setattr(self, name, np.ndarray(old_shape, dtype, memory, start))
        return True

    def named_arrays(self) -> dict[str, NDArray[Any]]:
        """Every saved field under its dotted path; arrays are live views, numbers 0-d arrays."""
        return {path: np.asarray(getattr(owner, name)) for path, owner, name in self._saved_fields("")}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        for path, owner, name in self._saved_fields(""):
            setattr(owner, name, arrays[path] if arrays[path].ndim else arrays[path].item())

    def _saved_fields(self, prefix: str) -> Iterator[tuple[str, "State", str]]:
        for name, (_, kind) in self._numba_type_.fields.items():
            if name in self._unsaved:
                continue
            if type(kind) is StateType:
                yield from getattr(self, name)._saved_fields(f"{prefix}{name}.")
            elif type(getattr(kind, "dtype", None)) is StateType:
                for index, member in enumerate(getattr(self, name)):
                    yield from member._saved_fields(f"{prefix}{name}.{index}.")
            else:
                yield prefix + name, self, name
