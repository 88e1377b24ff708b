"""Jobs never mix their data, and sysprof removes only its own files."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from harness import LIBRARY, Process, Trace, configure, run, snapshot
from ranks import await_death, await_ready, on_a_network_file_system, with_mounts

OVERWRITE = '<merge enabled="yes" overwrite="yes"/>'
SILENT = '<merge enabled="no" synchronization="no"/>'


def ring(mpi, count, **options):
    return run(*mpi.traced(2, mpi.build("basic.c"), "ring", count), **options)


def test_a_later_job_takes_the_next_directory(mpich):
    ring(mpich, 1)
    first = snapshot("trace")
    assert "trace.1" in ring(mpich, 2).messages[0]
    ring(mpich, 3)
    assert snapshot("trace") == first
    Trace("trace.2").assert_whole(messages=6)


@pytest.mark.parametrize("settings", ["", SILENT])
def test_jobs_that_start_together_do_not_mix(mpi, settings):
    program, env = mpi.build("basic.c"), configure(settings)
    for count in (1, 2, 3):  # Open MPI's own start-up races in a shared one
        os.mkdir(f"tmp{count}")
    jobs = [
        Process(
            *mpi.traced(2, program, "ring", count),
            env={**env, "TMPDIR": Path(f"tmp{count}").resolve()},
        )
        for count in (1, 2, 3)
    ]
    assert [job.finish().returncode for job in jobs] == [0, 0, 0]
    traces = [Trace(directory) for directory in Path().glob("trace*")]
    assert sorted(trace.report["messages"]["matched"] for trace in traces) == [2, 4, 6]
    for trace in traces:
        trace.assert_whole()


def test_overwriting_spares_a_running_job_and_others_files(mpich):
    with Process(*mpich.traced(3, mpich.build("hangs.c"), "dawdle_before_a_collective")) as job:
        await_ready(3)
        theirs = ["notes.txt", "events.7.pb", "spool/rank-9.spool", "spool/job.sh"]
        for name in theirs:
            Path("trace", name).write_text("mine")
        ring(mpich, 1, env=configure(OVERWRITE))
        Path("go").touch()
        job.finish()
    assert len(Trace("trace").endings) == 3
    Trace("trace.1").assert_whole(messages=2)
    assert all(Path("trace", name).read_text() == "mine" for name in theirs)


def test_a_job_whose_directory_was_removed_leaves_its_successor_alone(mpich):
    with Process(*mpich.traced(3, mpich.build("hangs.c"), "dawdle_before_a_collective")) as job:
        await_ready(3)
        shutil.rmtree("trace")
        mpich.trace(2, "endings.c", "end", "kill", status=None)
        await_death(2)
        successor = snapshot("trace")
        Path("go").touch()
        assert job.finish().returncode == 0
    assert snapshot("trace") == successor


def test_overwriting_replaces_an_ended_jobs_trace(mpich):
    mpich.trace(2, "endings.c", "end", "kill", status=None)
    Path("trace/notes.txt").write_text("mine")
    for count in (1, 2):
        ring(mpich, count, env=configure(OVERWRITE))
        Trace("trace").assert_whole(messages=2 * count)
    assert Path("trace/notes.txt").read_text() == "mine" and not Path("trace.1").exists()


def test_overwriting_from_another_node_spares_a_job_that_may_be_merging(mpich):
    elsewhere = with_mounts('exec unshare --pid --fork --mount-proc "$@"')
    killer = mpich.build("sudden_death.c", "-shared", "-fPIC")
    env = {"LD_PRELOAD": f"{LIBRARY}:{killer}", "DIE_AT_RENAME": 1, "SYSPROF_OUTPUT": "trace"}
    run(*mpich.command(1, mpich.build("basic.c"), "ring"), env=env, status=None)
    run(
        *elsewhere,
        "sh",
        *mpich.traced(1, mpich.build("basic.c"), "ring", 1),
        env=configure(OVERWRITE),
    )
    Trace("trace").assert_whole(messages=10)
    Trace("trace.1").assert_whole(messages=1)


def test_a_foreign_file_with_one_of_our_names_is_never_replaced(mpich):
    ring(mpich, 1, env=configure('<merge enabled="no"/>'))
    Path("trace/events.pb").write_text("mine")
    assert "in the way" in run("sysprof-merge", "--remove-spool", "trace", status=1).err
    assert sorted(os.listdir("trace")) == ["events.pb", "spool"]
    assert Path("trace/events.pb").read_text() == "mine"


def on_an_unmappable_file_system(mpi, arguments, afterwards):
    job = shlex.join(map(str, mpi.traced(2, mpi.build("endings.c"), *arguments, output="net/t")))
    return run(*on_a_network_file_system(f"umask 0; {job} >&2 || sleep 0.2; {afterwards}")).out


def test_no_staging_file_outlives_a_clean_end(mpi):
    out = on_an_unmappable_file_system(mpi, ["run_to_the_end", 10], "find /dev/shm net -type f")
    assert len(out.split()) == 4 and "/dev/shm" not in out


def test_staging_files_are_private_and_collected_after_a_kill(mpich):
    afterwards = """stat -c %a /dev/shm/sysprof-*; sysprof-merge net/t; echo merged
        find /dev/shm -name 'sysprof-*'; sysprof-merge net/t; cp -r net/t trace"""
    out = on_an_unmappable_file_system(mpich, ["end", "kill"], afterwards)
    assert out.split() == ["600", "600", "merged"]
    trace = Trace("trace")
    assert trace.counts["MPI_Sendrecv"] == 10000 and not trace.report["warnings"]
