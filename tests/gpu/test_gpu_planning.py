"""Planning against the real CUPTI, which needs no GPU for it, and nodes that have no driver."""

import ctypes.util
import json
import shutil

import pytest
from gpu_configs import ACTIVE, METRICS, WARP_GROUPS, WARP_STATES, kernels, profiler, section
from harness import PREFIX, run


def plan(chip, file):
    found = json.loads(run("sysprof-avail", "--json", "--chip", chip, "-c", file).out)
    return found["gpu_groups"], {lack["name"]: lack["reason"] for lack in found["unavailable"]}


@pytest.mark.parametrize("chip, passes", [("GH100", 1), ("a100", 1), ("GA102", 1), ("TU102", 2)])
def test_the_twelve_metrics_take_the_fewest_passes(toolkit, chip, passes):
    groups, dropped = plan(chip, profiler())
    assert len(groups) == passes and sorted(sum(groups, [])) == sorted(METRICS) and not dropped
    for group in groups:
        assert plan(chip, profiler(group))[0] == [group]


def test_a_sections_groups_take_one_pass_each(toolkit):
    assert plan("GH100", section()) == (WARP_GROUPS, {})


def test_warp_states_that_come_without_groups_are_dealt_into_some(toolkit):
    groups, _ = plan("GH100", profiler([ACTIVE, *WARP_STATES, WARP_STATES[0]]))
    assert groups[0] == [ACTIVE] and 2 < len(groups) <= 6
    assert sorted(sum(groups[1:], [])) == sorted(WARP_STATES)


def test_a_section_keeps_to_its_architectures(toolkit):
    groups, dropped = plan("GA100", section())
    ((names, reason),) = dropped.items()
    assert groups == [] and names.split(", ") == WARP_STATES and "GA100, which is 8.0" in reason


def test_what_a_chip_lacks_is_dropped_by_name(toolkit):
    groups, dropped = plan("AD102", profiler())
    assert dropped == {name: "AD102 lacks it" for name in METRICS if name.startswith("nvl")}
    assert sorted(sum(groups, []) + list(dropped)) == sorted(METRICS)


@pytest.mark.parametrize(
    "typed, meant",
    [
        (ACTIVE.replace("active", "actve", 1), ACTIVE),
        (ACTIVE.replace("sustained", "sustaned"), ACTIVE),
        ("sm__cycles_active", "sm__cycles_active.avg"),
        ("smsp__warps_issue_stalled_barier.avg", WARP_STATES[0]),
        ("PCIE__READ_BYTES.SUM", "pcie__read_bytes.sum"),
    ],
)
def test_a_misspelt_metric_gets_a_suggestion(toolkit, typed, meant):
    groups, dropped = plan("GH100", profiler([typed, METRICS[-1], "%s" * 400]))
    assert groups == [METRICS[-1:]] and dropped[typed].endswith(f"did you mean {meant}?")


def test_a_chips_metrics_are_listed_with_units(toolkit):
    listed = json.loads(run("sysprof-avail", "--json", "--chip", "H100").out)
    (found,) = [metric for metric in listed["available"] if metric["name"] == "pcie__read_bytes.sum"]
    assert found["unit"] == "bytes" and "PCIe" in found["description"] and not listed["gpu_groups"]


def test_an_unknown_or_old_chip_is_refused(toolkit):
    assert "did you mean GH100?" in run("sysprof-avail", "--chip", "GH1OO", status=2).err
    assert "Turing or later" in run("sysprof-avail", "--chip", "V100", status=2).err


def test_an_install_without_cupti_says_so():
    shutil.copytree(PREFIX, "bare", ignore=shutil.ignore_patterns("gpu-*.so", "backend-*"))
    assert "--with-cuda" in run("bare/bin/sysprof-avail", "--chip", "GH100", status=1).err


def test_a_node_without_a_driver_gets_one_message_and_its_trace(mpi):
    if ctypes.util.find_library("cuda"):
        pytest.skip("this node has NVIDIA's driver")
    trace = mpi.trace(2, "basic.c", "ring", env={"SYSPROF_CONFIG": f"{profiler()}:{kernels()}"})
    (warning, _) = trace.run.messages
    assert "no NVIDIA driver" in warning and not (trace.directory / "gpu_metrics.pb").exists()
    trace.assert_whole()
