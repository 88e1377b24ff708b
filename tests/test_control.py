"""What the trace controls let through, and where it is stored."""

import os
import signal
from pathlib import Path

import pytest
from harness import Process, Trace, configure, on, optional_case, run, wait_until
from ranks import await_death, await_ready, on_a_network_file_system, send_signal


def controlled(mpi, elements, *arguments):
    return mpi.trace(2, "control.c", *arguments, env=configure(on("trace-control", *elements)))


def tags(trace, rank=0):
    return [call["tag"] for call in trace.calls("MPI_Sendrecv", rank=rank)]


def assert_gaps(trace, reason, count):
    gaps = trace.records("gap", rank=0)
    assert [gap["reason"] for gap in gaps] == [reason] * count
    assert reason in trace.text and trace.report["efficiency"]["parallel"] is None
    return gaps


def test_calls_are_recorded_while_the_control_file_exists(mpich):
    trace = controlled(mpich, [on("file", "on", frequency="10m")], "toggle_file")
    assert tags(trace, 0) == tags(trace, 1) == [1, 3]
    assert_gaps(trace, "the control file was absent", 2)
    trace.assert_whole(messages=4)


@pytest.mark.parametrize(
    "windows, collectives, exchanges, gaps",
    [("3-5,10", [3, 4, 5, 10, 11, 12], [3, 4, 10, 11, 12], 2), ("2-3", [2, 3], [2], 2)],
)
def test_global_ops_count_the_collectives_of_all_ranks(mpi, windows, collectives, exchanges, gaps):
    trace = controlled(mpi, [on("global-ops", windows)], "collectives")
    assert [call["bytes"] for call in trace.calls("MPI_Bcast", rank=1)] == collectives
    assert [call["collective"] + 1 for call in trace.calls("MPI_Bcast", rank=1)] == collectives
    assert tags(trace) == exchanges
    assert_gaps(trace, "outside the global-ops windows", gaps)
    trace.assert_whole(messages=2 * len(exchanges))


def test_a_delay_and_a_duration_make_one_window(mpich):
    trace = controlled(mpich, [on("delay", "0.3s"), on("duration", "300ms")], "ticks", 100)
    seen = tags(trace)
    assert seen == list(range(seen[0], seen[-1] + 1)) and 0 < seen[0] and seen[-1] < 99
    before, after = assert_gaps(trace, "outside the time windows", 2)
    started_ns = trace.call("MPI_Init_thread", rank=0)["begin_ns"]
    assert before["end_ns"] - started_ns >= 0.3e9 and after["begin_ns"] - started_ns >= 0.6e9
    assert trace.endings == ["finalize"] * 2 and trace.report["messages"]["unmatched_sends"] <= 2


def test_periods_repeat(mpich):
    trace = controlled(mpich, [on("periods", "0.15:0.15:2 0.15:0.15")], "ticks", 120)
    seen = tags(trace)
    assert sum(tag - 1 not in seen for tag in seen) == 3
    assert_gaps(trace, "outside the time windows", 4)
    assert {m["tag"] for m in trace.records("message", to=0)} == set(seen) & set(tags(trace, 1))


def test_a_window_can_follow_cpu_time(mpich):
    elements = configure(on("trace-control", on("delay", "0.4s"), on("clock", "cpu")))
    assert tags(mpich.trace(1, "control.c", "sleep_then_compute", env=elements)) == [1]


def test_only_the_selected_regions_are_recorded(mpi):
    trace = controlled(mpi, [on("regions", "solve, write")], "regions")
    assert tags(trace) == [2, 3, 5]
    names = [region["name"] for region in trace.records("region", rank=0)]
    assert sorted(names) == ['<inner> "?', "solve", "write"]
    assert_gaps(trace, "outside the selected regions", 3)
    trace.assert_whole(messages=6)


def test_a_region_holds_its_calls_and_needs_no_tracer(mpich):
    trace = mpich.trace(1, "control.c", "regions")
    (solve,) = trace.records("region", name="solve", category="user")
    inside = [c for c in trace.calls() if solve["begin_ns"] <= c["begin_ns"] <= solve["end_ns"]]
    assert [call["tag"] for call in inside] == [2, 3]
    assert run(*mpich.command(1, mpich.build("control.c"), "regions")).out == "done\n"


def test_messages_in_flight_over_many_pauses_keep_their_partners(mpich):
    trace = controlled(mpich, [on("periods", "0.003:0.002:0")], "pipeline", 60000)
    assert 0 < trace.assert_true_pairs() < 120000
    assert trace.report["complete"]


LIMITED = on("storage", on("size", 1)) + on("merge", keep_mpits="yes")


@pytest.mark.parametrize("program", ["pipeline", optional_case("persistent_pipeline")])
@pytest.mark.parametrize(
    "policy", ["", on("circular"), on("discard")], ids=["all", "ring", "discard"]
)
def test_a_long_pause_uses_up_neither_the_spool_nor_the_buffer(mpi, program, policy):
    windows = on("trace-control", on("global-ops", "5-10,1500-1505,2995-2999"))
    env = configure(windows + LIMITED + on("buffer", on("size", 40000), policy))
    trace = mpi.trace(2, "control.c", program, 300000, env=env)
    steps = [*range(500, 1000), *range(150000, 150500), *range(299500, 299900)]
    assert [c["bytes"] for c in trace.calls("MPI_Send", rank=0)] == [1 + n % 251 for n in steps]
    assert trace.assert_true_pairs() >= 2 * (len(steps) - 3 * 8)
    numbers = [call["collective"] + 1 for call in trace.calls(rank=1) if "collective" in call]
    assert numbers == [*range(5, 11), *range(1500, 1506), *range(2995, 3000)]
    assert trace.report["complete"]


def test_what_became_of_a_request_in_a_long_pause_is_remembered(mpi):
    trace = mpi.trace(2, "control.c", "requests_across_a_pause", 30000)
    assert trace.assert_true_pairs() == 8 and trace.report["complete"]


def test_nobody_is_blamed_in_place_of_a_paused_rank(openmpi):
    assert openmpi.trace(3, "control.c", "latest_is_paused", 30000).report["findings"] == []


def test_a_collective_from_a_long_pause_is_part_of_a_later_deadlock(mpich):
    with Process(*mpich.traced(2, mpich.build("control.c"), "hang_after_a_pause", 30000)):
        await_ready(2)
        wait_until(lambda: "deadlock" in [f["kind"] for f in Trace("trace").report["findings"]], 10)


def test_a_killed_job_that_was_paused_reads_whole(mpich):
    env = configure(on("trace-control", on("global-ops", "1-2,999999")))
    command = mpich.traced(2, mpich.build("control.c"), "pipeline_then_wait", 50000)
    with Process(*command, env=env):
        send_signal(await_ready(2), signal.SIGKILL)
        await_death(2)
    trace = Trace("trace")
    assert trace.counts["MPI_Send"] == 200 and trace.assert_true_pairs() > 180


def test_a_wildcard_that_outlasts_the_records_shifts_no_pair(mpich):
    env = configure(on("buffer", on("size", 5000), on("discard")))
    trace = mpich.trace(2, "control.c", "late_wildcard", 20000, env=env)
    assert trace.counts["MPI_Recv"] > 1000 and trace.assert_true_pairs() == 0
    assert "wildcard" in trace.text


def test_the_size_limit_holds_for_regions(mpich):
    mpich.trace(1, "control.c", "many_regions", 500000, env=configure(LIMITED))
    assert 0.7 < Path("trace/spool/rank-0.spool").stat().st_size / 2**20 <= 1


def test_a_selected_region_that_never_comes_is_named(mpich):
    warnings = controlled(mpich, [on("regions", "solve, wirte")], "regions").report["warnings"]
    assert [text.split()[-1] for text in warnings if "never entered" in text] == ['"wirte"']


def test_the_size_limit_stops_recording_and_the_job_goes_on(mpich):
    trace = mpich.trace(2, "control.c", "pipeline", 100000, env=configure(LIMITED))
    for rank in range(2):
        assert 0.7 < Path(f"trace/spool/rank-{rank}.spool").stat().st_size / 2**20 <= 1
    assert_gaps(trace, "the size limit was reached", 1)
    assert trace.assert_true_pairs() > 10000
    assert trace.endings == ["finalize"] * 2 and not trace.report["complete"]


@pytest.mark.parametrize("minimum, recorded", [("1s", [1]), ("1H", [1, 2])])
def test_the_minimum_time_outranks_the_size_limit(mpich, minimum, recorded):
    env = configure(LIMITED + on("others", on("minimum-time", minimum)))
    trace = mpich.trace(2, "control.c", "pipeline_twice", 60000, env=env)
    counted = trace.counts.get("MPI_Sendrecv", 0)
    assert Path("trace/spool/rank-0.spool").stat().st_size > 2**20 or counted
    assert (counted == 4) == (recorded == [1, 2]) == trace.report["complete"]


def test_comm_calls_can_be_left_out(mpich):
    trace = mpich.trace(
        1, "basic.c", "ring", env=configure(on("mpi", '<comm-calls enabled="no"/>'))
    )
    assert "MPI_Comm_rank" not in trace.counts and trace.counts["MPI_Send"] == 10


def test_each_component_has_its_own_file_and_rate(mpich):
    Path("a.pbtxt").write_text(
        """output_dir: "out/run"
        events { output_file: "calls.bin" }
        system { sampling_frequency_hz: 100 output_file: "node.pb" }
        disk { output_file: "io.pb" }"""
    )
    program = mpich.build("control.c")
    run(*mpich.command(1, "sysprof-run", "-c", "a.pbtxt", program, "ticks", 50))
    assert set(os.listdir("out/run")) == {"manifest.pb", "calls.bin", "node.pb", "io.pb"}
    trace = Trace("out/run")
    assert trace.counts["MPI_Sendrecv"] == 50
    assert len(trace.records("sample", metric="process.rss_bytes")) > 15


def test_two_components_cannot_share_a_file():
    Path("a.pbtxt").write_text('system { output_file: "events.pb" }')
    assert "events.pb" in run("sysprof-config", "--check", "a.pbtxt", status=2).out


def test_a_final_directory_that_cannot_be_made_falls_back(mpich):
    env = configure(on("storage", on("final-directory", "/dev/null/x"), on("trace-prefix", "P")))
    done = run(*mpich.command(2, "sysprof-run", mpich.build("basic.c"), "ring"), env=env)
    assert sum("/dev/null/x" in message for message in done.messages) == 1
    (made,) = Path().glob("P-basic-*")
    Trace(made).assert_whole(messages=20)


@pytest.mark.parametrize("events_ms, system_ms", [(20, 0), (0, 20)])
def test_flush_intervals_decide_what_a_lost_node_keeps(mpich, events_ms, system_ms):
    Path("a.pbtxt").write_text(
        f"events {{ flush_interval_ms: {events_ms} }} disk {{ enabled: false }} "
        f"system {{ flush_interval_ms: {system_ms} sampling_frequency_hz: 50 }}"
    )
    program = mpich.build("control.c")
    job = f"timeout -s KILL 1.5 sysprof-run -c a.pbtxt -o net/trace {program} ticks 1000 || true"
    run(*on_a_network_file_system(f"{job}; cp -r net/trace trace"))
    trace = Trace("trace", status=None)
    assert bool(trace.calls("MPI_Sendrecv")) == bool(events_ms)
    assert (len(trace.records("sample", metric="process.rss_bytes")) > 1) == bool(system_ms)
