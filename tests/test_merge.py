"""sysprof-merge, and the call sites that it resolves."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, Trace, configure, line_of, pick, run, snapshot
from ranks import with_mounts

UNMERGED = '<merge enabled="no"/>'


def the_set(directory):
    return {path.name: path.read_bytes() for path in Path(directory).glob("*.pb")}


def test_the_set_is_the_same_whoever_merges_it(mpi):
    ranks = 5 if mpi.is_open_mpi else 2  # MPICH spins, so it is slow with more ranks than cores
    env = configure('<merge enabled="yes" keep-mpits="yes" tree-fan-out="2"/>')
    mpi.trace(ranks, "basic.c", "ring", 25000 // ranks, env=env).assert_whole(messages=25000)
    in_job = the_set("trace")
    threads = [
        ["sysprof-merge", "-j", *flags] for flags in ([1], [2, "--max-memory", 1], [3], [11])
    ]
    for command in [*threads, mpi.command(3, "sysprof-merge", "--max-memory", 1)]:
        for name in in_job:
            os.remove(f"trace/{name}")
        leaks = {} if command in threads else {"ASAN_OPTIONS": "detect_leaks=0"}  # MPI's own
        run(*command, "trace", env=leaks)
        assert the_set("trace") == in_job, command


@pytest.mark.parametrize("ranks, steps", [(700, 3), (2, 20000), (5, 0)])
def test_a_generated_job_merges_with_few_files_and_little_memory(ranks, steps):
    run(BUILD / "bench/generate_spool", "trace", ranks, steps)
    run("sh", "-c", "ulimit -n 256 && sysprof-merge -j 7 --max-memory 1 trace")
    Trace("trace").assert_whole(messages=6 * ranks * steps)
    assert Trace("trace").counts.get("MPI_Allreduce", 0) == ranks * steps


def test_a_ranks_script_may_merge_after_the_program(mpi):
    program = mpi.build("basic.c")
    script = f"sysprof-run -o trace {program} ring && sleep 0.3 && sysprof-merge trace"
    run(*mpi.command(2, "sh", "-c", script), env=configure(UNMERGED))
    assert Path("trace/manifest.pb").exists()
    Trace("trace").assert_whole(messages=20)


def test_under_a_launcher_each_process_reads_its_own_share(mpi, halo_trace):
    hidden = (
        f"mount --bind /dev/null {halo_trace}/spool/rank-1.spool; exec sysprof-merge {halo_trace}"
    )
    expected = the_set(halo_trace)
    os.remove(halo_trace / "manifest.pb")
    command = mpi.command(1, *with_mounts(hidden), ":", "-n", 1, "sysprof-merge", halo_trace)
    run(*command, env={"UCX_POSIX_USE_PROC_LINK": "n"})
    assert the_set(halo_trace) == expected
    assert len(run(*mpi.command(2, "sysprof-merge", "absent"), status=1).messages) == 1


def test_an_unmerged_job_reads_alike_and_stays_untouched(mpi):
    trace = mpi.trace(2, "basic.c", "ring", env=configure(UNMERGED))
    assert "sysprof-merge" in trace.run.err and os.listdir("trace") == ["spool"]
    before, records, report = snapshot("trace"), trace.export(), trace.report
    assert snapshot("trace") == before

    run(*mpi.command(2, "sysprof-merge", "trace"))
    assert Path("trace/spool/job").exists()
    run("sysprof-merge", "--remove-spool", "trace")
    assert not Path("trace/spool").exists()
    assert "merged already" in run("sysprof-merge", "trace").err
    assert (Trace("trace").export(), Trace("trace").report) == (records, report)


@pytest.mark.parametrize("flags", [["-O2"], ["-O2", "-gdwarf-4"], ["-O2", "-no-pie"], ["-O0"]])
def test_sites_name_the_applications_own_line(mpich, flags):
    trace = mpich.trace(1, "sites.cpp", flags=flags)
    expected = {
        "MPI_Barrier": ("solver::Grid::synchronize(int)", "method"),
        "MPI_Bcast": ("inlined", "inlined"),
        "MPI_Comm_size": ("ends_in_a_jump", "jump"),
    }
    for name, (function, marker) in expected.items():
        assert pick(trace.call(name), "function", "line") == (
            function,
            line_of("sites.cpp", marker),
        )


@pytest.fixture
def program(mpich):
    return Path(shutil.copy(mpich.build("basic.c"), "program")).resolve()


def send_site(mpich, program):
    run(*mpich.traced(1, program, "ring", 1))
    return pick(Trace("trace").call("MPI_Send"), "function", "line")


def test_a_stripped_program_gives_its_name_and_an_offset(mpich, program):
    run("strip", program)
    function, line = send_site(mpich, program)
    assert re.fullmatch(r"program\+0x[0-9a-f]+", function) and line is None


def test_a_program_without_debug_information_gives_function_names(mpich, program):
    run("strip", "--strip-debug", program)
    assert send_site(mpich, program) == ("ring", None)


def test_a_separate_debug_file_is_found(mpich, program):
    run("objcopy", "--only-keep-debug", program, "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program)
    assert send_site(mpich, program) == ("ring", line_of("basic.c", "send"))


def test_a_rebuilt_program_gives_a_warning_and_no_lines(mpich, program):
    run(*mpich.traced(1, program, "ring", 1), env=configure(UNMERGED))
    shutil.copy(mpich.build("basic.c", "-O0"), program)
    trace = Trace("trace")
    assert trace.call("MPI_Send")["line"] is None
    assert any("rebuilt" in warning for warning in trace.report["warnings"])


@pytest.mark.parametrize("mode, is_synchronized", [("node", True), ("task", True), ("no", False)])
def test_a_node_whose_clock_is_ahead_is_brought_back(mpich, mode, is_synchronized):
    apart = ["unshare", "--user", "--map-root-user", "--uts", "--time", "--monotonic", 1000]
    apart = apart[:1] + apart[3:] if os.geteuid() == 0 else apart
    if run(*apart, "--fork", "true", status=None).returncode:
        pytest.skip("time namespaces are not allowed here")
    command = f"sysprof-run -o trace {mpich.build('basic.c')} ring 200"
    other = [*apart, "--fork", "sh", "-c", f"hostname other && exec {command}"]
    env = {**configure(UNMERGED), "SYSPROF_CLOCK": "monotonic"}
    run(*mpich.command(1, *command.split(), ":", "-n", 1, *other), env=env)

    run("sysprof-merge", "--sync", mode, "trace")
    report = Trace("trace").report
    assert report["ranks"][1]["node"] == "other"
    assert (
        len({s["node"] for s in Trace("trace").records("sample", metric="node.memory.used_bytes")})
        == 2
    )
    flights = [m["recv_ns"] - m["send_ns"] for m in Trace("trace").records("message")]
    assert (min(flights) > -100_000 and max(flights) < 10**10) == is_synchronized
    assert is_synchronized or report["messages"]["received_before_sent"] == 200
