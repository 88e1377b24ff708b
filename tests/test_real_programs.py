"""Debian's builds of real codes, traced and untraced."""

import re

import pytest
from harness import EXTRAS, LIBRARY, Trace, need, pick, run

optional = pytest.mark.skipif(not EXTRAS, reason="optional: run scripts/test --all")


def test_lammps_has_the_same_physics_and_score_ps_counts(openmpi):
    need("lmp", "lammps")
    words = ["lmp", "-in", "/usr/share/lammps/examples/melt/in.melt", "-log", "none"]
    plain = run(*openmpi.command(2, *words))
    traced = run(
        *openmpi.command(2, "-x", f"LD_PRELOAD={LIBRARY}", *words), env={"SYSPROF_OUTPUT": "t"}
    )
    physics = [re.search(r"Step .*?Loop time", done.out, re.DOTALL)[0] for done in (plain, traced)]
    assert physics[0] == physics[1] and physics[0].count("\n") == 7

    trace = Trace("t")
    trace.assert_whole(messages=2112)
    assert trace.report["messages"]["bytes"] == 60_147_408
    names = [f"MPI_{name}" for name in ("Send", "Irecv", "Wait", "Sendrecv", "Allreduce", "Bcast")]
    assert pick(trace.counts, *names) == (2034, 2034, 2034, 78, 180, 128)
