"""What programs tell of themselves: our interface, Extrae's, their functions, Kokkos, OpenSHMEM."""

from pathlib import Path

import pytest
from harness import EXTRA_FLAGS, LIBRARY, PREFIX, PROGRAMS, Trace, configure, need, on, pick, run
from test_probes import steps


def annotated(language, mpi):
    if language == "Python":
        pytest.importorskip("mpi4py")
        modules = f"PYTHONPATH={PREFIX}/share/sysprof-mpi/python"
        return ["env", modules, "/usr/bin/python3", "-B", PROGRAMS / "annotated.py"]
    if language == "Fortran":
        (module,) = PREFIX.rglob("sysprof_mpi.f90")
        run(mpi.tools("mpif90"), module, PROGRAMS / "annotated.f90", "-o", "annotated")
        return ["./annotated"]
    return [
        mpi.build("annotated.c", "-std=c99", "-D_DEFAULT_SOURCE", "-pedantic", "-Wall", "-Werror")
    ]


@pytest.mark.parametrize("language", ["C", "Fortran", "Python"])
def test_annotations_before_during_and_after_mpi(openmpi, language):
    words = annotated(language, openmpi)
    assert run(*openmpi.command(1, *words)).out == "done\n"
    assert run(*openmpi.traced(2, *words)).out == "done\n" * 2
    trace = Trace("trace")
    trace.assert_whole()
    for rank in 0, 1:
        names = [name for (name,) in steps(trace, "user", rank=rank)]
        assert names == ["whole", 'set "up"', "step", "step", "step", "clean up"]
        marks = [pick(mark, "name", "value") for mark in trace.records("mark", rank=rank)]
        assert marks == [("solved", None), ("files", 2.5)]
        assert trace.values("residual", rank=rank) == [1, 0.5, 0.25]
        whole, first, last = (trace.region(names[i], rank=rank) for i in (0, 1, -1))
        calls = trace.calls(rank=rank)
        (start,) = [
            call
            for call in calls
            if call["name"].startswith("MPI_Init") and call["name"] != "MPI_Initialized"
        ]
        assert 0 <= whole["begin_ns"] <= first["begin_ns"] <= first["end_ns"] - 20e6
        assert first["end_ns"] <= start["begin_ns"]
        assert trace.call("MPI_Finalize", rank=rank)["begin_ns"] <= last["begin_ns"]
        assert last["begin_ns"] + 19e6 <= last["end_ns"] <= whole["end_ns"]
        barriers = trace.calls("MPI_Barrier", rank=rank)
        for step, barrier in zip(
            trace.records("region", name="step", rank=rank), barriers, strict=True
        ):
            assert step["begin_ns"] <= barrier["begin_ns"] <= barrier["end_ns"] <= step["end_ns"]


@pytest.mark.parametrize("linking", ["--no-as-needed", "--as-needed"])
def test_a_program_for_extrae(mpich, linking):
    counters = on("counters", on("cpu", on("set", "perf::TASK-CLOCK")))
    flags = [f"-Wl,{linking}", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"]
    trace = mpich.trace(1, "for_extrae.c", flags=flags, env=configure(counters))
    assert [
        pick(mark, "name", "event_type", "value", "label") for mark in trace.records("mark")
    ] == [
        ("phase", 1000, 1, "halo"),
        ("phase", 1000, 0, "end"),
        ("7", 7, 70, None),
        ("8", 8, 2**64 - 1, None),
        ("7", 7, 71, None),
        ("counters", None, None, None),
    ]
    assert steps(trace, "function") == [("solve",)] and trace.counts["MPI_Barrier"] == 1
    assert len(trace.run.messages) == 1


def functions(mpi, **attributes):
    env = configure(on("user-functions", **attributes))
    trace = mpi.trace(1, "instrumented.cpp", flags=["-finstrument-functions"], env=env)
    assert all(region["end_ns"] for region in trace.records("region"))
    return [name for (name,) in steps(trace, "function")], trace.run.err


SMOOTH, DIVERGE = ["grid::smooth(int)"] * 4, ["grid::diverge()"]


@pytest.mark.parametrize(
    "text, names",
    [
        ("exchange\n# unlisted\n\ngrid::smooth  # ours\r\n", [*SMOOTH, "exchange", "exchange"]),
        ("0x401126#_ZN4grid7divergeEv\n0000000000001169 T main\n", ["main", *DIVERGE]),
        ("grid::*", SMOOTH + DIVERGE),
    ],
)
def test_listed_functions(mpich, text, names):
    Path("list").write_text(text)
    assert functions(mpich, list="list")[0] == names


CXX_NAMES = """
namespace grid {
struct [[gnu::abi_tag("v2")]] cell { bool operator<(cell) { return true; } };
template <class T> T sum(T a) { return a; }
template <class T> struct box { void fill() {} void skip() {} };
cell name() { return {}; }
}
template <class T> grid::cell make(T) { return {}; }
int main() {
    grid::sum(1), grid::sum(1.0), grid::name() < make(1);
    grid::box<grid::box<int>> box;
    box.fill(), box.skip();
}
"""
FORTRAN_NAMES = """
module solver
contains
  subroutine relax()
  end subroutine
  subroutine skip()
  end subroutine
end module
subroutine Outer()
end subroutine
use solver
call relax(); call skip(); call outer(); call inner()
contains
  subroutine inner()
  end subroutine
end
"""


@pytest.mark.parametrize(
    "compiler, source, text, lists",
    [
        ("g++", "names.cpp", CXX_NAMES, {
            "grid::sum grid::name grid::box::fill grid::cell::operator<": 5,
            "grid::sum<int> make Main": 2,
            "grid::*": 6,
        }),
        ("gfortran", "names.f90", FORTRAN_NAMES, {"Solver::Relax OUTER Inner": 3, "SOLVER::*": 2}),
    ],
    ids=["c++", "fortran"],
)  # fmt: skip
def test_functions_are_listed_as_their_source_spells_them(compiler, source, text, lists):
    need(compiler, compiler)
    Path(source).write_text(text)
    run(compiler, "-finstrument-functions", *EXTRA_FLAGS, source, "-o", "names")
    env = configure(on("user-functions", list="list"))
    for number, (names, count) in enumerate(lists.items()):
        Path("list").write_text(names.replace(" ", "\n"))
        run("sysprof-run", "-o", f"trace{number}", "./names", env=env)
        assert len(steps(Trace(f"trace{number}"), "function")) == count, names


def test_without_a_list_every_function(mpich):
    assert functions(mpich)[0] == ["main", *SMOOTH, "exchange", "unlisted()", "exchange", *DIVERGE]


def test_a_missing_list_is_named(mpich):
    names, messages = functions(mpich, list="absent")
    assert names == [] and "absent: No such file" in messages


def test_kokkos(openmpi):
    if not Path("/usr/include/trilinos/Kokkos_Core.hpp").exists():
        pytest.skip("Kokkos is not installed (package libtrilinos-kokkos-dev)")
    flags = ["-O0", "-I/usr/include/trilinos", "-ltrilinos_kokkoscore"]
    trace = openmpi.trace(1, "with_kokkos.cpp", flags=flags, env=configure(on("kokkos")))
    assert [name for (name,) in steps(trace, "kokkos")] == ["solve", *["axpy"] * 3, "dot", "Fill"]
    assert trace.region("dot")["end_ns"] <= trace.region("solve")["end_ns"]
    assert [mark["name"] for mark in trace.records("mark")] == ["converged"]


def test_openshmem(openmpi):
    need("oshcc", "libopenmpi-dev")
    run("oshcc", "-g", PROGRAMS / "with_shmem.c", "-o", "program")
    launcher = ["oshrun", "--mca", "memory", "^patcher", "-n", 2]  # which crashes it even untraced
    env = {**configure(on("shmem")), "OMPI_MCA_pml": ""}
    done = run(*launcher, "sysprof-run", "-o", "trace", "./program", env=env)
    assert done.out == "hello 2.5 5\n" * 2
    trace = Trace("trace")
    trace.assert_whole()
    for rank, other in (0, 1), (1, 0):
        assert steps(trace, "shmem", "bytes", "peer", rank=rank) == [
            ("shmem_init", None, None),
            ("shmem_malloc", 1000, None),
            ("shmem_putmem", 1000, other),
            ("shmem_double_p", 8, other),
            ("shmem_long_atomic_add", 8, other),
            ("shmem_barrier_all", None, None),
            ("shmem_int_get", 40, other),
            ("shmem_double_g", 8, other),
            ("shmem_free", None, None),
            ("shmem_finalize", None, None),
        ]
