"""Collectives, windows, files and MPI 4, and the table of functions."""

import re
from pathlib import Path

import pytest
from harness import LIBRARY, PREFIX, PROGRAMS, Trace, pick, run

SOURCE = "whole_api.c"

# Handle conversions, clocks and the tool interface; then names that are no functions to call.
LEFT_OUT = re.compile(
    r"MPI_T_|MPI_Wti(me|ck)$|.*_(c2f|f2c|c2f08|f082c|f2f08|f082f|toint|fromint)$|[A-Z0-9_]+$"
)


def exported(library):
    lines = run("nm", "-D", "--defined-only", "--without-symbol-versions", library).out.splitlines()
    return {name for _, kind, name in map(str.split, lines) if kind in "TW"}


def libraries_of(program):
    return re.findall(r"=> (/\S*libmpi\S*)", run("ldd", program).out)


def test_every_function_that_the_library_exports_is_wrapped(any_mpi):
    (library,) = libraries_of(any_mpi.build("basic.c"))
    theirs = {n for n in exported(library) if n.startswith("MPI_") and not LEFT_OUT.match(n)}
    assert len(theirs) > 350
    assert theirs - set(re.findall(r"MPI_\w+", LIBRARY.read_text("latin-1"))) == set()
    if any_mpi.name in ("openmpi", "mpich"):  # the backend was built from this header
        symbols = run("nm", PREFIX / f"lib/sysprof-mpi/backend-{any_mpi.name}.so").out
        assert theirs - set(re.findall(r"wrap_(\w+)", symbols)) == set()


def trace_and_check_bytes(mpi, scenario, checked_lines):
    trace = mpi.trace(3, SOURCE, scenario)
    seen = set()
    lines = (PROGRAMS / SOURCE).read_text().splitlines()
    for call in trace.calls():
        if found := re.search(r"/\* bytes ([\d ]+) \*/", lines[call["line"] - 1]):
            assert call.get("bytes") == int(found[1].split()[call["rank"]]), call
            seen.add(call["line"])
    assert len(seen) == checked_lines
    trace.assert_whole()
    return trace


def test_collectives(any_mpi):
    trace = trace_and_check_bytes(any_mpi, "collectives", 16)
    for rank in range(3):
        numbered = [c for c in trace.calls(rank=rank) if "collective" in c]
        assert [pick(c, "comm", "collective") for c in numbered] == [
            *((0, number) for number in range(14)), (1, 0), (1, 1),
        ]  # fmt: skip
        assert [c.get("root") for c in numbered] == [1] * 6 + [None] * 10


def test_collectives_between_groups(any_mpi):
    trace = trace_and_check_bytes(any_mpi, "between_groups", 2)
    assert [call.get("root") for call in trace.calls("MPI_Bcast")] == [2, None, 2]
    assert len({call["comm"] for call in trace.calls("MPI_Bcast")}) == 1


def test_one_sided_calls(any_mpi):
    trace = trace_and_check_bytes(any_mpi, "one_sided", 4)
    (window,) = trace.records("window")
    assert pick(window, "name", "ranks") == ("field", [2, 1, 0])
    for name in ("Put", "Get", "Accumulate", "Fetch_and_op", "Win_lock"):
        assert [pick(c, "peer", "window") for c in trace.calls(f"MPI_{name}")] == [
            (2, window["window"])
        ] * 3


def test_files(any_mpi):
    trace = trace_and_check_bytes(any_mpi, "files", 3)
    on_files = [call for call in trace.calls() if call["name"].startswith("MPI_File")]
    assert len(on_files) == 18 and {call["path"] for call in on_files} == {'a "file"'}
    assert {call["file"] for call in trace.calls()} == {
        str(PROGRAMS / SOURCE),
        str(PROGRAMS / "scenario.h"),
    }


@pytest.fixture
def mpi_4(any_mpi):
    if any_mpi.is_open_mpi:
        pytest.skip("this Open MPI implements MPI 3.1")
    return any_mpi


def test_large_count_partitioned_and_persistent_calls(mpi_4):
    trace = trace_and_check_bytes(mpi_4, "mpi_4", 4)
    arrived = [pick(m, "from", "tag", "bytes") for m in trace.records("message", to=1)]
    assert arrived == [(0, 0, 8), (0, 1, 12), (0, 2, 40), (0, 2, 40)]


def test_a_program_with_only_a_session(any_mpi):
    if any_mpi.name == "openmpi":
        pytest.skip("this Open MPI implements MPI 3.1")
    run(*any_mpi.traced(3, any_mpi.build(SOURCE), "session"))
    assert [path.name for path in Path().iterdir()] == ["trace"]
    Trace("trace").assert_whole(messages=3)
