#!/usr/bin/env python3
"""Measures the time that each tracer adds to a call of Open MPI. Run it on an idle machine."""

import argparse
import re
import tempfile
from pathlib import Path
from typing import Dict, List, NamedTuple

from tracers import (
    EZTRACE,
    FLOOR,
    SYSPROF,
    UNTRACED,
    build,
    differences,
    parse_options,
    prefixes,
    ratios,
    run_rounds,
    spread,
)


class Loop(NamedTuple):
    title: str
    source: str
    ranks: int
    launcher_flags: List[str]


LOOPS = {
    "self": Loop("Irecv, Send and Wait on 1 rank", "loops.c", 1, []),
    "halo": Loop("Halo exchange on 2 ranks", "loops.c", 2, []),
    "fortran": Loop("The first loop from Fortran", "loops.f90", 1, []),
    "threads": Loop("The first loop on 4 threads", "loops.c", 1, ["--bind-to", "none"]),
    "poll": Loop("A failed MPI_Test", "loops.c", 1, []),
}
Times = Dict[str, List[float]]


def ns_per_call(output: str) -> float:
    found = re.search(r"ns_per_call +(\S+)", output)
    if not found:
        raise SystemExit(f"the loop printed no time:\n{output}")
    return float(found[1])


def added(times: Times, tool: str) -> List[float]:
    return differences(times[tool], times[UNTRACED])


def print_loop(name: str, times: Times, first: Times) -> None:
    print(f"\n{LOOPS[name].title}: {spread(times[UNTRACED], 1, ' ns')} a call untraced")
    for tool in list(times)[1:]:
        best = min(times[tool]) - min(times[UNTRACED])
        print(f"  {tool} adds {spread(added(times, tool), 1, ' ns')}; best runs {best:.1f}")
    ours = added(times, SYSPROF)
    if name in ("self", "halo"):
        for tool in times:
            if tool not in (UNTRACED, FLOOR, SYSPROF):
                print(f"  sysprof / {tool}: {spread(ratios(ours, added(times, tool)), 3)}")
    elif first:
        tool = EZTRACE if name == "poll" and EZTRACE in first else SYSPROF
        print(
            f"  sysprof / {tool} in the first loop: {spread(ratios(ours, added(first, tool)), 3)}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_500_000)
    parser.add_argument("--loop", action="append", choices=LOOPS, help="instead of all")
    options = parse_options(parser)
    times: Dict[str, Times] = {name: {} for name in options.loop or LOOPS}
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        floor = build("two_reads.c", work, "-shared", "-fPIC")
        sources = {LOOPS[name].source for name in times}
        programs = {source: build(source, work, "-pthread") for source in sources}
        for _ in range(options.rounds):  # of all loops, since they are compared too
            for name, known in times.items():
                loop, tools = LOOPS[name], prefixes(options)
                if loop.source == "loops.c":
                    tools[FLOOR] = ["env", f"LD_PRELOAD={floor}"]
                tools = {tool: tools[tool] for tool in known or tools}
                command = [programs[loop.source], name, str(options.calls)]
                runs = run_rounds(1, tools, loop.ranks, command, *loop.launcher_flags)
                times[name] = {
                    tool: [*known.get(tool, []), ns_per_call(run.output)]
                    for tool, (run,) in runs.items()
                }
    print("Medians over the rounds, with the quartiles. Each run is compared within its round.")
    for name in times:
        print_loop(name, times[name], times.get("self", {}))


if __name__ == "__main__":
    main()
