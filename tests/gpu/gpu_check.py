"""The hardware check. Usage: gpu_check.py PHASES MPIEXEC [DIRECTORY]

It needs sysprof on PATH, and leaves its traces in DIRECTORY. It exits 77 if there is no GPU.
"""

import bisect
import json
import os
import subprocess
import sys

import gpu_configs as configs

NO_GPU = 77
ROUNDS = 20
MAX_SKEW_NS = 200_000
MAX_SLOWDOWN = 0.02


class Records:
    def __init__(self, directory):
        self.samples, self.regions = {}, []
        command = ["sysprof-export", "--format", "jsonl", str(directory)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as export:
            for record in map(json.loads, export.stdout):
                if record["type"] == "sample":
                    key = record["metric"], record["device"]
                    self.samples.setdefault(key, []).append((record["time_ns"], record["value"]))
                elif record["type"] == "region" and record["rank"] == 0:
                    self.regions.append(record)
        used = [region["device"] for region in self.regions if region["category"] == "gpu"]
        self.device = used[0] if used else None

    def series(self, metric):
        """On the GPU that did the work, or on the first if no kernel was recorded."""
        found = [
            rows
            for (name, device), rows in self.samples.items()
            if name == metric and self.device in (None, device)
        ]
        return found[0] if found else []

    def between(self, metric, begin_ns, end_ns):
        rows = self.series(metric)
        return rows[bisect.bisect(rows, (begin_ns,)) : bisect.bisect(rows, (end_ns,))]

    def phase(self, name):
        return next(r for r in self.regions if (r["category"], r["name"]) == ("user", name))

    def mean(self, metric, name):
        phase = self.phase(name)
        rows = self.between(metric, phase["begin_ns"], phase["end_ns"])
        return sum(value for _, value in rows) / len(rows) if rows else float("nan")

    def inside(self, name, category):
        phase = self.phase(name)
        return [
            region
            for region in self.regions
            if region["category"] == category
            and phase["begin_ns"] < region["begin_ns"] < phase["end_ns"]
        ]


def judge_phases(records):
    """Each judge yields whether a thing holds, and what was measured."""
    for metric, high_in, least in (
        (configs.ACTIVE, ("compute", "memory"), 30),
        (configs.DRAM_READ, ("memory",), 5),
        (configs.PCIE_READ, ("copy",), 1e9),
    ):
        means = {name: records.mean(metric, name) for name in ("idle", "compute", "memory", "copy")}
        high = min(means[name] for name in high_in)
        rises = high >= least and all(
            4 * means[name] < high for name in means if name not in high_in
        )
        shown = ", ".join(f"{name} {mean:.3g}" for name, mean in means.items())
        yield rises, f"{metric} rises in {' and '.join(high_in)}: {shown}"


def edge_ns(records, near_ns, rises):
    """From the busy time within 1.5 ms, which places an edge inside its sample."""
    rows = records.between(configs.ANY_ACTIVE, near_ns - 1_500_000, near_ns + 1_500_000)
    peak = max((value for _, value in rows), default=0)
    if len(rows) < 2 or not peak:
        return float("inf")
    busy_ns = sum((now - last) * value / peak for (last, _), (now, value) in zip(rows, rows[1:]))
    return rows[-1][0] - busy_ns if rises else rows[0][0] + busy_ns


def judge_alignment(records):
    skews = [
        abs(edge_ns(records, kernel[key], key == "begin_ns") - kernel[key])
        for kernel in records.inside("compute", "gpu")
        for key in ("begin_ns", "end_ns")
    ]
    worst = max(skews, default=float("inf"))
    yield (
        worst <= MAX_SKEW_NS,
        f"samples line up with {len(skews)} kernels' edges: {worst / 1e3:.0f} us at worst",
    )


def judge_activity(records, rounds):
    calls = {r["correlation"] for r in records.regions if r["category"] == "cuda"}
    for phase, name in ("compute", "compute("), ("memory", "stream("), ("copy", "copy to device"):
        found = [r for r in records.inside(phase, "gpu") if r["name"].startswith(name)]
        linked = sum(work.get("correlation") in calls for work in found)
        yield (
            len(found) == linked == rounds,
            f"{phase}: {len(found)} of {rounds} recorded, {linked} linked to their calls",
        )
    moved = sum(r["bytes"] for r in records.regions if r["name"] == "migrate to device")
    yield moved > 0, f"unified memory migrates: {moved} bytes"
    yield bool(records.series("gpu.memory.used_bytes")), "NVML gives samples"


def judge_warp_states(records):
    found = sum(bool(records.series(name)) for name in configs.WARP_STATES)
    yield found == len(configs.WARP_STATES), f"one run gives {found} of the 15 warp states"


def judge_slowdown(untraced_s, traced_s):
    slowdown = min(traced_s) / min(untraced_s) - 1
    yield (
        slowdown < MAX_SLOWDOWN,
        f"the busy phases take {slowdown:+.2%} longer, best of {len(traced_s)}",
    )


def main(phases, mpiexec, directory="."):
    phases = os.path.abspath(phases)
    os.makedirs(directory, exist_ok=True)
    os.chdir(directory)
    replace = configs.write("replace.xml", '<trace><merge enabled="yes" overwrite="yes"/></trace>')

    def run(trace=None, *files):
        flags = [word for file in (*files, replace) for word in ("-c", file)]
        tracer = ["sysprof-run", "-o", trace, *flags] if trace else []
        done = subprocess.run(
            [mpiexec, "-n", "2", *tracer, phases, str(ROUNDS)], stdout=subprocess.PIPE, timeout=120
        )
        if done.returncode == NO_GPU:
            print("skipped: there is no GPU")
            sys.exit(NO_GPU)
        done.check_returncode()
        return float(done.stdout)

    times = [(run(), run("sampled", configs.profiler(), configs.kernels())) for _ in range(3)]
    run("states", configs.section())
    records = Records("sampled")
    verdicts = [
        *judge_phases(records),
        *judge_alignment(records),
        *judge_activity(records, ROUNDS),
        *judge_warp_states(Records("states")),
        *judge_slowdown(*zip(*times)),
    ]
    for holds, text in verdicts:
        print("ok    " if holds else "FAILED", text)
    return 0 if all(holds for holds, _ in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else __doc__)
