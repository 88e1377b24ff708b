"""Random programs' traces against their receivers' own logs. SEEDS=N tries more of them."""

import os
from collections import Counter
from pathlib import Path

import pytest
from harness import pick
from random_program import RandomProgram


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 4))))
def test_the_trace_equals_what_arrived(any_mpi, seed):
    ranks = 2 + seed % 3
    program = RandomProgram(seed, ranks, rounds=60)
    source = Path("random.c").resolve()
    source.write_text(program.source)
    trace = any_mpi.trace(ranks, source, flags=["-O0", "-w"])

    arrived = []
    for rank in range(ranks):
        for entry in Path(f"arrived.{rank}").read_text().splitlines():
            sent_at, posted_at, size = map(int, entry.split())
            completed_at = program.completions[posted_at]
            arrived.append((sent_at, posted_at, completed_at, size, *program.sends[sent_at]))
    assert len(arrived) == len(program.sends) > 100

    lines = {pick(call, "rank", "thread", "id"): call["line"] for call in trace.calls()}
    names = {comm["comm"]: comm["name"] for comm in trace.records("communicator")}
    traced = [
        (
            lines[(m["from"], *m["send_call"])],
            lines[(m["to"], *m["post_call"])],
            lines[(m["to"], *m["recv_call"])],
            *pick(m, "bytes", "from", "to", "tag"),
            names[m["comm"]],
        )
        for m in trace.records("message")
    ]
    assert sorted(traced) == sorted(arrived)
    trace.assert_whole()
    got = Counter()
    for call in trace.calls():
        if call["name"] in ("MPI_Recv", "MPI_Irecv", "MPI_Mrecv", "MPI_Imrecv", "MPI_Startall"):
            got[call["line"]] += call.get("bytes", 0)
    assert +got == {
        posted: size
        for sent, posted, _, size, *_ in arrived
        if "Sendrecv" not in program.lines[posted - 1]
    }
    members = {
        comm["name"]: sorted(comm["ranks"] + comm.get("remote_ranks", []))
        for comm in trace.records("communicator")
        if comm["name"]
    }
    assert members == program.members
