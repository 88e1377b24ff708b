#!/usr/bin/env python3
"""plot_mpi_time.py DIR OUT.png: plots each rank's time in each MPI function, from the .pb files.

It needs protobuf and matplotlib, and the schema's module on PYTHONPATH:

    protoc -I PREFIX/share/sysprof-mpi/proto --python_out=. sysprof.proto
"""

import collections
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from sysprof_pb2 import Trace

CALLS = 17  # a block's kind is its field's number


def packets(data: bytes, kind: str) -> list[Any]:
    return [getattr(p, kind) for p in Trace.FromString(data).packet if p.HasField(kind)]


def shapes(block: Any) -> list[int]:
    new, numbers = itertools.count(), list[int]()
    for back in block.shape_back:
        numbers.append(numbers[-back] if back else next(new))
    return numbers


def beside(pairs: Sequence[int], column: Sequence[int]) -> dict[int, int]:
    ends = itertools.accumulate(skipped + 1 for skipped in pairs[::2])
    return {end - 1: value for end, value in zip(ends, itertools.cycle(column))}


def blocks_of_calls(directory: Path, manifest: bytes) -> Iterator[Any]:
    """One at a time, through the index, so that a trace need not fit in memory."""
    names = [file.name for file in packets(manifest, "file")]
    for index in (block.index for block in packets(manifest, "block")):
        offset = 0
        for kind, file, step, size in zip(index.kind, index.file, index.offset_delta, index.size):
            offset += step
            if kind == CALLS:
                with open(directory / names[file], "rb") as stream:
                    stream.seek(offset)
                    data = stream.read(size)
                if packets(data, "compressed"):
                    sys.exit(f"{directory} is compressed: read it through sysprof-export")
                yield from packets(data, "block")


def main(directory: Path, picture: str) -> None:
    manifest = (directory / "manifest.pb").read_bytes()
    sites, ranks = packets(manifest, "site"), range(len(packets(manifest, "rank")))
    seconds: dict[str, list[float]] = collections.defaultdict(lambda: [0.0 for _ in ranks])
    for block in blocks_of_calls(directory, manifest):
        calls = block.calls
        polling_ns = beside(calls.polls_sparse, calls.inside_ns_beside)
        for row, (shape, duration_ns) in enumerate(zip(shapes(block), calls.duration_ns)):
            name = sites[calls.site[shape % len(calls.site)]].name  # one site stands for all
            seconds[name][block.rank] += polling_ns.get(row, max(duration_ns, 0)) / 1e9

    figure = Figure()
    axes, left = figure.subplots(), [0.0 for _ in ranks]
    for name in sorted(seconds, key=lambda name: -sum(seconds[name]))[:8]:
        print(f"{name} {sum(seconds[name]):.9f}")
        axes.barh(ranks, seconds[name], left=left, label=name)
        left = [sum(pair) for pair in zip(left, seconds[name])]
    axes.set(xlabel="seconds", ylabel="rank")
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.legend()
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2])
