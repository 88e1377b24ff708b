#!/usr/bin/env python3
"""Measures how much sysprof slows LAMMPS and HPCC on 2 ranks. Run it on an idle machine.

Noise hides so small a cost in time on the wall, so it also counts the tracer's CPU samples."""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Counter, List

from tracers import (
    SYSPROF,
    UNTRACED,
    Prefixes,
    parse_options,
    prefixes,
    ratios,
    run_in,
    run_rounds,
    spread,
)

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")

OURS = re.compile(r"sysprof-mpi|/lib(dw|elf|protobuf-c)[.-]")
SHARED = re.compile(r"/(libc\.so|ld-linux)")


def lammps(work: Path, steps: int) -> List[str]:
    (work / "in.melt").write_text(re.sub(r"(?m)^run\s.*", f"run {steps}", MELT.read_text()))
    return ["lmp", "-in", str(work / "in.melt"), "-log", "none"]


def hpcc(work: Path, size: int) -> List[str]:
    text = re.sub(r"(?m)^\d+(\s+Ps)", r"1\1", HPCC_INPUT.read_text())
    (work / "hpccinf.txt").write_text(re.sub(r"(?m)^\d+(\s+Ns)", rf"{size}\1", text))
    link_input = 'ln -s "$0" . 2>/dev/null; exec hpcc'  # whichever rank comes first
    return ["sh", "-c", link_input, str(work / "hpccinf.txt")]


def owner_of(sample: str) -> str:
    """Time in the kernel goes to whoever called it."""
    thread, *frames = sample.strip().splitlines()
    frame = next((frame for frame in frames if "[kernel" not in frame), "")
    if thread.strip() == "sysprof" or OURS.search(frame):
        return "tracer"
    return "libc" if SHARED.search(frame) else "program"


def count_samples(prefix: List[str], command: List[str]) -> Counter[str]:
    with tempfile.TemporaryDirectory() as name:
        record = 'exec perf record -q -g -e cpu-clock -F 2000 -o "$$.perf" "$@"'
        run_in(Path(name), 2, ["sh", "-c", record, "sh", *prefix, *command])
        samples: List[str] = []
        for data in Path(name).glob("*.perf"):
            script = ["perf", "script", "-i", str(data), "-F", "comm,ip,sym,dso"]
            text = subprocess.run(script, check=True, capture_output=True, text=True).stdout
            samples += text.strip().split("\n\n")
    return Counter(map(owner_of, samples))


def print_cpu_time(rounds: int, tools: Prefixes, command: List[str]) -> None:
    """Both call libc, so the tracer is charged with what libc's share has grown by."""
    own, with_libc = [], []
    for _ in range(rounds):
        plain, traced = (count_samples(tools[tool], command) for tool in (UNTRACED, SYSPROF))
        expected = traced["program"] * sum(plain.values()) / plain["program"]
        own.append(100 * traced["tracer"] / expected)
        with_libc.append(100 * (sum(traced.values()) / expected - 1))
    print(f"  CPU time added by sysprof's own code and threads: {spread(own, 2, '%')}")
    print(f"  With libc's: {spread(with_libc, 2, '%')}")


def measure(options: argparse.Namespace, title: str, command: List[str]) -> None:
    tools = prefixes(options)
    runs = run_rounds(options.rounds, tools, 2, command)
    seconds = {tool: [run.seconds for run in runs[tool]] for tool in runs}
    print(f"\n{title}: {spread(seconds[UNTRACED], 2, ' s')} untraced")
    for tool in list(seconds)[1:]:
        print(f"  {tool} / untraced: {spread(ratios(seconds[tool], seconds[UNTRACED]), 3)}")
    if shutil.which("perf"):
        print_cpu_time(min(options.rounds, 3), tools, command)
    else:
        print("  The CPU time is left out: install Debian's package linux-perf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2500, help="of LAMMPS's melt")
    parser.add_argument("--size", type=int, default=1000, help="of HPCC's matrix")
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
