"""Debian's builds of real codes, traced and untraced."""

import re
import shutil
from pathlib import Path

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


def test_hpcc_passes_its_checks_and_its_trace_is_small(openmpi):
    need("hpcc", "hpcc")
    example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
    if not example.exists():
        pytest.skip("this system leaves out /usr/share/doc, which has HPCC's example input")
    shutil.copy(example, "hpccinf.txt")
    run(*openmpi.traced(4, "hpcc"), timeout=300)
    results = Path("hpccoutf.txt").read_text()
    assert "Success=1" in results and "FAILED" not in results
    trace = Trace("trace")
    trace.assert_whole()
    assert trace.counts["MPI_Testany"] > 4_000_000
    assert Path("trace/events.pb").stat().st_size < 4_000_000


SILICON = """&control prefix='si', pseudo_dir='/usr/share/espresso/pseudo', outdir='.' /
&system ibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=18 /
&electrons /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.25 0.25 0.25
K_POINTS automatic
4 4 4 1 1 1
"""


@optional
def test_quantum_espresso(openmpi):
    Path("si.in").write_text(SILICON)
    plain = run(*openmpi.command(4, "pw.x", "-nk", 2, "-in", "si.in"))
    traced = run(*openmpi.traced(4, "pw.x", "-nk", 2, "-in", "si.in"))
    energies = [re.findall(r"total energy += +(\S+)", done.out) for done in (plain, traced)]
    assert energies[0] == energies[1] and len(energies[0]) > 3
    trace = Trace("trace")
    trace.assert_whole()
    assert trace.counts["MPI_Alltoall"] > 1000


@optional
def test_scalapacks_lu_tester(mpich):
    (tester,) = Path("/usr/lib").glob("*/scalapack/mpich-tests/xdlu")
    lines = (tester.parent / "LU.dat").read_text().splitlines()
    lines[4], lines[7], lines[9], lines[11] = "2", "1", "1", "1"  # MPICH is slow on too few cores
    Path("LU.dat").write_text("\n".join(lines) + "\n")
    plain = run(*mpich.command(4, tester), timeout=600)
    traced = run(*mpich.traced(4, tester), timeout=600)
    verdicts = [
        re.findall(r"(?m)^WALL +((?:\d+ +){7}).* (PASSED)", done.out) for done in (plain, traced)
    ]
    assert verdicts[0] == verdicts[1] and len(verdicts[0]) >= 8 and "FAILED" not in traced.out
    trace = Trace("trace")
    trace.assert_whole()
    assert trace.report["messages"]["matched"] > 500
