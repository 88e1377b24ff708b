#!/usr/bin/env python3
"""Measures sysprof-export on a generated trace. It needs an idle machine, and 6 GB in $TMPDIR."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from merge import CALLS_A_STEP, add_places, time_command


def export_once(prefix: Path, trace: str, *flags: str) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory() as directory:
        os.sync()
        program = prefix / "bin/sysprof-export"
        return time_command(program, *flags, "-o", Path(directory, "out"), trace)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_places(parser)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--steps", type=int, default=6000, help="of 14 calls on each rank")
    parser.add_argument("--rounds", type=int, default=3, help="of which the quickest counts")
    options = parser.parse_args()
    millions = options.ranks * options.steps * CALLS_A_STEP / 1e6
    with tempfile.TemporaryDirectory() as trace:
        subprocess.run(
            [options.generator, trace, str(options.ranks), str(options.steps)], check=True
        )
        time_command(options.prefix / "bin/sysprof-merge", trace)
        for name in ("perfetto", "paraver", "otf2", "csv", "jsonl"):
            whole = [
                export_once(options.prefix, trace, "--format", name) for _ in range(options.rounds)
            ]
            seconds, _, peak_mb = min(whole)
            window_s, _, _ = export_once(
                options.prefix, trace, "--format", name, "--from=10ms", "--to=20ms"
            )
            print(
                f"{name}: {millions / seconds:.1f} million calls/s, {peak_mb:.0f} MB; "
                f"a window of 10 ms in {window_s:.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
