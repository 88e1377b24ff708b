from harness import pick


def test_threads_that_call_at_once_are_counted_exactly(any_mpi):
    trace = any_mpi.trace(2, "threads.c", "at_once")
    trace.assert_whole(messages=4008)
    assert pick(trace.counts, "MPI_Isend", "MPI_Irecv", "MPI_Waitall") == (4000, 4008, 4002)
    calls = {pick(call, "rank", "thread", "id"): call for call in trace.calls()}
    assert {thread for _, thread, _ in calls} == set(range(5))
    for message in trace.records("message"):
        send, post = calls[(message["from"], *message["send_call"])], message["post_call"]
        assert pick(send, "bytes", "tag", "comm") == pick(message, "bytes", "tag", "comm")
        if message["tag"] < 100:
            assert message["recv_call"] == [post[0], post[1] + 2] and send["id"] == post[1] + 1
        else:
            assert post[0] != 0 and message["recv_call"][0] == 0


def test_thousands_of_short_threads_leak_nothing(mpi):
    trace = mpi.trace(1, "threads.c", "one_after_another")
    early_size, early_resident, size, resident = map(int, trace.run.out.split()[:4])
    assert size - early_size < 1 << 20 and resident - early_resident < 1 << 20
    assert [call["thread"] for call in trace.calls("MPI_Comm_size")] == list(range(5001))
