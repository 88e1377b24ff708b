"""Usage: python3 tests/make_fixtures.py tests/fixtures/version-N

Records the fixtures of a new format version, with the build of scripts/test. It needs root, for a
host name and a tracefs of its own. A released version's fixtures are never recorded again."""

import shutil
import sys
from pathlib import Path

from harness import PREFIX, PROGRAMS, on, run

WORK = Path("/tmp/example")
TRACER = WORK / "sysprof"
AS_NODE = """hostname node1; mount -t tracefs none /sys/kernel/tracing
    mkdir -p disk; mount -t tmpfs -o "size=$0" none disk; "$@"; cp -r disk/trace ."""
DISK_SIZES = {"limited": "440k"}
RING = '<buffer enabled="yes"><size enabled="yes">1</size><circular enabled="yes"/></buffer>'
COUNTED = (
    on("mpi", on("counters"))
    + on("counters", on("cpu", on("set", "perf::TASK-CLOCK")))
    + on("kernel", events="syscalls/sys_enter_getrusage")
)
PAUSED = on("buffer", on("size", 1)) + on("trace-control", on("delay", "1H"))
PROBED = on("input-output") + on("callers", on("mpi", "1-2")) + on("sampling", period="20ms")
JOBS = {
    "compressed": ("detail", on("storage", on("compression")), "finished", 30),
    "probed": ("detail", PROBED, "probed", 3),
    "counted": ("detail", COUNTED, "finished", 3),
    "paused": ("detail", PAUSED, "finished", 1000),
    "finished": ("detail", "", "finished", 3),
    "killed": ("detail", "", "killed", 3),
    "ring": ("detail", RING, "finished", 500),
    "limited": ("detail", "", "finished", 1000),
    "bursts": ("bursts", "", "finished", 1000),
    "profile": ("profile", "", "finished", 1000),
}


def record(destination, mode, elements, *arguments):
    (WORK / "sysprof.xml").write_text(
        f'<trace enabled="yes" initial-mode="{mode}">{elements}'
        '<merge enabled="yes" keep-mpits="yes"/></trace>'
    )
    job = [
        "mpirun.mpich",
        "-n",
        2,
        TRACER / "bin/sysprof-run",
        "-o",
        "disk/trace",
        "-c",
        "sysprof.xml",
    ]
    disk_size = DISK_SIZES.get(destination.name, "1g")
    as_node = ["unshare", "--uts", "--mount", "sh", "-c", AS_NODE, disk_size]
    run(*as_node, *job, "./example", *arguments, cwd=WORK, status=None)
    run("sysprof-merge", WORK / "trace")
    shutil.rmtree(destination, ignore_errors=True)
    shutil.move(WORK / "trace", destination)
    run("sysprof-export", "--format", "jsonl", "-o", destination / "expected.jsonl", destination)


if __name__ == "__main__":
    WORK.mkdir()
    try:
        for source in ("example.c", "scenario.h"):
            shutil.copy(PROGRAMS / source, WORK)
        shutil.copy(PREFIX / "include/sysprof-mpi.h", WORK)
        run("mpicc.mpich", "-g", "-I.", "example.c", "-o", "example", cwd=WORK)
        # Stacks pass through the tracer, and must not name the directory that it was built in.
        shutil.copytree(PREFIX, TRACER, symlinks=True)
        run("strip", "--strip-debug", *TRACER.glob("lib/**/*.so"))
        for name, job in JOBS.items():
            record(Path(sys.argv[1], name).resolve(), *job)
    finally:
        shutil.rmtree(WORK)
