#!/usr/bin/env python3
"""Measures the time that each tracer adds to a call of Open MPI. Run it on an idle machine."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Dict, List

HERE = Path(__file__).resolve().parent
LOOPS = {"self": (1, "Irecv/Send/Wait, 1 rank"), "halo": (2, "halo exchange, 2 ranks")}
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def measure(ranks: int, command: List[str], work: Path) -> float:
    with tempfile.TemporaryDirectory(dir=work) as directory:
        done = subprocess.run(
            ["mpirun.openmpi", "-n", str(ranks), *command],
            cwd=directory,
            env={**os.environ, **AS_ROOT},
            capture_output=True,
            text=True,
        )
        left_a_trace = bool(os.listdir(directory))
    found = re.search(r"ns_per_call (\S+)", done.stdout)
    is_tracer = Path(command[0]).name in ("sysprof-run", "eztrace")
    if done.returncode or not found or left_a_trace != is_tracer:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return float(found[1])


def print_results(title: str, times: Dict[str, List[float]]) -> None:
    """Each round's runs are compared with that round's untraced one."""
    print(f"\n{title}: {statistics.median(times['untraced']):.1f} ns a call untraced")
    added = {}
    for name in list(times)[1:]:
        differences = [traced - plain for traced, plain in zip(times[name], times["untraced"])]
        low, added[name], high = statistics.quantiles(differences, n=4)
        print(f"  {name:18} adds {added[name]:6.1f} ns  (quartiles {low:.1f} to {high:.1f})")
    print(f"  sysprof / EZTrace  {added['sysprof'] / added['EZTrace']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, default=HERE.parent / "build/demo/install")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--calls", type=int, default=1_500_000)
    options = parser.parse_args()
    runner = options.prefix.resolve() / "bin/sysprof-run"
    if not runner.exists():
        parser.error(f"{runner} is missing: run scripts/demo, or give --prefix")
    if not shutil.which("eztrace"):
        parser.error("eztrace is missing: install Debian's package eztrace")
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        compiler = ["mpicc.openmpi", "-O2", "-g"]
        program, shim = str(work / "loops"), str(work / "two_reads.so")
        subprocess.run([*compiler, str(HERE / "loops.c"), "-o", program], check=True)
        subprocess.run(
            [*compiler, "-shared", "-fPIC", str(HERE / "two_reads.c"), "-o", shim], check=True
        )
        tools = {
            "untraced": ["env"],
            "two counter reads": ["env", f"LD_PRELOAD={shim}"],
            "sysprof": [str(runner)],
            "EZTrace": ["eztrace", "-t", "openmpi"],
        }
        for loop, (ranks, title) in LOOPS.items():
            times: Dict[str, List[float]] = {tool: [] for tool in tools}
            for _ in range(options.rounds):
                for tool, words in tools.items():
                    command = [*words, program, loop, str(options.calls)]
                    times[tool].append(measure(ranks, command, work))
            print_results(title, times)


if __name__ == "__main__":
    main()
