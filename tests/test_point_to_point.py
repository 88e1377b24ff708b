"""The cases that random programs do not reach."""

import os
import shutil
from pathlib import Path

import pytest
from harness import EXTRA_FLAGS, Trace, line_of, pick, run

SOURCE = "point_to_point.c"


def test_failed_polls_fold_and_keep_their_count_and_time(mpi):
    trace = mpi.trace(2, SOURCE, "poll_for_a_while")
    trace.assert_whole(messages=1)
    tests = int(trace.run.out.split()[0])
    names = ["MPI_Testany", "MPI_Iprobe", "MPI_Testall", "MPI_Test"]
    assert pick(trace.counts, *names) == (50, 100000, 100000, tests)
    assert len(trace.calls(rank=0)) < 20

    slow = trace.call("MPI_Testany")
    assert pick(slow, "count", "line") == (50, line_of(SOURCE, "slow_polls"))
    assert trace.report["calls"]["MPI_Testany"]["time_s"] == pytest.approx(slow["inside_ns"] / 1e9)
    assert 0 < slow["inside_ns"] < slow["end_ns"] - slow["begin_ns"] - 49 * 2_000_000
    tight = trace.call("MPI_Iprobe")
    assert 0 < tight["inside_ns"] <= tight["end_ns"] - tight["begin_ns"]
    (message,) = trace.records("message")
    assert pick(trace.call(rank=0, id=message["recv_call"][1]), "name", "count") == ("MPI_Test", 1)


@pytest.mark.skipif(bool(EXTRA_FLAGS), reason="a sanitizer must be the first preload")
def test_one_long_poll_in_a_tight_loop_is_not_taken_for_work(mpich):
    env = {"LD_PRELOAD": mpich.build("slow_poll.c", "-shared", "-fPIC")}
    trace = mpich.trace(2, SOURCE, "poll_for_a_while", env=env)
    assert trace.report["calls"]["MPI_Iprobe"]["time_s"] > 0.3


def test_polls_fold_whatever_their_pattern(mpich):
    trace = mpich.trace(1, SOURCE, "poll_in_patterns")
    polls = trace.calls("MPI_Iprobe")
    assert trace.counts["MPI_Iprobe"] == 30000 and len(polls) < 12
    assert [pick(poll, "tag", "count") for poll in polls[-2:]] == [(4, 1000), (None, 21000)]


@pytest.mark.parametrize(
    "scenario, messages", [("restart_a_buffered_send", 5), ("look_then_free", 2)]
)
def test_requests_that_end_unusually(any_mpi, scenario, messages):
    trace = any_mpi.trace(2, SOURCE, scenario)
    trace.assert_whole(messages=messages)
    assert all(message["recv_ns"] and message["bytes"] for message in trace.records("message"))


def test_a_message_past_two_gibibytes(mpi):
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 3 << 30:
        pytest.skip("it needs 3 GiB of memory")
    trace = mpi.trace(2, SOURCE, "send_a_giant")
    sizes = [trace.call("MPI_Send"), trace.call("MPI_Recv"), *trace.records("message")]
    assert [record["bytes"] for record in sizes] == [2049 << 20] * 3


def test_persistent_requests_count_each_start(any_mpi):
    trace = any_mpi.trace(2, SOURCE, "restart_requests")
    trace.assert_whole(messages=6)
    assert [pick(c, "peer", "tag", "bytes") for c in trace.calls("MPI_Startall", rank=0)] == [
        (1, 4, 12)
    ] * 3
    assert trace.report["calls"]["MPI_Send_init"]["bytes"] == 0


def test_freed_empty_null_and_self_messages(any_mpi):
    trace = any_mpi.trace(2, SOURCE, "odd_messages")
    trace.assert_whole(messages=4)
    found = {
        (m["from"], m["to"], m["bytes"], m["recv_ns"] is None) for m in trace.records("message")
    }
    assert found == {(0, 1, 4, True), (0, 1, 0, False), (0, 0, 8, False), (1, 1, 8, False)}
    assert len({m["comm"] for m in trace.records("message")}) == 3
    for name in ("MPI_Send", "MPI_Recv"):
        assert pick(trace.call(name, rank=0), "peer", "bytes") == (None, 0)


def test_one_wait_may_complete_more_than_a_buffer_holds(mpich):
    trace = mpich.trace(2, SOURCE, "wait_for_thousands")
    trace.assert_whole(messages=40000)
    assert sorted(m["tag"] for m in trace.records("message", to=0)) == list(range(20000))


def test_errors_reach_the_application_unchanged(any_mpi):
    plain = run(*any_mpi.command(2, any_mpi.build(SOURCE), "make_errors"))
    trace = any_mpi.trace(2, SOURCE, "make_errors")
    assert sorted(trace.run.out.splitlines()) == sorted(plain.out.splitlines())
    assert plain.out.count("class") == 9 and plain.out.count("class 0,") <= 2

    trace.assert_whole(messages=3)
    assert [m["bytes"] for m in trace.records("message")] == [None, None, 4]
    is_forgiven = "handler: class 0" in plain.out  # MPICH 5 returns success after a handler
    assert len(trace.calls("MPI_Send", rank=1, failed=True)) == 3 - is_forgiven
    assert len(trace.calls(rank=1, line=line_of(SOURCE, "in_handler"), nested=True)) == 2
    left = trace.call(rank=1, line=line_of(SOURCE, "left"))
    assert pick(left, "end_ns", "abandoned") == (None, True)
    assert pick(trace.calls("MPI_Barrier", rank=1)[-1], "collective", "nested") == (0, None)


def test_errno_is_left_alone(mpich):
    assert mpich.trace(1, SOURCE, "keep_errno").counts["MPI_Comm_rank"] == 100001


def test_a_pause_leaves_a_gap_and_later_messages_still_pair(mpi):
    trace = mpi.trace(2, SOURCE, "pause_one_rank")
    assert [send["bytes"] for send in trace.calls("MPI_Send")] == [4, 8, 20, 24]
    for message in trace.records("message"):
        assert trace.call(rank=0, id=message["send_call"][1])["bytes"] == message["bytes"]
    assert [pick(m, "bytes", "send_call") for m in trace.records("unmatched")] == [
        (12, None),
        (16, None),
    ]
    assert [c["collective"] for c in trace.calls("MPI_Barrier", rank=0)] == [0, 1, 4, 5]

    (gap,), (pause, resume) = trace.records("gap"), trace.calls("MPI_Pcontrol")
    assert pick(gap, "rank", "reason") == (0, "paused")
    assert pause["end_ns"] <= gap["begin_ns"] < gap["end_ns"] <= resume["begin_ns"]
    assert trace.report["complete"] and trace.report["efficiency"]["parallel"] is None


def test_messages_from_finalize_callbacks_are_in_the_trace(any_mpi):
    trace = any_mpi.trace(2, SOURCE, "send_while_finalizing")
    trace.assert_whole(messages=trace.run.out.count("sent"))
    assert trace.counts["MPI_Sendrecv_replace"] >= 2
    assert trace.report["ranks"][0]["last_call"]["name"] == "MPI_Finalize"


def test_several_programs_in_one_launch(mpi):
    first = mpi.build("basic.c")
    second = shutil.copy(mpi.build("basic.c", "-O0"), Path("second").resolve())
    run(*mpi.traced(1, first, "ring", ":", "-n", 2, "sysprof-run", second, "ring"))
    trace = Trace("trace")
    trace.assert_whole(messages=30)
    assert {call["line"] for call in trace.calls("MPI_Send")} == {line_of("basic.c", "send")}


def test_a_spawned_job_gets_a_trace_of_its_own(mpi):
    program = mpi.build(SOURCE)
    if run(*mpi.command(1, program, "spawn", program), status=None).returncode:
        pytest.skip(f"{mpi.name} cannot spawn here, even untraced")
    run(*mpi.traced(1, program, "spawn", program))
    assert sorted(os.listdir()) == ["trace", "trace.1"]
    parent, child = Trace("trace"), Trace("trace.1")
    parent.assert_whole(messages=0)
    child.assert_whole(messages=0)
    for call in (parent.call("MPI_Send"), child.call("MPI_Recv")):
        assert pick(call, "bytes", "peer") == (4, None)


def test_waitall_without_statuses_fails_as_it_does_untraced(any_mpi):
    untraced = run(*any_mpi.command(2, any_mpi.build("failing_waits.c"), "truncate_receives"))
    trace = any_mpi.trace(2, "failing_waits.c", "truncate_receives")
    assert trace.run.out == untraced.out
    trace.assert_whole(messages=12)
