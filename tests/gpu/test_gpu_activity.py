"""Kernels, copies and the calls that start them, against the stand-in; and the hardware check."""

import sys
from collections import Counter
from pathlib import Path

import pytest
from gpu_build import HERE
from gpu_configs import ACTIVE, kernels, profiler
from harness import configure, on, pick, run

FIRST = "0000:a0:00.0"
COMPUTE, STREAM = "compute(float*)", "stream(float*, unsigned long)"


def names(trace, category):
    return Counter(region["name"] for region in trace.records("region", category=category))


@pytest.mark.parametrize("twist", ["", "early", "exit"])
def test_work_is_linked_to_the_call_that_launched_it(stand_in, twist):
    trace = stand_in.trace(kernels(), rounds=2, twist=twist, ranks=1, status=None)
    assert not trace.warnings
    assert names(trace, "gpu") == {
        COMPUTE: 3,
        STREAM: 3,
        "touch(float*, unsigned long)": 1,
        "copy to device": 2,
        "fill": 1,
        "migrate to device": 1,
    }
    assert names(trace, "cuda") == {
        "cudaLaunchKernel": 7,
        "cudaMemcpy": 2,
        "cudaMemset": 1,
        "cudaDeviceSynchronize": 9,
        "cudaMalloc": 1,
        "cudaMallocHost": 1,
        "cudaMallocManaged": 1,
    }
    assert names(trace, "user") == dict.fromkeys(["idle", "compute", "memory", "copy"], 1)
    calls = {call["correlation"]: call for call in trace.records("region", category="cuda")}
    for kernel in trace.records("region", name=COMPUTE):
        launch = calls[kernel["correlation"]]
        assert launch["name"] == "cudaLaunchKernel" and launch["begin_ns"] < kernel["begin_ns"]
        assert pick(kernel, "device", "stream", "thread") == (FIRST, 7, 0)
        assert kernel["end_ns"] - kernel["begin_ns"] == pytest.approx(10e6, rel=1e-3)
    waits = trace.records("region", category="gpu_sync", name="wait for device", device=FIRST)
    assert [calls[wait["correlation"]]["name"] for wait in waits] == ["cudaDeviceSynchronize"] * 9
    assert {copy["bytes"] for copy in trace.records("region", name="copy to device")} == {64 << 20}
    assert pick(trace.region("migrate to device"), "bytes", "device") == (4 << 20, FIRST)


def test_work_that_is_launched_in_a_pause_is_left_out(stand_in):
    trace = stand_in.trace(kernels(), rounds=2, twist="pause")
    assert pick(names(trace, "gpu"), COMPUTE, STREAM, "copy to device") == (3, 1, 2)
    assert not trace.warnings


def test_migrations_can_be_had_alone(stand_in):
    trace = stand_in.trace(configure(on("gpu", unified_memory="yes"))["SYSPROF_CONFIG"])
    assert [pick(r, "name", "device") for r in trace.records("region")] == [
        ("migrate to device", FIRST)
    ]


@pytest.mark.parametrize(
    "fault, message, is_complete",
    [
        ("silence", "trace once without gpu/metric", False),
        ("dropped", "dropped some records", False),
        ("subscribed", "another profiler in the process", True),
        ("migrations", "only without MPS", True),
    ],
)
def test_missing_records_are_explained(stand_in, fault, message, is_complete):
    trace = stand_in.trace(profiler([ACTIVE]), kernels(), faults=fault)
    assert [message in warning for warning in trace.warnings] == [True]
    assert trace.report["complete"] == is_complete and trace.values(ACTIVE)


def test_on_a_real_gpu(toolkit):
    if not Path("/dev/nvidiactl").exists():
        pytest.skip("the hardware check needs a GPU")
    phases = toolkit.build_phases(Path.cwd())
    done = run(
        sys.executable,
        "-B",
        HERE / "gpu_check.py",
        phases,
        "mpirun.openmpi",
        status=None,
        timeout=600,
    )
    if done.returncode == 77:
        pytest.skip("the hardware check found no GPU")
    assert done.returncode == 0, done.out + done.err
