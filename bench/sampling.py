#!/usr/bin/env python3
"""Measures the samplers' CPU time in a rank that samples its node. Run it on an idle machine."""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Dict, List

from tracers import HERE, run_in

SETTINGS = {
    "default": "",
    "100 Hz": '<system enabled="yes" period="10ms"/><disk enabled="yes" period="10ms"/>',
    "1 kHz": '<system enabled="yes" period="1ms"/><disk enabled="yes" period="1ms"/>',
    "with switches": '<kernel enabled="yes"/>',
}


def measure(command: List[str], work: Path) -> float:
    return float(run_in(work, 1, command).output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, default=HERE.parent / "build/demo/install")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", default="4")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        subprocess.run(
            ["mpicc.openmpi", "-O2", str(HERE / "sleeper.c"), "-o", "sleeper"], cwd=work, check=True
        )
        sleeper = ["./sleeper", arguments.seconds]
        added: Dict[str, List[float]] = {name: [] for name in SETTINGS}
        for _ in range(arguments.rounds):
            untraced = measure(sleeper, work)
            for name, elements in SETTINGS.items():
                (work / "sysprof.xml").write_text(f'<trace enabled="yes">{elements}</trace>')
                run = [str(arguments.prefix.resolve() / "bin/sysprof-run"), "-c", "sysprof.xml"]
                added[name].append(measure(run + sleeper, work) - untraced)
    for name, shares in added.items():
        spread = f"{min(shares):.2f} to {max(shares):.2f}"
        print(f"{name:14} {statistics.median(shares):5.2f}% of a core  ({spread})")


if __name__ == "__main__":
    main()
