"""sysprof-mpi.h for Python. Without the tracer, the calls do nothing.

with sysprof_mpi.region("solve"):  # or as a decorator
    sysprof_mpi.counter("residual", residual)
"""

import contextlib
import ctypes
from typing import Any, Callable, Iterator, Optional

_process = ctypes.PyDLL(None)  # the calls are too short to give up the interpreter's lock for


def _find(name: str, *types: Any) -> Callable[..., None]:
    function = getattr(_process, "sysprof_mpi_" + name, None)
    if function is None:
        return lambda *arguments: None
    function.argtypes, function.restype = types, None
    found: Callable[..., None] = function
    return found


def _bytes(name: str) -> bytes:
    return str(name).encode(errors="replace")


_begin = _find("region_begin", ctypes.c_char_p)
_end = _find("region_end", ctypes.c_char_p)
_mark = _find("mark", ctypes.c_char_p)
_mark_value = _find("mark_value", ctypes.c_char_p, ctypes.c_double)
_counter = _find("counter", ctypes.c_char_p, ctypes.c_double)

pause: Callable[[], None] = _find("pause")
resume: Callable[[], None] = _find("resume")
next_counter_set: Callable[[], None] = _find("next_counter_set")


def region_begin(name: str) -> None:
    _begin(_bytes(name))


def region_end(name: str) -> None:
    _end(_bytes(name))


@contextlib.contextmanager
def region(name: str) -> Iterator[None]:
    region_begin(name)
    try:
        yield
    finally:
        region_end(name)


def mark(name: str, value: Optional[float] = None) -> None:
    if value is None:
        _mark(_bytes(name))
    else:
        _mark_value(_bytes(name), float(value))


def counter(name: str, value: float) -> None:
    _counter(_bytes(name), float(value))
