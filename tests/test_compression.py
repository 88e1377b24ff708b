"""A compressed set holds the same as a plain one."""

import shutil
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Trace, configure, on, run, the_set

FIXTURES = sorted(path.parent for path in (ROOT / "tests/fixtures").glob("*/*/spool"))


def assert_compression_changes_nothing():
    """Returns the sizes of events.pb."""
    records, sizes = [], []
    for flags in ([], ["--compress"]):
        run("sysprof-merge", *flags, "trace")
        first, *rest = Trace("trace").export()
        records.append(rest)
        sizes.append(Path("trace/events.pb").stat().st_size)
    assert records[0] == records[1] and first["type"] == "trace"
    return sizes


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_every_kind_of_record_comes_back(fixture):
    shutil.copytree(fixture / "spool", "trace/spool")
    assert_compression_changes_nothing()


def test_many_blocks_come_back_whoever_merges_them():
    run(BUILD / "bench/generate_spool", "trace", 3, 1000, "late")
    plain, compressed = assert_compression_changes_nothing()
    assert compressed < plain / 2
    first = the_set("trace")
    run("sysprof-merge", "-j", 3, "--compress", "trace")
    assert the_set("trace") == first


def test_the_job_compresses_and_damage_costs_only_part(mpich):
    env = configure(on("storage", on("compression")))
    mpich.trace(2, "basic.c", "ring", 20000, env=env).assert_whole(messages=40000)
    whole, events = Trace("trace").records("message"), Path("trace/events.pb")
    decode = f"protoc -I{ROOT}/proto --decode=sysprof.Trace sysprof.proto <{events} | head -c 99999"
    assert "compressed {" in run("sh", "-c", decode).out

    with events.open("r+b") as file:
        file.seek(events.stat().st_size // 5)
        file.write(b"sixteen new ones")
    damaged = Trace("trace", status=3)
    assert any("events.pb" in warning for warning in damaged.report["warnings"])
    left = damaged.records("message")
    assert len(left) > len(whole) / 2 and {*map(repr, left)} <= {*map(repr, whole)}


def test_a_set_without_its_spool_is_not_said_to_be_compressed(halo_trace):
    shutil.rmtree(halo_trace / "spool")
    assert "needs its spool" in run("sysprof-merge", "--compress", halo_trace, status=1).err
