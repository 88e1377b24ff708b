#!/usr/bin/env python3
"""Measures sysprof-merge on generated spools. It needs an idle machine and 20 GB of disk."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

CALLS_A_STEP = 14


def measure(build: Path, ranks: int, steps: int, workers: int) -> None:
    with tempfile.TemporaryDirectory() as trace:
        subprocess.run([build / "bench/generate_spool", trace, str(ranks), str(steps)], check=True)
        begin = time.monotonic()
        merge = subprocess.Popen([build / "install/bin/sysprof-merge", "-j", str(workers), trace])
        _, status, usage = os.wait4(merge.pid, 0)
        seconds = time.monotonic() - begin
    if status:
        raise SystemExit("sysprof-merge failed")
    millions = ranks * steps * CALLS_A_STEP / 1e6
    print(
        f"{ranks} ranks, {millions:.0f} million calls, {workers} worker(s): {seconds:.1f} s, "
        f"{millions / seconds / workers:.2f} million calls/s a worker, "
        f"peak {usage.ru_maxrss / 1024:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build/demo")
    parser.add_argument("--ranks", type=int, default=16384)
    parser.add_argument("--steps", type=int, default=872, help="of 14 calls on each rank")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    measure(options.build, options.ranks, options.steps, options.workers)


if __name__ == "__main__":
    main()
