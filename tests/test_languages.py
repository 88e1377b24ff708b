"""Fortran, Python, and MPIs that have no backend."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import PREFIX, PROGRAMS, Trace, line_of, pick, run

BINDINGS = {"mpif.h": 1, "use mpi": 2, "use mpi_f08": 3}


@pytest.mark.parametrize("binding", BINDINGS)
def test_fortran_calls_appear_once_at_their_own_lines(any_mpi, binding):
    if any_mpi.name == "abi":
        pytest.skip("MPICH has no Fortran bindings for the standard ABI")
    if any_mpi.name == "intel":
        pytest.skip("Intel MPI's package has no Fortran headers or modules")
    flags = ["-O0", "-w", "-ffree-line-length-none", "-fallow-argument-mismatch"]
    program = any_mpi.build("bindings.F90", *flags, f"-DBINDING={BINDINGS[binding]}")
    run(*any_mpi.traced(2, program))
    trace = Trace("trace")

    lines = (PROGRAMS / "bindings.F90").read_text().splitlines()
    expected = {}
    for number, line in enumerate(lines, 1):
        if found := re.search(r"call (\w+)", line):
            expected.setdefault(found[1], []).append(number)
    repeats = {
        "MPI_Irecv": 3,
        "MPI_Isend": 3,
        "MPI_Waitall": 3,
        "MPI_Iprobe": 100,
        "MPI_Barrier": 3,
    }
    assert trace.counts == {name: 2 * repeats.get(name, 1) for name in expected}
    for call in trace.calls():
        assert Path(call["file"]).name == "bindings.F90" and call["function"] == "bindings"
        assert call["line"] in expected[call["name"]], call
    assert len({call["line"] for call in trace.calls()}) == sum(map(len, expected.values()))
    trace.assert_whole(messages=8)
    arrived = [pick(m, "tag", "bytes") for m in trace.records("message", to=0)]
    assert arrived == [(1, 4), (2, 8), (3, 12), (9, 20)]
    assert trace.call("MPI_Allreduce", rank=0)["bytes"] == 8
    assert trace.records("communicator", comm=1)[0]["name"] == "my copy"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fortran_lines_that_the_compiler_misplaces(openmpi, level):
    source = "misplaced_lines.f90"
    calls = openmpi.trace(1, source, flags=[level]).calls()
    markers = ["first", "second", "third", "last"]
    assert [call["line"] for call in calls[1:]] == [line_of(source, marker) for marker in markers]


def test_mpi4py(openmpi):
    pytest.importorskip("mpi4py", reason="python3-mpi4py is not installed")
    run(*openmpi.traced(2, sys.executable, PROGRAMS / "with_mpi4py.py"))
    trace = Trace("trace")
    trace.assert_whole(messages=11)
    assert [m["tag"] for m in trace.records("message")] == [*range(10), 50]
    assert trace.records("message")[-1]["bytes"] == 800
    assert pick(trace.counts, "MPI_Mprobe", "MPI_Mrecv") == (10, 10)
    assert trace.report["calls"]["MPI_Send"]["bytes"] == trace.report["messages"]["bytes"]


def test_an_mpi_without_a_backend_runs_untraced_with_one_message(mpi):
    shutil.copytree(PREFIX, "prefix", ignore=shutil.ignore_patterns(f"backend-{mpi.name}.so"))
    done = run(*mpi.command(2, "prefix/bin/sysprof-run", mpi.build("basic.c"), "ring"))
    (message,) = done.messages
    assert "untraced" in message and f"--with-{mpi.name}" in message
    assert done.out == "done\n" and os.listdir() == ["prefix"]
