"""The report on a job that hangs, while it runs and after it is killed."""

import os
import signal
from pathlib import Path

import pytest
from harness import Process, Trace, line_of, pick, run, wait_until
from ranks import await_death, await_ready, send_signal

SOURCE = "hangs.c"


def trace_when(condition):
    def attempt():
        trace = Trace("trace")
        return trace if condition(trace.report) else None

    return wait_until(attempt, 20)


def findings(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


def awaited(report):
    return [rank.get("waits_for") for rank in report["ranks"]]


@pytest.mark.parametrize(
    "scenario, marker, cycle, waits_for",
    [
        ("receive_in_a_ring", "ring", [0, 2, 1], [[2], [0], [1]]),
        ("send_head_to_head", "head_to_head", [1, 2], [[1, 2], [2], [1]]),
        ("wait_with_wrong_tags", "wrong_tags", [0, 2], [[2], [0, 2], [0]]),
        ("receive_from_one_that_finalizes", "too_late", [0, 2], [[2], [0], [0]]),
    ],
)
def test_a_deadlocks_cycle_is_named(mpi, scenario, marker, cycle, waits_for):
    with Process(*mpi.traced(3, mpi.build(SOURCE), scenario)) as job:
        pids = await_ready(3)
        running = trace_when(lambda r: findings(r, "deadlock") and awaited(r) == waits_for)
        assert running.endings == ["running"] * 3
        send_signal(pids, signal.SIGKILL)
        job.finish()
    await_death(3)
    killed, line = Trace("trace"), line_of(SOURCE, marker)
    assert "running" not in killed.endings
    for report in (running.report, killed.report):
        assert pick(report["findings"][0], "kind", "cycle", "culprit_ranks", "line") == (
            "deadlock", cycle, sorted(cycle), line,
        )  # fmt: skip
        assert len(findings(report, "deadlock")) == 1 and awaited(report) == waits_for
    assert f"hangs.c:{line}, waits for rank {cycle[1]}" in killed.text


def test_a_rank_missing_from_a_collective_is_named_and_the_job_goes_on(mpi):
    with Process(*mpi.traced(3, mpi.build(SOURCE), "dawdle_before_a_collective")) as job:
        await_ready(3)
        files = sorted(Path("trace").rglob("*"))
        trace = trace_when(
            lambda r: findings(r, "missing_from_collective") and awaited(r) == [[1], None, [1]]
        )
        assert pick(trace.report["findings"][0], "kind", "culprit_ranks", "line") == (
            "missing_from_collective", [1], line_of(SOURCE, "allreduce"),
        )  # fmt: skip
        assert "Rank 1 is missing" in trace.text
        assert sorted(Path("trace").rglob("*")) == files

        assert "still running" in run("sysprof-merge", "--remove-spool", "trace").err
        Path("go").touch()
        assert job.finish().returncode == 0
    Trace("trace").assert_whole()
    assert len(os.listdir("trace")) == 4


def test_a_wildcard_that_a_free_rank_can_satisfy_is_no_deadlock(mpi):
    with Process(*mpi.traced(3, mpi.build(SOURCE), "receive_from_anyone")) as job:
        await_ready(3)
        report = trace_when(lambda r: r["calls"].get("MPI_Recv", {}).get("time_s", 0) > 0.5).report
        assert report["ranks"][0]["waits_for_anyone"] and awaited(report) == [None, [0], None]
        assert not findings(report, "deadlock")
        Path("go").touch()
        assert job.finish().returncode == 0


def test_ranks_in_different_collectives_are_deadlocked(mpich):
    with Process(*mpich.traced(3, mpich.build(SOURCE), "mix_collectives")):
        await_ready(3)
        first = trace_when(lambda report: findings(report, "deadlock")).report["findings"][0]
    assert pick(first, "cycle", "line", "certain") == ([0, 1], line_of(SOURCE, "mixed"), True)


def test_a_neighbourhood_collective_does_not_wait_for_everyone(mpi):
    with Process(*mpi.traced(3, mpi.build(SOURCE), "exchange_with_neighbours")) as job:
        await_ready(3)
        name = "MPI_Neighbor_allgather"
        report = trace_when(lambda r: r["calls"].get(name, {}).get("time_s", 0) > 0.6).report
        assert not findings(report, "deadlock") and not findings(report, "missing_from_collective")
        Path("go").touch()
        assert job.finish().returncode == 0


def test_ranks_that_poll_show_for_whom(mpi):
    with Process(*mpi.traced(3, mpi.build(SOURCE), "poll_for_ever")) as job:
        pids = await_ready(3)
        first = trace_when(lambda report: awaited(report) == [[1], [2], [0]]).counts["MPI_Test"]
        send_signal(pids, signal.SIGKILL)
        job.finish()
    await_death(3)
    assert (
        Trace("trace").counts["MPI_Test"] > first and "MPI_Test at hangs.c" in Trace("trace").text
    )


def test_a_busy_job_is_never_reported_as_damaged_or_deadlocked(mpich):
    with Process(*mpich.traced(2, mpich.build("endings.c"), "plod")) as job:
        await_ready(2)
        counts = []
        for _ in range(30):
            trace = Trace("trace")
            assert not findings(trace.report, "deadlock") and not trace.report["warnings"]
            counts.append(trace.counts.get("MPI_Sendrecv", 0))
        assert counts == sorted(counts) and counts[0] < counts[-1] and job.poll() is None
