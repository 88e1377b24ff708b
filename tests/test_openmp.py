"""OpenMP's constructs: gcc's runtime by its entry points, and LLVM's through OMPT."""

from collections import Counter

import pytest
from harness import EXTRA_FLAGS, PROGRAMS, Trace, configure, need, on, run

EVERYTHING = on("openmp", on("locks"), on("task"), on("taskloop"))


@pytest.fixture(scope="module", params=["gcc", "clang"])
def program(request, tmp_path_factory):
    need(request.param, request.param)
    need("mpicc.mpich", "mpich")
    output = tmp_path_factory.mktemp("openmp") / request.param
    words = ["-g", "-O1", "-fopenmp", *EXTRA_FLAGS, PROGRAMS / "openmp.c", "-o", output]
    run("mpicc.mpich", f"-cc={request.param}", *words)
    return output


def trace_of(mpi, program, scenario, elements=EVERYTHING, **env):
    trace = Trace("trace")
    trace.run = run(*mpi.traced(1, program, scenario), env={**configure(elements), **env})
    trace.assert_whole()
    assert all(region["end_ns"] is not None for region in trace.records("region"))
    return trace


def counts(trace):
    """Runtimes differ in the barriers that they add."""
    names = [region["name"] for region in trace.records("region", category="openmp")]
    return Counter(name for name in names if name != "barrier")


def test_parallel_regions_and_shared_work(mpich, program):
    trace = trace_of(mpich, program, "sharing")
    found = counts(trace)
    assert found.pop("loop") + found.pop("sections", 0) == 18  # LLVM 14 calls sections a loop
    assert found == {
        "parallel": 3, "implicit task": 6, "single": 3,
        "critical wait": 30, "critical": 30, "ordered wait": 12, "ordered": 12,
    }  # fmt: skip
    teams = trace.records("region", name="parallel", thread=0)
    assert {team["callers"][0]["function"] for team in teams} == {"sharing"}


def test_the_early_thread_waits_at_the_barrier_and_none_after_the_region(mpich, program):
    trace = trace_of(mpich, program, "imbalance")
    long = [r for r in trace.records("region", name="barrier") if r["end_ns"] - r["begin_ns"] > 1e8]
    assert [barrier["thread"] for barrier in long] == [0]
    end = trace.region("parallel")["end_ns"]
    assert all(region["end_ns"] <= end for region in trace.records("region"))


def test_the_other_thread_waits_for_a_single_that_copies(mpich, program):
    regions = trace_of(mpich, program, "copying").records("region")
    long = {r["name"]: r["thread"] for r in regions if r["end_ns"] - r["begin_ns"] > 5e7}
    assert long["single"] != long["barrier"]


def test_the_tracers_frames_are_not_among_the_callers(mpich, program):
    elements = EVERYTHING + on("input-output") + on("callers", on("input-output", "1-20"))
    regions = trace_of(mpich, program, "syncing", elements).records("region", name="fsync")
    names = {frame["function"] for region in regions for frame in region["callers"]}
    assert len(regions) == 2 and "main" in names
    assert not names & {"run_in_team", "wrapper_GOMP_parallel", "run_watched"}


def test_tasks(mpich, program):
    found = counts(trace_of(mpich, program, "tasks"))
    assert [found[name] for name in ("task", "taskwait", "taskloop")] == [24 + 4, 12, 1]


def test_locks(mpich, program):
    found = counts(trace_of(mpich, program, "locks"))
    assert found["lock"] == 13 and found["lock wait"] in (12, 13)  # older LLVM waits in a test


def test_locks_are_recorded_only_when_asked(mpich, program):
    trace = trace_of(mpich, program, "locks", on("openmp", '<locks enabled="no"/>'))
    assert counts(trace) == {"parallel": 1, "implicit task": 2}


def test_another_tool_is_left_in_place(mpich, program):
    trace = trace_of(mpich, program, "locks", OMP_TOOL_LIBRARIES="other.so")
    assert "OMP_TOOL_LIBRARIES names another tool" in trace.run.err
    assert bool(counts(trace)) == (program.name == "gcc")
