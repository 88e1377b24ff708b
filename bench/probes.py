#!/usr/bin/env python3
"""Measures the time that each probe adds to a call, off and on. Run it on an idle machine."""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Dict, List

from tracers import HERE, run_in

CALLS = {
    "io": "write",
    "small_malloc": "malloc and free, under the threshold",
    "large_malloc": "malloc and free, over it",
    "yield": "sched_yield",
    "mutex": "pthread_mutex_lock and unlock",
    "critical": "omp critical (libgomp)",
    "function": "an instrumented function",
    "region": "sysprof_region_begin and end",
}
SETTINGS = {
    "off": "",
    "on": '<input-output enabled="yes"/><syscall enabled="yes"/><openmp enabled="yes"/>'
    '<dynamic-memory enabled="yes"><alloc enabled="yes" threshold="32768"/><free enabled="yes"/>'
    '</dynamic-memory><pthread enabled="yes"><locks enabled="yes"/></pthread>'
    '<user-functions enabled="yes"/>',
    "callers": '<callers enabled="yes"><mpi enabled="yes">1-3</mpi></callers>',
    "sampling": '<sampling enabled="yes" type="prof" period="1ms"/>',
}
Times = List[Dict[str, float]]


def measure(command: List[str], work: Path) -> Dict[str, float]:
    lines = run_in(work, 1, command).output.splitlines()
    return {name: float(time) for name, time in map(str.split, lines)}


def added(times: Times, base: Times, call: str) -> float:
    """The fastest batches are compared, since a shared machine's noise exceeds a nanosecond."""
    return min(run[call] for run in times) - min(run[call] for run in base)


def print_results(times: Dict[str, Times]) -> None:
    plain = times["untraced"]
    usual = {call: min(run[call] for run in plain) for call in plain[0]}
    print(f"{'nanoseconds':38}{'untraced':>9}{'off adds':>10}{'on adds':>9}")
    for call, title in CALLS.items():
        off = "" if call == "region" else f"{added(times['off'], plain, call):.1f}"
        print(f"{title:38}{usual[call]:9.1f}{off:>10}{added(times['on'], plain, call):9.1f}")
    callers = added(times["callers"], times["off"], "mpi_call")
    print(f"three callers add {callers:.1f} ns to a traced MPI call")
    share = added(times["sampling"], times["off"], "arithmetic") / usual["arithmetic"]
    print(f"sampling stacks at 1 kHz adds {share:.1%} to a loop")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, default=HERE.parent / "build/demo/install")
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()
    prefix = arguments.prefix.resolve()
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        flags = ["-O2", "-g", "-fopenmp", "-finstrument-functions", f"-I{prefix}/include"]
        subprocess.run(["mpicc.openmpi", *flags, str(HERE / "probed.c")], cwd=work, check=True)
        times: Dict[str, Times] = {name: [] for name in ["untraced", *SETTINGS]}
        for _ in range(arguments.rounds):
            times["untraced"].append(measure(["./a.out"], work))
            for name, elements in SETTINGS.items():
                text = f'<trace enabled="yes">{elements}<merge enabled="no"/></trace>'
                (work / "sysprof.xml").write_text(text)
                with tempfile.TemporaryDirectory(dir=work) as output:
                    run = [str(prefix / "bin/sysprof-run"), "-c", "sysprof.xml", "-o", output]
                    times[name].append(measure([*run, "./a.out"], work))
    print_results(times)


if __name__ == "__main__":
    main()
