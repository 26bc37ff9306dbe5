"""The library's tables of options, as keywords."""

import inspect
import keyword
import os
from collections.abc import Callable, Collection
from typing import Any, TypeGuard, TypeVar

from . import _core

Function = TypeVar("Function", bound=Callable[..., Any])
Path = str | os.PathLike[str]


def keyword_for(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


def takes_options(*tables: str, without: Collection[str] = ()) -> Callable[[Function], Function]:
    """Show the tables' rows in place of a function's `**options`, in its signature and its help.

    The function itself stays as it is, since the library reads and checks them.
    """

    def describe(function: Function) -> Function:
        signature = inspect.signature(function)
        own = {name: p for name, p in signature.parameters.items() if p.kind != p.VAR_KEYWORD}
        lines: dict[str, str] = {}
        for table in tables:
            for row, default, text in _core.tables[table]:
                if row not in without:
                    name = keyword_for(row)
                    lines.setdefault(name, f"    {name}: {text}")
                    kind = inspect.Parameter.KEYWORD_ONLY
                    own.setdefault(name, inspect.Parameter(name, kind, default=default))
        function.__signature__ = signature.replace(parameters=[*own.values()])  # type: ignore[attr-defined]
        head = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = "\n".join([head, "", "Options:", *lines.values()]).strip()
        return function

    return describe


def take_options(options: dict[str, Any], *tables: str) -> dict[str, Any]:
    """Remove those of these tables, for a function that makes several calls."""
    names = {keyword_for(row[0]) for table in tables for row in _core.tables[table]}
    return {name: options.pop(name) for name in list(options) if name in names}


def is_path(given: object) -> TypeGuard[Path]:
    return isinstance(given, str | os.PathLike)


def files() -> Any:
    """The calls that read the fields' files."""
    if not hasattr(_core, "files"):
        raise _core.FileError("this Kernos was built without files (Kernos_ENABLE_IO=OFF)")
    return _core.files
