"""A cross-build for aarch64, run with Debian's arm64 MPICH under qemu-user."""

import os
from pathlib import Path

import pytest
from harness import EXTRAS, PROGRAMS, ROOT, Trace, line_of, run

pytestmark = pytest.mark.skipif(not EXTRAS, reason="optional: run scripts/test --all")

SYSROOT = Path(EXTRAS or "", "aarch64")
BUILD = ROOT / "build/aarch64"
LIBRARIES = [SYSROOT / "lib/aarch64-linux-gnu", SYSROOT / "usr/lib/aarch64-linux-gnu"]
LINKING = [flag for path in LIBRARIES for flag in (f"-L{path}", f"-Wl,-rpath-link,{path}")]
MPI_HEADERS = f"-I{SYSROOT}/usr/include/aarch64-linux-gnu/mpich"
QEMU = ["qemu-aarch64", "-L", SYSROOT]


@pytest.fixture(scope="module", autouse=True)
def cross_build():
    mpicc = Path(EXTRAS, "mpicc-aarch64")  # configure asks it only for its flags
    mpicc.write_text(f"#!/bin/sh\necho gcc {MPI_HEADERS}\n")
    mpicc.chmod(0o755)
    options = [
        "--host=aarch64-linux-gnu",
        "--enable-werror",
        "--without-openmpi",
        f"--with-mpich={mpicc}",
        f"CC=aarch64-linux-gnu-gcc --sysroot={SYSROOT}",
        f"LDFLAGS={' '.join(LINKING)}",
        f"PKG_CONFIG_LIBDIR={LIBRARIES[1]}/pkgconfig",
    ]
    script = 'source scripts/setup.sh; build_in aarch64 "$@"; quietly make -C "$0" -j2 check TESTS='
    env = {"PKG_CONFIG_SYSROOT_DIR": SYSROOT}
    run("bash", "-ec", script, BUILD, *options, cwd=ROOT, env=env, timeout=900)


def trace_on_arm(mpi, ranks, source, *arguments, flags=(), status=0):
    compiler = "aarch64-linux-gnu-" + ("gfortran" if source.endswith("F90") else "gcc")
    options = [f"--sysroot={SYSROOT}", "-g", "-O1", "-w", MPI_HEADERS, *LINKING, *flags]
    run(compiler, *options, PROGRAMS / source, "-o", "program", "-lmpichfort", "-lmpich")
    preload = ["-E", f"LD_PRELOAD={BUILD}/install/lib/libsysprof-mpi.so"]
    command = mpi.command(ranks, *QEMU, *preload, "./program", *arguments)
    run(*command, env={"SYSPROF_OUTPUT": "trace", "UCX_MEM_EVENTS": "no"}, status=status)
    return Trace("trace")


@pytest.mark.parametrize("name", ["base_test", "merger_test", "handoff_test"])
def test_units(name):
    assert "PASSED" in run(*QEMU, BUILD / "tests/unit" / name).err


def test_c(mpich):
    trace = trace_on_arm(mpich, 2, "basic.c", "ring", 3000)
    trace.assert_whole(messages=6000)
    assert {call["line"] for call in trace.calls("MPI_Send")} == {line_of("basic.c", "send")}
    assert "spool" not in os.listdir("trace")
    assert run(*QEMU, BUILD / "install/bin/sysprof-report", "trace").out == trace.text


@pytest.mark.parametrize("binding", [1, 2, 3])
def test_fortran(mpich, binding):
    flags = [f"-DBINDING={binding}", "-O0", "-ffree-line-length-none", "-fallow-argument-mismatch"]
    trace = trace_on_arm(mpich, 2, "bindings.F90", flags=flags)
    trace.assert_whole(messages=8)
    assert len({call["line"] for call in trace.calls("MPI_Barrier")} - {None}) == 3
    assert trace.counts["MPI_Comm_get_attr"] == 2


def test_threads(mpich):
    trace_on_arm(mpich, 2, "threads.c", "at_once").assert_whole(messages=4008)


@pytest.mark.parametrize("how, ended", [("kill", "killed"), ("segv", "signal"), ("_exit", "exit")])
def test_endings(mpich, how, ended):
    trace = trace_on_arm(mpich, 1, "endings.c", "end", how, status=None)
    assert trace.endings == [ended] and trace.counts["MPI_Sendrecv"] == 5000
