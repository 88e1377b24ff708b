"""Jobs on several nodes, whose disks are their own."""

import os
from pathlib import Path

import pytest
from harness import EXTRAS, Trace, configure, run, the_set


def staged(directory, merge='<merge enabled="yes"/>'):
    element = f'<temporal-directory enabled="yes">{directory}</temporal-directory>'
    return configure(f'<storage enabled="yes">{element}</storage>{merge}')


def test_ranks_write_and_merge_on_their_own_nodes(slurm, mpi):
    ranks = 4 if mpi.is_open_mpi else 2
    script = f"sysprof-run -o trace {mpi.build('basic.c')} ring 500"
    slurm.srun(mpi, ranks, *script.split(), env=staged(slurm.local))
    Trace("trace").assert_whole(messages=500 * ranks)
    assert not Path("trace/spool").exists() and not slurm.local_files()


def test_a_kept_spool_comes_home_and_merges_under_srun(slurm, mpi):
    env = staged(slurm.local, '<merge enabled="yes" keep-mpits="yes"/>')
    slurm.srun(mpi, 2, "sysprof-run", "-o", "trace", mpi.build("basic.c"), "ring", env=env)
    assert not slurm.local_files()
    in_job = the_set("trace")
    os.remove("trace/manifest.pb")
    slurm.srun(mpi, 3, "sysprof-merge", "trace", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert the_set("trace") == in_job


@pytest.mark.parametrize("interface", ["pmi2", "none"])
def test_a_killed_jobs_files_are_collected_from_its_nodes(slurm, mpich, interface):
    command = ["sysprof-run", "-o", "trace", mpich.build("clocks.c"), "messages", "killed"]
    slurm.srun(mpich, 2, *command, env=staged(slurm.local), status=None)
    assert not list(Path("trace/spool").glob("rank-*"))
    assert str(slurm.local) in Trace("trace", status=3).report["warnings"][0]

    slurm.run("srun", f"--mpi={interface}", "-N2", "--ntasks-per-node=1", "sysprof-merge", "trace")
    assert Trace("trace").report["messages"]["matched"] == 3200 and not slurm.local_files()


@pytest.mark.skipif(not EXTRAS, reason="it waits out half a minute: run scripts/test --all")
@pytest.mark.parametrize("allocation", [[], ["salloc", "--time=10"]], ids=["job", "step"])
def test_the_merge_stops_near_slurms_real_limit(slurm, mpich, allocation):
    script = f"sleep 31; exec sysprof-run -o trace {mpich.build('basic.c')} ring 40000"
    done = slurm.run(*allocation, "srun", "--mpi=pmi2", "--time=1", "sh", "-c", script)
    assert "SLURM's time limit" in done.err and os.listdir("trace") == ["spool"]


def test_ranks_that_are_told_to_stop_bring_their_files_home(slurm, mpich):
    command = ["sysprof-run", "-o", "trace", mpich.build("endings.c"), "end", "reraised_term"]
    slurm.srun(mpich, 1, *command, env=staged(slurm.local), status=None)
    assert Trace("trace").endings == ["signal"] and not slurm.local_files()


@pytest.mark.parametrize("ending", ["finalize", "exit", "killed"])
def test_a_temporal_directory_ends_empty(mpich, ending):
    env = staged("deep/er", '<merge enabled="no"/>')
    program = ["basic.c", "ring"] if ending == "finalize" else ["endings.c", "end", ending[:4]]
    trace = mpich.trace(1, *program, env=env, status=None)
    assert trace.endings == [ending]
    assert bool(os.listdir("deep/er")) == (ending == "killed")
    run("sysprof-merge", "trace")
    assert not os.listdir("deep/er") and Trace("trace").endings == [ending]


def test_a_temporal_directory_that_cannot_be_made_is_done_without(mpich):
    trace = mpich.trace(2, "basic.c", "ring", env=staged("/dev/null/x"))
    assert sum("/dev/null/x" in message for message in trace.run.messages) == 1
    trace.assert_whole(messages=20)
