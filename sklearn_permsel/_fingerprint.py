"""A cache's key that changes whenever the data or the user's code does."""

import functools
import hashlib
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import joblib
import numpy as np

# What Python itself keeps in a class or module.
_BOOKKEEPING = {"__builtins__", "__dict__", "__loader__", "__slotnames__", "__spec__"}
_BOOKKEEPING |= {"__warningregistry__", "__weakref__", "_abc_impl"}


def fingerprint(value: Any) -> str:
    """Hash a value, with the code and the variables of any function or class that it holds.

    Pickle, and so joblib, knows these by name alone: it misses an edit, and refuses a lambda.
    """
    digest = hashlib.sha256()
    _Describer(SimpleNamespace(write=digest.update)).dump(value)
    return digest.hexdigest()


class _Describer(pickle.Pickler):
    """Pickles descriptions in place of the objects that pickle knows by name or by identity."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self._described: list[Any] = []

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # Equal strings must hash alike, whether or not they are one object.
            return value.encode(errors="surrogatepass")
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return joblib.hash(value, coerce_mmap=True)
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if isinstance(value, type | FunctionType | ModuleType):
            return self._describe_definition(value)
        return _unwrap(value)

    def _describe_definition(self, value: type | FunctionType | ModuleType) -> Any:
        if name := _installed_name(value):
            return name
        if value in self._described:  # Definitions may refer to each other.
            return self._described.index(value)
        self._described.append(value)
        if isinstance(value, FunctionType):
            return _describe_function(value)
        members = {name: item for name, item in vars(value).items() if name not in _BOOKKEEPING}
        return getattr(value, "__bases__", None), members


def _installed_name(value: type | FunctionType | ModuleType) -> str | None:
    """Name a library's definition, with its version. Return None for the user's own."""
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
    name, package = getattr(value, "__qualname__", ""), module.partition(".")[0]
    if "<" in name or not _is_installed(package):  # <lambda> and <locals> name nothing.
        return None
    return f"{module}.{name} {getattr(sys.modules.get(package), '__version__', '')}"


@functools.cache
def _is_installed(package: str) -> bool:
    if package == __package__ or package in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package != "__main__" and bool({"site-packages", "dist-packages"} & {*Path(file).parts})


def _describe_function(function: FunctionType) -> tuple[Any, ...]:
    names = _names_in(function.__code__)
    return (
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        [cell.cell_contents for cell in function.__closure__ or ()],
        {name: function.__globals__[name] for name in names if name in function.__globals__},
    )


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _unwrap(value: Any) -> Any:
    """Return what a holder of code holds, or None for a value that pickle handles well."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, MappingProxyType):
        return dict(value)
    if isinstance(value, staticmethod | classmethod):
        return [value.__wrapped__]
    if callable(value) and hasattr(value, "__wrapped__") and isinstance(value.__reduce__(), str):
        return [value.__wrapped__]  # As from functools.cache, which pickles by name.
    return None
