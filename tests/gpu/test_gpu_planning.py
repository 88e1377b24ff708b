"""Planning against the real CUPTI, which needs no GPU for it, and nodes that have no driver."""

import json
import shutil
import sys

import pytest
from gpu_configs import (
    ACTIVE,
    EXCLUSIVE_ON_TURING,
    METRICS,
    WARP_GROUPS,
    WARP_STATES,
    kernels,
    profiler,
    section,
    write,
)
from harness import PREFIX, run


def plan(chip, file):
    found = json.loads(run("sysprof-avail", "--json", "--chip", chip, "-c", file).out)
    return found["gpu_groups"], {lack["name"]: lack["reason"] for lack in found["unavailable"]}


@pytest.mark.parametrize("chip", ["GH100", "a100", "GA102"])
def test_the_twelve_metrics_take_one_pass(toolkit, chip):
    assert plan(chip, profiler()) == ([METRICS], {})


def test_turing_samples_estimates_of_the_two_that_no_pass_holds(toolkit):
    groups, dropped = plan("TU102", profiler())
    assert groups == [[name.replace("dram__", "dramc__") for name in METRICS]]
    assert list(dropped) == METRICS[4:6] and all("even alone" in why for why in dropped.values())


def test_metrics_that_exclude_each_other_get_a_pass_each(toolkit):
    cycles, read = EXCLUSIVE_ON_TURING
    assert plan("TU102", profiler([cycles, read, ACTIVE])) == ([[cycles, ACTIVE], [read]], {})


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
    (found,) = [
        metric for metric in listed["available"] if metric["name"] == "pcie__read_bytes.sum"
    ]
    assert found["unit"] == "bytes" and "PCIe" in found["description"] and not listed["gpu_groups"]


def test_an_unknown_or_old_chip_is_refused(toolkit):
    assert "did you mean GH100?" in run("sysprof-avail", "--chip", "GH1OO", status=2).err
    assert "Turing or later" in run("sysprof-avail", "--chip", "V100", status=2).err


def test_a_module_that_does_not_load_is_explained(toolkit):
    shutil.copytree(PREFIX, "moved", ignore=shutil.ignore_patterns("backend-*"))
    write("moved/lib/sysprof-mpi/gpu-counters.so", "")
    assert "LD_LIBRARY_PATH" in run("moved/bin/sysprof-avail", "--chip", "GH100", status=1).err


def test_a_node_without_a_driver_gets_one_message_and_its_trace(mpi):
    if (
        run(
            sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')", status=None
        ).returncode
        == 0
    ):
        pytest.skip("this node has NVIDIA's driver")
    trace = mpi.trace(2, "basic.c", "ring", env={"SYSPROF_CONFIG": f"{profiler()}:{kernels()}"})
    (warning, _) = trace.run.messages
    assert "no NVIDIA driver" in warning and not (trace.directory / "gpu_metrics.pb").exists()
    trace.assert_whole()
