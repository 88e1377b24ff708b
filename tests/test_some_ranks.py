"""Any subset of the ranks may be preloaded, with any mix of settings."""

import os
import shutil
from pathlib import Path

import pytest
from harness import (
    BUILD,
    ENVIRONMENT,
    LIBRARY,
    PREFIX,
    Process,
    Trace,
    configure,
    on,
    optional_case,
    run,
)

PRELOAD = ["env", f"LD_PRELOAD={LIBRARY}"]
RUN = ["sysprof-run", "-o", "trace"]
UNTRACED = []


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No notice may be left in it."""
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setitem(ENVIRONMENT, "HOME", str(path))
    yield path
    assert not notices_in(path, ".", "/dev/shm")


def notices_in(*places):
    return [path for place in places for path in Path(place).glob(".sysprof-launch-*")]


def gather_on(mpi, *prefixes, **options):
    """One rank for each prefix."""
    program = [mpi.build("gather_by_hand.c"), "gather"]
    words = [word for prefix in prefixes for word in (":", "-n", 1, *prefix, *program)]
    return check_gathered(run(*mpi.command(1, *words[3:]), **options), len(prefixes))


def check_gathered(done, ranks):
    assert done.out == f"{sum(range(1001, 1000 + ranks))}\ndone\n"
    return done


def assert_traced(done, directory, wanted, absent):
    """`wanted` has a 1 for each traced rank."""
    trace = Trace(directory, status=3)
    assert trace.endings == ["finalize" if is_traced else "missing" for is_traced in wanted]
    assert trace.counts["MPI_Barrier"] == sum(wanted)
    (line,) = [message for message in done.messages if "not traced" in message]
    assert f" {absent} of {len(wanted)} " in line and line[9:] in trace.report["warnings"]


def assert_merged(directory, ranks):
    assert Path(directory, "manifest.pb").exists() and not Path(directory, "spool").exists()
    Trace(directory).assert_whole(messages=ranks - 1)


@pytest.mark.parametrize(
    "wanted, absent", [([0, 1], "0"), ([1, 0], "1"), ([0, 1, 0, 0, 1], "0, 2-3")], ids=str
)
def test_some_ranks_are_preloaded(mpi, wanted, absent):
    done = gather_on(mpi, *(RUN if is_traced else UNTRACED for is_traced in wanted))
    assert os.listdir() == ["trace"]
    assert_traced(done, "trace", wanted, absent)


@pytest.mark.parametrize("name", [optional_case(n) for n in ("openmpi5", "intel", "mvapich")])
def test_some_ranks_are_preloaded_on_other_mpis(find_mpi, name):
    assert_traced(gather_on(find_mpi(name), UNTRACED, RUN, RUN), "trace", [0, 1, 1], "0")


def test_open_mpi_exports_a_variable_to_its_first_program_only(openmpi):
    done = gather_on(openmpi, ["-x", f"LD_PRELOAD={LIBRARY}"], UNTRACED)
    (directory,) = os.listdir()
    assert_traced(done, directory, [1, 0], "1")


def test_ranks_with_different_directories_and_no_rank_0_make_one_trace(mpi):
    done = gather_on(mpi, UNTRACED, ["sysprof-run", "-o", "a"], ["sysprof-run", "-o", "b"])
    (directory,) = os.listdir()
    assert_traced(done, directory, [0, 1, 1], "0")


@pytest.mark.parametrize("site_rank", [0, 1])
def test_rank_0s_preset_holds(mpi, site_rank):
    prefixes = [[*PRELOAD, *(["SYSPROF_PRESET=site"] * (rank == site_rank))] for rank in range(2)]
    (message,) = gather_on(mpi, *prefixes).messages
    (directory,) = os.listdir()
    assert Path(directory, "manifest.pb").exists() == (site_rank == 1) != ("not merged" in message)
    Trace(directory).assert_whole(messages=1)


@pytest.mark.parametrize("off_rank", [0, 1])
def test_rank_0_decides_whether_the_job_is_traced(mpi, off_rank):
    Path("off.xml").write_text('<trace enabled="no"/>')
    prefixes = [[*RUN, *(["-c", "off.xml"] * (rank == off_rank))] for rank in range(2)]
    done = gather_on(mpi, *prefixes)
    if off_rank == 0:
        assert os.listdir() == ["off.xml"] and not done.messages
    else:
        assert_merged("trace", 2)


@pytest.mark.parametrize("broken_rank", [0, 1])
def test_a_rank_whose_backend_does_not_load(mpi, broken_rank):
    shutil.copytree(PREFIX, "prefix", ignore=shutil.ignore_patterns(f"backend-{mpi.name}.so"))
    prefixes = [RUN, RUN]
    prefixes[broken_rank] = ["prefix/bin/sysprof-run", *RUN[1:]]
    wanted = [int(rank != broken_rank) for rank in range(2)]
    assert_traced(gather_on(mpi, *prefixes), "trace", wanted, broken_rank)


def test_one_line_says_so_if_no_preloaded_rank_has_a_backend(mpi):
    shutil.copytree(PREFIX, "prefix", ignore=shutil.ignore_patterns(f"backend-{mpi.name}.so"))
    broken = ["prefix/bin/sysprof-run", *RUN[1:]]
    (message,) = gather_on(mpi, UNTRACED, broken, broken).messages
    assert "runs untraced" in message and "no backend" in message


def test_the_notices_go_if_the_job_is_ended_as_it_starts(mpich, home):
    ring = [mpich.build("basic.c"), "ring"]
    first = ["sh", "-c", 'echo $$ >pid; exec "$@"', "sh", *RUN, *ring]
    with Process(*mpich.command(1, *first, ":", "-n", 1, *ring)) as job:
        run("sh", "-c", f'until test -n "$(ls -A {home})"; do sleep 0.01; done; kill $(cat pid)')
        job.finish()
    assert job.returncode and not notices_in(home, ".", "/dev/shm")


@pytest.mark.parametrize("slow_rank", [0, 1])
@pytest.mark.parametrize("delay_ms", [optional_case(990), optional_case(1010), 2500])
def test_a_rank_that_is_slow_to_start_is_in_the_one_trace(mpich, slow_rank, delay_ms):
    tool = mpich.build("slow_start.c", "-shared", "-fPIC")
    prefixes = [PRELOAD, PRELOAD]
    prefixes[slow_rank] = ["env", f"LD_PRELOAD={LIBRARY}:{tool}", f"DELAY_MS={delay_ms}"]
    done = gather_on(mpich, *prefixes)
    (directory,) = os.listdir()
    assert "not traced" not in done.err
    Trace(directory).assert_whole(messages=1)


IN_A_CONTAINER = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]


@pytest.mark.parametrize(
    "options, wrapper", [(["-pmi-port"], []), ([], IN_A_CONTAINER)], ids=["port", "container"]
)
def test_two_jobs_that_start_together_do_not_answer_for_each_other(mpich, options, wrapper):
    tool = mpich.build("slow_start.c", "-shared", "-fPIC")
    program = [mpich.build("gather_by_hand.c"), "gather"]
    traced = [*wrapper, *PRELOAD, *program]
    slow = [*wrapper, "env", f"LD_PRELOAD={LIBRARY}:{tool}", "DELAY_MS=700", *program]
    launch = ["mpirun.mpich", "-genv", "UCX_TLS", "self,sysv", *options]
    if run(*launch, "-n", 2, *wrapper, *program, status=None).returncode:
        pytest.skip("MPICH cannot run in this way here, even untraced")
    with Process(*launch, "-n", 1, *traced, ":", "-n", 1, *slow) as first:
        run("sh", "-c", "until ls | grep -q sysprof; do sleep 0.01; done")
        check_gathered(run(*launch, "-n", 2, *traced), 2)
        first.finish()
    check_gathered(first, 2)
    for directory in os.listdir():
        assert_merged(directory, 2)
    assert len(os.listdir()) == 2


def test_ranks_that_their_launcher_does_not_name_send_nothing(mpich):
    hidden = [*IN_A_CONTAINER, "env", "-u", "HYDI_CONTROL_FD", "UCX_TLS=self,sysv"]
    if run(*IN_A_CONTAINER, "true", status=None).returncode:
        pytest.skip("namespaces are not allowed here")
    (message,) = gather_on(mpich, [*hidden, *RUN], [*hidden, *RUN]).messages
    assert "could not be sure" in message
    Trace("trace").assert_whole(messages=1)


def test_a_mistake_in_the_leaders_file_is_told_without_rank_0(mpich):
    Path("bad.xml").write_text("<trace")
    done = gather_on(mpich, UNTRACED, [*PRELOAD, "SYSPROF_CONFIG=bad.xml"])
    assert "bad.xml:1" in done.err and "recording with the defaults" in done.err


def srun_gather(slurm, mpi, *prefixes):
    program = f"{mpi.build('gather_by_hand.c')} gather"
    lines = ["mount -t tmpfs none /dev/shm", 'case "$SLURM_PROCID" in']
    lines += [f"{rank}) {prefix} {program} ;;" for rank, prefix in enumerate(prefixes)]
    # Each rank gets a /dev/shm of its own, as it would on a real node.
    script = ["unshare", "--mount", "sh", "-ec", "\n".join([*lines, "esac"])]
    env = {"OMPI_MCA_btl": "self,tcp", "UCX_TLS": "self,sysv"}
    env |= {"MPIR_CVAR_NOLOCAL": 1, "PMIX_MCA_gds": "hash"}
    return check_gathered(slurm.srun(mpi, len(prefixes), *script, env=env), len(prefixes))


@pytest.mark.parametrize("wanted, absent", [([0, 1, 1], "0"), ([1, 1, 0], "2")], ids=str)
def test_some_ranks_are_preloaded_under_slurm(slurm, mpi, wanted, absent):
    done = srun_gather(slurm, mpi, *("sysprof-run" if is_traced else "" for is_traced in wanted))
    (directory,) = os.listdir()
    assert_traced(done, directory, wanted, absent)


@pytest.mark.parametrize("elsewhere", ["", "cd other;"], ids=["one directory", "two"])
def test_rank_0s_settings_reach_another_node(slurm, mpi, elsewhere):
    os.mkdir("other")
    first = f"sysprof-run -o {Path('deep/er').resolve()} --preset minimal"
    srun_gather(slurm, mpi, first, f"{elsewhere} SYSPROF_PRESET=site LD_PRELOAD={LIBRARY}")
    assert sorted(os.listdir()) == ["deep", "other"] and not os.listdir("other")
    assert os.listdir("deep") == ["er"] and not Trace("deep/er").records("sample")
    assert_merged("deep/er", 2)


def test_ranks_that_mpirun_starts_in_a_step_and_outside_it_make_one_trace(mpi):
    in_job = [*PRELOAD, "SLURM_JOB_ID=7", "SYSPROF_PRESET=site"]
    gather_on(mpi, in_job, [*in_job, "SLURM_STEP_ID=0"])
    assert os.listdir() == ["sysprof-gather_by_hand-7"]
    Trace("sysprof-gather_by_hand-7").assert_whole(messages=1)


def test_no_directory_grows_with_the_ranks():
    run(BUILD / "bench/generate_spool", "trace", 1100, 1)
    assert max(len(folders + files) for _, folders, files in os.walk("trace")) < 520
    in_folders = Trace("trace").report
    for path in list(Path("trace/spool").glob("ranks-*/*")):  # as in version 1
        path.rename(Path("trace/spool", path.name))
    assert Trace("trace").report == in_folders and len(in_folders["ranks"]) == 1100


def test_the_roll_leaves_nothing_in_a_kept_spool(mpich):
    env = configure(on("merge", keep_mpits="yes"))
    gather_on(mpich, RUN, RUN, env=env)
    assert sorted(os.listdir("trace/spool")) == [
        "job", "may-warn", "nodes", "rank-0.spool", "rank-1.spool",
    ]  # fmt: skip
