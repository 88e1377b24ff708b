#!/usr/bin/env python3
"""Measures how much sysprof slows LAMMPS and HPCC on 2 ranks. Run it on an idle machine.

Noise hides so small a cost in time on the wall, so it also counts the tracer's CPU samples."""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import List

from tracers import SYSPROF, UNTRACED, parse_options, prefixes, ratios, run_in, run_rounds, spread

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")

# With the merger's libraries and the tracer's system calls, even where the program uses them.
OURS = re.compile(
    r"sysprof-mpi|/lib(dw|elf|protobuf-c)[.-]|pwrite|pread|getrusage|fsync|\bsyscall\b"
)


def lammps(work: Path, steps: int) -> List[str]:
    (work / "in.melt").write_text(re.sub(r"(?m)^run\s.*", f"run {steps}", MELT.read_text()))
    return ["lmp", "-in", str(work / "in.melt"), "-log", "none"]


def hpcc(work: Path, size: int) -> List[str]:
    text = re.sub(r"(?m)^\d+(\s+Ps)", r"1\1", HPCC_INPUT.read_text())
    (work / "hpccinf.txt").write_text(re.sub(r"(?m)^\d+(\s+Ns)", rf"{size}\1", text))
    link_input = 'ln -s "$0" . 2>/dev/null; exec hpcc'  # whichever rank comes first
    return ["sh", "-c", link_input, str(work / "hpccinf.txt")]


def is_ours(sample: str) -> bool:
    thread, *frames = sample.strip().splitlines()
    in_user_space = (frame for frame in frames if "[kernel" not in frame)
    return thread.strip() == "sysprof" or bool(OURS.search(next(in_user_space, "")))


def percent_of_cpu(prefix: List[str], command: List[str]) -> float:
    """The tracer's samples, as a share of the program's."""
    with tempfile.TemporaryDirectory() as name:
        record = 'exec perf record -q -g -e cpu-clock -F 2000 -o "$$.perf" "$@"'
        run_in(Path(name), 2, ["sh", "-c", record, "sh", *prefix, *command])
        samples: List[str] = []
        for data in Path(name).glob("*.perf"):
            script = ["perf", "script", "-i", str(data), "-F", "comm,ip,sym,dso"]
            text = subprocess.run(script, check=True, capture_output=True, text=True).stdout
            samples += text.strip().split("\n\n")
    ours = sum(map(is_ours, samples))
    return 100 * ours / (len(samples) - ours)


def measure(options: argparse.Namespace, title: str, command: List[str]) -> None:
    tools = prefixes(options)
    runs = run_rounds(options.rounds, tools, 2, command)
    seconds = {tool: [run.seconds for run in runs[tool]] for tool in runs}
    print(f"\n{title}: {spread(seconds[UNTRACED], 2, ' s')} untraced")
    for tool in list(seconds)[1:]:
        print(f"  {tool} / untraced: {spread(ratios(seconds[tool], seconds[UNTRACED]), 3)}")
    if shutil.which("perf"):
        shares = [percent_of_cpu(tools[SYSPROF], command) for _ in range(min(options.rounds, 3))]
        print(f"  sysprof's CPU time, with its merge: {spread(shares, 2, '%')} of the program's")
    else:
        print("  The CPU time is left out: install Debian's package linux-perf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5000, help="of LAMMPS's melt")
    parser.add_argument("--size", type=int, default=3000, help="of HPCC's matrix")
    options = parse_options(parser)
    with tempfile.TemporaryDirectory() as work:
        if shutil.which("lmp") and MELT.exists():
            measure(options, f"LAMMPS, {options.steps} steps", lammps(Path(work), options.steps))
        else:
            print("LAMMPS is left out: install Debian's packages lammps and lammps-examples")
        if shutil.which("hpcc") and HPCC_INPUT.exists():
            measure(options, f"HPCC, N = {options.size}", hpcc(Path(work), options.size))
        else:
            print("HPCC is left out: install Debian's package hpcc, with its examples")


if __name__ == "__main__":
    main()
