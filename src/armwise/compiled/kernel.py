"""The decorators that own every compiler option and the on-disk cache."""

import contextlib
import copy
import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import llvmlite.binding
import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from armwise.compiled.typing import compiled_type
from armwise.files import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (armwise[\w.]*) import (\w+)?", re.MULTILINE)
# Sums may be reordered and fused, but NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED: set[Callable[..., Any]] = set()


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler, and SciPy, which running cached code does not need."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _Kernel(CPUDispatcher):
    """Compiles on first use, and only ever for the annotated types, so nothing compiles twice."""

    @functools.cached_property
    def declared(self) -> Any:
        hints = get_type_hints(self.py_func, include_extras=True)
        result = compiled_type(hints.pop("return"))
        arguments = tuple(compiled_type(hint) for hint in hints.values())
        return arguments if result is None else result(*arguments)

    @functools.cached_property
    def entry(self) -> Any:
        return self.compile()

    def compile(self, signature: Any = None) -> Any:
        with global_compiler_lock:
            if not self.overloads:
                for callee in _kernels_named_in(self.py_func):
                    callee.compile()
                self._open_cache()
                super().compile(self.declared)
                self.disable_compile()
                self._export()
        return next(iter(self.overloads.values())).entry_point

    def _compile_for_args(self, *arguments: Any, **options: Any) -> Any:
        self.compile()
        return self

    def _export(self) -> None:
        """Let callers reach this code by name. Numba would otherwise compile a copy of it into each one."""
        (result,) = self.overloads.values()
        self.address = int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
        description = copy.copy(result.fndesc)
        description.mangled_name = f"{self.py_func.__module__}.{self.py_func.__qualname__}"
        llvmlite.binding.add_symbol(description.mangled_name, self.address)
        self.targetctx.insert_user_function(result.entry_point, description, ())

    def _open_cache(self) -> None:
        usual = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(cache_folder() / "kernels" / _fingerprint(self.py_func.__module__))
        # With no writable folder the kernel still runs; it only compiles in every process.
        with contextlib.suppress(RuntimeError):
            self._cache = _Cache(self.py_func)
        numba.config.CACHE_DIR = usual


def kernel(function: Function) -> Function:
    """Compile a function for its annotated types. It releases the GIL and is cached on disk.

    It cannot make arrays: counting no references makes it quicker to compile and to run.
    """
    return _compiled(function, allocates=False)


def allocating_kernel(function: Function) -> Function:
    """A kernel that may make arrays for its own use."""
    return _compiled(function, allocates=True)


def _compiled(function: Function, *, allocates: bool) -> Function:
    options = {"nopython": True, "nogil": True, "_nrt": allocates, **_OPTIONS}
    return cast(Function, _Kernel(function, targetoptions=options))


def inline(function: Function) -> Function:
    """Mark a small function that only kernels call. It is compiled into each caller."""
    _INLINED.add(function)
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def unchecked(function: Function) -> Function:
    """A kernel's entry point without type dispatch, for hot calls whose types are certain."""
    return function.entry  # type: ignore[attr-defined,no-any-return]


def address_of(function: Callable[..., Any]) -> int:
    """Where a kernel's code lies, for `invoke`."""
    unchecked(function)
    return cast(_Kernel, function).address


def _kernels_named_in(function: Callable[..., Any]) -> Iterator[_Kernel]:
    """The kernels that a function calls, itself or through inlined functions; each by its bare name."""
    for name in function.__code__.co_names:
        found = function.__globals__.get(name)
        if isinstance(found, _Kernel):
            yield found
        elif inspect.isfunction(found) and found in _INLINED:
            yield from _kernels_named_in(found)


@functools.cache
def _fingerprint(module: str) -> str:
    """Hash a module with all it imports from armwise: Numba alone misses edits to a callee's file."""
    sources: dict[Path, str] = {}
    waiting = [Path(str(sys.modules[module].__file__))]
    while waiting:
        path = waiting.pop()
        if path not in sources:
            sources[path], imported = _digest_and_imports(path)
            waiting += imported
    settings = f"{numba.__version__} {numba.config.BOUNDSCHECK}"
    return hashlib.sha256("".join([settings, *sorted(sources.values())]).encode()).hexdigest()[:16]


@functools.cache
def _digest_and_imports(path: Path) -> tuple[str, list[Path]]:
    source, imported = path.read_text(encoding="utf-8"), list[Path]()
    for package, name in _IMPORT.findall(source):
        base = _SOURCE_ROOT.joinpath(*package.split("."))
        imported += filter(Path.is_file, (base.with_suffix(".py"), base / f"{name}.py"))
    return hashlib.sha256(source.encode()).hexdigest(), imported
