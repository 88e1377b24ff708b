"""The readers of /proc and /sys, on trees that stand in for nodes that are not at hand."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from harness import BUILD

PAGE = os.sysconf("SC_PAGE_SIZE")
RAPL = "sys/class/powercap/intel-rapl:0"
PORT = "sys/class/infiniband/mlx5_0/ports/1/counters"


class Node:
    def __init__(self):
        self.series, self.lacks, self.process = [], [], None

    def write(self, files):
        for name, text in files.items():
            path = Path("root", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n" if text != "" else "")

    def sample(self, files, *options):
        """Changes the files, and returns the next round's values by metric and device."""
        self.write(files)
        if self.process:
            self.process.stdin.write(b"\n")
        else:
            command = [BUILD / "tests/programs/sample_tree", Path("root").resolve(), *options]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
            )
        output, values = b"", {}
        while not output.endswith(b"end\t\t\0"):
            more = self.process.stdout.read(1 << 16)
            assert more, "the samplers crashed"
            output += more
        for kind, first, second in (
            r.split("\t", 2) for r in output.decode(errors="replace").split("\0")[:-1]
        ):
            if kind == "series":
                self.series.append((first, second) if second else first)
            elif kind == "sample":
                values[self.series[int(first) - 1]] = float(second)
            elif kind == "lack":
                self.lacks.append(first)
        return values


@pytest.fixture
def node():
    node = Node()
    yield node
    node.process.communicate()
    assert node.process.returncode == 0


def cpus(cores):
    """Each core is its number and its columns. The line of interrupts is as long as a real one."""
    total = " ".join(str(sum(column)) for column in zip(*cores.values()))
    lines = [f"cpu{number} {' '.join(map(str, columns))}" for number, columns in cores.items()]
    return {"proc/stat": "\n".join([f"cpu  {total}", *lines, "intr 9" + " 0" * 9000, "ctxt 5"])}


def disks(**counts):
    lines = [
        f" 259 {n:7} {name} {' '.join(map(str, c))}" for n, (name, c) in enumerate(counts.items())
    ]
    return {
        "proc/diskstats": "\n".join(lines),
        **{f"sys/block/{n}/device": 1 for n in counts if n[:2] == "sd" and n[-1] > "9"},
    }


def stat(pid, name, state="S", faults=0, ticks=0, pages=0):
    fields = [
        state,
        1,
        1,
        1,
        0,
        -1,
        4194560,
        faults,
        0,
        0,
        0,
        ticks,
        0,
        0,
        0,
        -100,
        -20,
        1,
        0,
        5,
        9,
        pages,
        2**64 - 1,
    ]
    return {f"proc/{pid}/stat": f"{pid} ({name}) {' '.join(map(str, fields))}"}


def test_a_node_of_256_cores(node):
    def at(second):
        return cpus(
            {
                n: [second * (n % 101), 0, 0, second * (100 - n % 101), 0, 0, 0, 0, 0, 0]
                for n in range(256)
            }
        )

    clocks = {
        f"sys/devices/system/cpu/cpu{n}/cpufreq/scaling_cur_freq": 2000000 + n for n in range(256)
    }
    first = node.sample(at(0) | clocks)
    assert [first["node.core.frequency_hz", f"cpu{n}"] for n in range(256)] == [
        2e9 + 1000 * n for n in range(256)
    ]
    rounds = [node.sample(at(second)) for second in range(1, 9)]
    assert [r["node.cpu.busy_pct"] for r in rounds] == [
        pytest.approx(sum(n % 101 for n in range(256)) / 256)
    ] * 8
    assert [rounds[-1]["node.core.busy_pct", f"cpu{n}"] for n in range(256)] == [
        n % 101 for n in range(256)
    ]
    assert ("node.core.busy_pct", "cpu0") not in rounds[0]


def test_listed_cores_and_one_that_goes_offline(node):
    node.sample(cpus({n: [0, 0, 0, 0] for n in range(8)}), "system@cpus", "1-3,7")
    values = node.sample(cpus({n: [25, 0, 25, 50] for n in range(8) if n != 2}))
    assert {k[1]: v for k, v in values.items() if k[0] == "node.core.busy_pct"} == {
        "cpu1": 50,
        "cpu3": 50,
        "cpu7": 50,
    }


def test_cpu_states_add_up_and_time_that_steps_back_gives_no_sample(node):
    node.sample(cpus({0: [0, 0, 0, 0, 50, 0, 0, 0, 0, 0]}))
    values = node.sample(cpus({0: [30, 10, 20, 20, 60, 4, 6, 25, 30, 0]}))
    states = ("user", "system", "irq", "idle", "iowait", "steal", "busy")
    assert [values[f"node.cpu.{state}_pct"] for state in states] == [40, 20, 10, 20, 10, 20, 70]
    assert node.sample(cpus({0: [80, 10, 20, 80, 50, 4, 6, 25, 0, 0]}))["node.cpu.iowait_pct"] == 0
    assert "node.cpu.busy_pct" not in node.sample(cpus({0: [90, 10, 20, 70, 50, 4, 6, 25, 0, 0]}))


def test_an_old_kernel(node):
    """No MemAvailable or pressure, a short line for a partition, no space after an interface."""

    def at(second):
        return {
            **disks(
                sda=[0, 0, 0, 0, 10 * second, 0, 80 * second, 0, 0, 500 * second, 2500 * second],
                sda1=[1, 2, 3, 4],
            ),
            "proc/meminfo": "MemTotal: 1000 kB\nMemFree: 100 kB\nBuffers: 50 kB\n"
            "SwapCached: 9 kB\nCached: 250 kB",
            "proc/net/dev": f"Inter-|\n face |\n  eth0:{12345678900 + 700 * second}" + " 1" * 15,
            "sys/class/net/eth0/device": 1,
            "proc/loadavg": "12.05 1.00 1.00 3/136 7071",
            "proc/self/schedstat": "0 0 0",
        }

    node.sample(at(0))
    values = node.sample(at(1))
    assert values["node.memory.used_bytes"] == 600 * 1024 and values["node.load.average"] == 12.05
    assert values["disk.write_bytes_per_s"] == 80 * 512 and values["disk.writes_per_s", "sda"] == 10
    assert (values["disk.busy_pct", "sda"], values["disk.queue_depth", "sda"]) == (50, 2.5)
    assert values["network.receive_bytes_per_s"] == 700
    assert "pressure" in node.lacks and "process.cpu_wait_pct" not in values


def test_pressure(node):
    def at(us):
        means = "avg10=0.00 avg60=0.00 avg300=0.00"
        text = f"some {means} total={us}\nfull {means} total={us // 2}"
        return {"proc/pressure/cpu": text.split("\n")[0], "proc/pressure/io": text}

    node.sample(at(0))
    assert {k: v for k, v in node.sample(at(300000)).items() if "pressure" in k[0]} == {
        ("node.pressure.some_pct", "cpu"): 30,
        ("node.pressure.some_pct", "io"): 30,
        ("node.pressure.full_pct", "io"): 15,
    }


@pytest.mark.parametrize(
    "line, top, names, cache",
    [
        ("0::", "sys/fs/cgroup", ("memory.max", "memory.current"), ""),
        (
            "7:memory:",
            "sys/fs/cgroup/memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes"),
            "total_",
        ),
    ],
)
def test_the_cgroup_with_the_limit_is_the_one_shown(node, line, top, names, cache):
    files = {"proc/self/cgroup": f"1:cpu:/other\n{line}/job/task"}
    for group, numbers in (
        ("job", (8000, 5000)),
        ("job/task", (2**63 - 4096 if cache else "max", 70)),
    ):
        files |= {f"{top}/{group}/{name}": number for name, number in zip(names, numbers)}
    values = node.sample(
        files
        | {f"{top}/job/memory.stat": f"anon 1\n{cache}inactive_file 300\n{cache}active_file 200"}
    )
    assert [values[f"cgroup.memory.{part}_bytes"] for part in ("limit", "used", "cached")] == [
        8000,
        5000,
        500,
    ]


def test_counters_that_wrap_are_followed_and_those_that_reset_or_stick_are_not(node):
    def at(microjoules, busy_ms, sectors, words):
        return disks(sda=[0, 0, sectors, 0, 0, 0, 0, 0, 0, busy_ms, busy_ms]) | {
            f"{RAPL}/energy_uj": microjoules,
            f"{RAPL}:0/energy_uj": 0,
            f"{PORT}/port_xmit_data": words,
        }

    names = {
        f"{RAPL}/name": "package-0",
        f"{RAPL}:0/name": "dram",
        f"{RAPL}/max_energy_range_uj": 262143328850,
    }
    node.sample(names | at(262143328850 - 40000000, 2**32 - 100, 1000, 2**32 - 1001))
    wrapped = node.sample(at(60000000, 200, 1002, 2**32 - 501))
    assert (wrapped["node.power_w", "package-0"], wrapped["node.energy_j", "package-0"]) == (
        100,
        pytest.approx(100),
    )
    assert wrapped["node.power_w", "package-0/dram"] == 0
    assert (wrapped["disk.busy_pct", "sda"], wrapped["disk.read_bytes_per_s"]) == (30, 1024)
    assert wrapped["infiniband.transmit_bytes_per_s", "mlx5_0:1"] == 2000
    reset = node.sample(at(5, 3, 4, 2**32 - 1))
    for unknown in (
        ("node.power_w", "package-0"),
        ("disk.busy_pct", "sda"),
        "disk.read_bytes_per_s",
        ("infiniband.transmit_bytes_per_s", "mlx5_0:1"),
    ):
        assert unknown not in reset
    assert node.sample(at(5, 13, 5, 2**32 - 1))["disk.read_bytes_per_s"] == 512


def test_a_disk_that_vanishes_and_another_that_takes_its_name(node):
    def reading(sectors):
        return [0, 0, sectors] + [0] * 14

    node.sample(disks(sda=reading(0), sdb=reading(0), sdb1=reading(0), loop0=reading(0)))
    both = node.sample(disks(sda=reading(1), sdb=reading(2), sdb1=reading(2), loop0=reading(9)))
    assert both["disk.read_bytes_per_s"] == 3 * 512
    one = node.sample(disks(sdb=reading(4)))
    assert one["disk.read_bytes_per_s"] == 2 * 512 and ("disk.read_bytes_per_s", "sda") not in one
    back = node.sample(disks(sda=reading(10**6), sdb=reading(6)))
    assert "disk.read_bytes_per_s" not in back and ("disk.read_bytes_per_s", "sda") not in back


@pytest.mark.parametrize("name", ["a b", "(sd-pam)", ") R 1 2 (", "two\nlines", ""])
def test_a_process_may_have_any_name(node, name):
    first = node.sample(
        stat(7, name, pages=3) | stat(2, "kthreadd"),
        "system/process",
        "7\tit",
        "system@all-processes",
        "yes",
    )
    assert {k[1]: v for k, v in first.items() if k[0] == "node.process.rss_bytes"} == {
        f"{name} (PID 7)": 3 * PAGE
    }
    values = node.sample(stat(7, name, faults=40, ticks=25, pages=5))
    assert [
        values[f"process.{m}", "it"] for m in ("cpu_pct", "minor_faults_per_s", "rss_bytes")
    ] == [25, 40, 5 * PAGE]


@pytest.mark.parametrize("ending", [{"proc/7/stat": ""}, stat(7, "a", "Z")], ids=["gone", "zombie"])
def test_a_process_that_ends_has_no_more_samples(node, ending):
    def threads(**counts):
        lines = "voluntary_ctxt_switches:\t{}\nnonvoluntary_ctxt_switches:\t0"
        return {
            f"proc/7/task/{tid[1:]}/status": lines.format(n) if n else ""
            for tid, n in counts.items()
        }

    status = {"proc/7/status": "Threads:\t2\nCpus_allowed_list:\t0-63,128,192-255"}
    first = node.sample(stat(7, "a") | status | threads(t7=5, t8=900), "system/process", "7\t")
    assert first["process.allowed_cpus", "PID 7: 0-63,128,192-255"] == 129
    assert node.sample(threads(t7=8, t8=0, t9=4))["process.blocked_per_s", "PID 7"] == 7
    for files in (ending, stat(7, "another", ticks=99)):
        assert not [key for key in node.sample(files) if "PID 7" in key[1]]


def test_garbled_files_do_no_harm(node):
    files = cpus({0: [1] * 10, 1: [2] * 10}) | disks(sda=[3] * 17) | stat(7, "a")
    files |= {
        "proc/meminfo": "MemTotal: 9 kB\nMemAvailable: 1 kB",
        "proc/loadavg": "1.00",
        "proc/pressure/cpu": "some total=1",
    }
    files |= {"proc/net/dev": "lo:" + " 1" * 16, "proc/7/status": "Cpus_allowed_list:\t0-3,5"}
    files["proc/stat"] = files["proc/stat"][:120]
    node.sample(files, "system/process", "7\t")
    chance = random.Random(1)
    for _ in range(200):
        garbled = {
            name: "".join(
                chance.choice(["", " ", "\n", "9" * 25, ")", "-"]) if chance.random() < 0.03 else c
                for c in str(text)
            )
            for name, text in files.items()
        }
        values = node.sample(garbled)
        assert all(value >= 0 for value in values.values())
        assert all(value <= 100 for key, value in values.items() if "busy_pct" in str(key))


def test_a_disks_own_file_serves_while_it_lasts(node):
    own, rest = "sys/class/block/sda/stat", " 0" * 14
    node.sample(disks(sda=[0] * 17) | {own: f"       0 0 0{rest}"})
    assert node.sample({own: f"12345678 0 2{rest}"})["disk.read_bytes_per_s", "sda"] == 1024
    assert node.sample(disks(sda=[0, 0, 5] + [0] * 14) | {own: ""})["disk.read_bytes_per_s"] == 1536


def test_a_wait_that_is_counted_late_is_spread_over_the_next_samples(node):
    waits = [
        node.sample({"proc/self/schedstat": f"1 {ns} 1"}).get("process.cpu_wait_pct")
        for ns in (0, 0, *[2500000000] * 4)
    ]
    assert waits == [None, 0, 100, 100, 50, 0]
