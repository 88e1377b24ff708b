"""Writes the preloaded library's entry points."""

from typing import Iterator, List, NamedTuple

from table import Function

TAKES_C_POINTER = {
    "MPI_Alloc_mem", "MPI_Win_allocate", "MPI_Win_allocate_shared", "MPI_Win_shared_query",
}  # fmt: skip


class Entry(NamedTuple):
    name: str
    kind: str
    function: Function


def fortran_names(function: Function) -> List[str]:
    if function.is_large:
        stem = function.name[:-2].lower()
        return [stem + end for end in ("_f08_large_", "_f08ts_large_", "_c_f08_", "_c_f08ts_")]
    name = function.name.lower()
    stems = [name, name + "_cptr"] if function.name in TAKES_C_POINTER else [name]
    classic = [each for stem in stems for each in (stem, stem + "_", stem + "__", stem.upper())]
    return classic + [name + "_f08_", name + "_f08ts_"]


def entries(functions: List[Function]) -> List[Entry]:
    """The C entries come first, so that each has its function's number."""
    return (
        [Entry(f.name, "ENTRY_C", f) for f in functions]
        + [Entry("P" + f.name, "ENTRY_PROFILING", f) for f in functions]
        + [Entry(name, "ENTRY_FORTRAN", f) for f in functions for name in fortran_names(f)]
    )


def write_stubs(functions: List[Function]) -> Iterator[str]:
    for index, (name, kind, function) in enumerate(entries(functions)):
        if kind == "ENTRY_PROFILING":
            yield f"gated_stub {name}, {index}, {function.family}, {function.number}"
        else:
            yield f"stub {name}, {index}"


def write_entries(functions: List[Function]) -> Iterator[str]:
    points = entries(functions)
    yield '#include "mpi-wrappers/front/entries.h"'
    yield f"const uint32_t function_count = {len(functions)};"
    yield f"void *_Atomic entry_targets[{len(points)}];"
    yield f"struct shim_target shim_targets[{len(points)}];"
    yield "const struct entry_point entry_points[] = {"
    for name, kind, function in points:
        detailed = "true" if function.traits else "false"
        yield f'    {{"{name}", {kind}, {detailed}, {function.number}}},'
    yield "};"
    yield "struct traced_function bare_functions[] = {"
    for function in functions:
        yield f'    {{.name = "{function.name}", .family = {function.family}}},'
    yield "};"
