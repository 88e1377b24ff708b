"""I/O, memory, system calls, threads and callers, of programs whose every step is known."""

import errno
from collections import Counter
from pathlib import Path

import pytest
from harness import EXTRA_FLAGS, Trace, configure, line_of, on, pick, run

IO = on("input-output")
MEMORY = on("dynamic-memory", on("alloc", threshold=10000), on("free"))
ALL = IO + MEMORY + on("syscall") + on("pthread", on("locks"))
SMALL_BUFFER = on("buffer", on("size", 100))
FORTIFIED = ("-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64", "-Wl,-z,now,-z,relro")
BUILDS = pytest.mark.parametrize(
    "flags",
    [(), FORTIFIED, ("-fno-plt",), ("-no-pie", "-fno-pie")],
    ids=["plain", "fortified", "no-plt", "no-pie"],
)


def probe(mpi, scenario, elements, *arguments, **options):
    env = {**configure(elements), **options.pop("env", {})}
    trace = mpi.trace(1, "probed.c", scenario, *arguments, env=env, **options)
    trace.assert_whole()
    return trace


def steps(trace, category, *keys, **wanted):
    regions = trace.records("region", category=category, **wanted)
    regions.sort(key=lambda region: region["begin_ns"])
    return [pick(region, "name", *keys) for region in regions]


def here(name):
    return str(Path(name).resolve())


@BUILDS
def test_posix_io_has_its_files_bytes_and_errors(mpich, flags):
    trace = probe(mpich, "posix", IO, flags=flags)
    first, other = here("a <b>.dat"), here("other.dat")
    assert steps(trace, "io", "path", "bytes", "errno") == [
        ("open", first, None, None),
        *[("write", first, 1000, None)] * 3,
        ("pwrite", first, 24, None),
        ("writev", first, 11, None),
        ("fsync", first, None, None),
        ("pread", first, 1000, None),
        ("close", first, None, None),
        ("open", "absent", None, errno.ENOENT),
        ("open", other, None, None),
        ("read", other, 0, None),
        ("write", other, None, errno.EBADF),
        ("close", other, None, None),
    ]


@BUILDS
def test_stdio_is_counted_once(mpich, flags):
    trace = probe(mpich, "stdio", IO, flags=flags)
    assert {path for _, path in steps(trace, "io", "path")} == {here("text.txt")}
    assert steps(trace, "io", "bytes") == [
        ("fopen", None),
        ("fprintf", 8),
        ("fwrite", 800),
        ("fflush", None),
        ("fgets", 8),
        ("fread", 800),
        ("fclose", None),
    ]


def test_mpis_io_is_left_out_and_so_are_its_other_doings(mpi):
    assert probe(mpi, "mpi_file", ALL + SMALL_BUFFER).records("region") == []


def test_internals_adds_mpis_io_and_never_the_tracers(mpi):
    trace = probe(mpi, "mpi_file", on("input-output", internals="yes") + SMALL_BUFFER)
    regions = trace.records("region", category="io")
    (written,) = [r for r in regions if r.get("path") == here("mpi.dat") and r.get("bytes")]
    call = trace.call("MPI_File_write_at")
    assert written["bytes"] == 777
    assert call["begin_ns"] <= written["begin_ns"] <= written["end_ns"] <= call["end_ns"]
    assert not [r for r in regions if r.get("path", "").startswith((here("trace"), "/proc/stat"))]


def allocator(name):
    found = [str(path) for path in Path("/usr/lib").glob(f"*/{name}")] if name else [""]
    return {"LD_PRELOAD": found[0]} if found else pytest.skip(f"{name} is not installed")


@pytest.mark.parametrize("library", ["", "libjemalloc.so.2"])
def test_large_allocations_and_their_frees(mpich, library):
    trace = probe(mpich, "memory", MEMORY, env=allocator(library))
    assert steps(trace, "memory", "bytes") == [
        ("malloc", 10000),
        ("free", 10000),
        ("calloc", 30000),
        ("realloc", 50000),
        ("free", 50000),
        ("posix_memalign", 70000),
        ("free", 70000),
    ]
    addresses = [address for _, address in steps(trace, "memory", "address")]
    assert addresses[0] == addresses[1] and addresses[3] == addresses[4]
    assert addresses[5] == addresses[6]


@pytest.mark.parametrize("library", ["", "libjemalloc.so.2"])
def test_operator_new_is_counted_once_and_may_throw(mpich, library):
    env = {**configure(MEMORY + on("callers", on("dynamic-memory", 1))), **allocator(library)}
    trace = mpich.trace(1, "allocating.cpp", env=env)
    made = [step for step in steps(trace, "memory", "bytes", "errno", "callers") if not step[2]]
    assert [step[:2] for step in made] == [
        (f"operator {name}[]", size) for size in (20000, 30000) for name in ("new", "delete")
    ]
    assert made[0][3][0]["line"] == line_of("allocating.cpp", "new")


def test_frees_are_recorded_only_when_asked(mpich):
    elements = on("dynamic-memory", on("alloc", threshold=40000), '<free enabled="no"/>')
    assert steps(probe(mpich, "memory", elements), "memory", "bytes") == [
        ("realloc", 50000),
        ("posix_memalign", 70000),
    ]


def test_system_calls_that_block_or_yield(mpich):
    trace = probe(mpich, "syscalls", on("syscall"))
    assert steps(trace, "syscall", "errno") == [
        *[("sched_yield", None)] * 5,
        ("usleep", None),
        ("poll", None),
        ("sem_timedwait", errno.ETIMEDOUT),
    ]
    sleep = trace.region("usleep")
    assert sleep["end_ns"] - sleep["begin_ns"] >= 20e6


def test_threads_are_created_named_and_joined(mpi):
    trace = probe(mpi, "threads", on("pthread"))
    assert steps(trace, "pthread", thread=0) == [("pthread_create",), ("pthread_join",)] * 2
    lives = trace.records("region", name="thread")
    assert [life["callers"][0]["function"] for life in lives] == ["worker"] * 2
    assert all(life["end_ns"] - life["begin_ns"] >= 30e6 for life in lives)
    names = [pick(mark, "thread", "label") for mark in trace.records("mark", name="thread name")]
    assert names == [(lives[0]["thread"], "first"), (lives[1]["thread"], "second")]


def test_locks_and_conditions_when_asked(mpich):
    trace = probe(mpich, "threads", on("pthread", on("locks")))
    counts = Counter(name.removeprefix("pthread_") for (name,) in steps(trace, "pthread"))
    assert counts == dict(
        create=2, join=2, thread=2, mutex_lock=4, mutex_unlock=4, cond_wait=2, cond_signal=2
    )
    assert len(set(steps(trace, "pthread", "address", name="pthread_mutex_lock"))) == 1


@pytest.mark.parametrize("scenario", ["posix", "memory", "threads", "syscalls"])
def test_probes_are_off_by_default(mpich, scenario):
    assert mpich.trace(1, "probed.c", scenario).records("region") == []


@pytest.mark.parametrize("elements, binding", [(MEMORY, "direct"), (IO, "hooked")])
def test_a_probe_that_is_off_is_not_in_the_way(mpich, elements, binding):
    assert probe(mpich, "bindings", elements).run.out == f"{binding}\ndone\n"


def test_callers_at_the_configured_depths_without_frame_pointers(mpi):
    depths = {"mpi": "1-3", "input-output": "1,3", "dynamic-memory": "2", "syscall": "1-2"}
    callers = on("callers", *(on(name, depth) for name, depth in depths.items()))
    trace = probe(mpi, "callers", ALL + callers, flags=["-O2", "-fomit-frame-pointer"])

    def chains(records):
        return [[pick(frame, "function", "line") for frame in r["callers"]] for r in records]

    def at(function, marker):
        return function, line_of("probed.c", marker)

    middle, ways = at("middle", "middle"), [at("one_way", "one"), at("other_way", "other")] * 3
    barrier = at("inner", "barrier")
    assert chains(trace.calls("MPI_Barrier")) == [[barrier, middle, way] for way in ways]
    assert chains(trace.records("region", name="fsync")) == [
        [at("inner", "fsync"), way] for way in ways
    ]
    assert chains(trace.records("region", name="malloc")) == [[middle]] * 6
    assert (
        chains(trace.records("region", name="sched_yield")) == [[at("inner", "yield"), middle]] * 6
    )


def test_a_call_that_is_left_by_a_jump_or_a_cancel_claims_no_bytes(mpich):
    trace = probe(mpich, "left", ALL)
    assert steps(trace, "io", "path", "bytes", name="read") == [("read", "pipe", None)] * 4
    jumped = trace.records("region", name="read", thread=0)
    assert [read["end_ns"] for read in jumped] == [None] * 3


def test_a_forked_child_records_nothing(mpich):
    trace = probe(mpich, "child", ALL)
    assert [region["name"] for region in trace.records("region")] == ["wait"]


def test_a_library_that_is_opened_later_is_probed(mpich):
    Path("late.c").write_text("#include <unistd.h>\nvoid save(void) { fdatasync(-1); }\n")
    run("cc", "-shared", "-fPIC", "late.c", "-o", "late.so")
    assert steps(probe(mpich, "plugin", IO, here("late.so")), "io") == [("fdatasync",)] * 2


def test_a_profile_says_that_it_has_no_probes(mpich):
    done = run(*mpich.traced(1, mpich.build("probed.c"), "posix"), env=configure(IO, "profile"))
    assert "the probes are off" in done.err and Trace("trace").records("region") == []


def test_io_with_callers_needs_little_stack_whatever_the_path(mpich):
    name = "n" * 250
    trace = probe(mpich, "stack_use", IO + on("callers", on("input-output", "1-3")), name)
    assert steps(trace, "io", "path")[:2] == [("open", here(name)), ("close", here(name))]
    assert int(trace.run.out.split()[0]) < 6144 or EXTRA_FLAGS  # sanitizers have larger frames


@BUILDS
def test_pointers_to_probed_functions_stay_equal(mpich, flags):
    assert steps(probe(mpich, "pointers", IO, flags=flags), "io") == [("fsync",), ("fdatasync",)]


@BUILDS
def test_scans_copies_and_temporary_files(mpich, flags):
    *found, temporary = steps(probe(mpich, "other_io", IO, flags=flags), "io", "path", "bytes")
    source, copy = here("in.txt"), here("out.txt")
    assert temporary[0] == "tmpfile" and found[2:] == [
        ("dprintf", source, 7),
        ("sendfile", copy, 5),
        ("copy_file_range", copy, 7),
        ("fopen", source, None),
        *[("fscanf", source, size) for size in (2, 4, 1)],
    ]


def test_a_block_that_shrinks_below_the_threshold_is_freed(mpich):
    assert steps(probe(mpich, "shrinks", MEMORY), "memory", "bytes") == [
        (name, size) for size in (20000, 30000) for name in ("malloc", "free")
    ]
