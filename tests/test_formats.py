"""Every released format still opens. A fixture has a spool, its set, and what that exported as."""

import json
import shutil
import struct
from pathlib import Path

import pytest
from constructed import crc32c
from harness import ROOT, Trace, run

FIXTURES = sorted(path.parent for path in (ROOT / "tests/fixtures").glob("*/*/expected.jsonl"))

# A later merger may fit clocks better, and the traced program is not here to give lines.
FROM_MERGING = {"function", "file", "line", "start_unix_s", "waited_for", "callers", "frames"}


@pytest.mark.parametrize("part", ["set", "spool"])
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_released_format_opens_whole(fixture, part):
    left_out = ["spool"] if part == "set" else [path.name for path in fixture.glob("*.pb")]
    shutil.copytree(fixture, "trace", ignore=shutil.ignore_patterns(*left_out))
    expected = [json.loads(line) for line in (fixture / "expected.jsonl").read_text().splitlines()]
    trace = Trace("trace")
    for kind in {record["type"] for record in expected} - ({"clock"} if part == "spool" else set()):
        then, now = [record for record in expected if record["type"] == kind], trace.records(kind)
        assert len(now) == len(then)
        for old, new in zip(then, now):
            keys = [k for k in old if part == "set" or not (k in FROM_MERGING or k.endswith("_ns"))]
            assert {key: new[key] for key in keys} == {key: old[key] for key in keys}
    assert trace.endings == ["killed" if fixture.name == "killed" else "finalize"] * 2


@pytest.mark.parametrize(
    "name, version, trailer", [("manifest.pb", b"mpi\x10", 9), ("spool/job", b"sysprofJ", 4)]
)
def test_a_newer_format_is_refused_by_name(name, version, trailer):
    ignored = "spool" if name == "manifest.pb" else "*.pb"
    shutil.copytree(
        ROOT / "tests/fixtures/version-1/finished", "trace", ignore=shutil.ignore_patterns(ignored)
    )
    data = Path("trace", name).read_bytes().replace(version + b"\x01", version + b"\x63", 1)
    Path("trace", name).write_bytes(data[:-4] + struct.pack("<I", crc32c(data[:-trailer])))
    assert "format version 99" in run("sysprof-report", "trace", status=1).err
