"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

_F = TypeVar("_F", bound=Callable[..., Any])
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def kernel(function: _F) -> _F:
    """Compile a function that allocates nothing. No fastmath: it assumes away the NaNs."""
    # numba's cache misses a change to a callee in another file, unless the name changes with it.
    function.__qualname__ += f"_{zlib.crc32(_SOURCES):08x}"
    # Without reference counts, handing arrays to a kernel costs a third as much.
    return cast(_F, numba.njit(cache=True, _nrt=False)(function))  # type: ignore[call-overload]


def entry_point(function: _F, *example_arguments: object) -> _F:
    """Compile now, for arguments of these types. Calls then skip numba's look at each argument."""
    signature = tuple(numba.typeof(argument) for argument in example_arguments)  # type: ignore[no-untyped-call]
    return cast(_F, function.compile(signature))  # type: ignore[attr-defined]
