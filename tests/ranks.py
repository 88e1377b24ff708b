"""Watches and signals the ranks of programs that use progress.h."""

import contextlib
import os
import struct
from pathlib import Path

import pytest
from harness import run, wait_until


def progress(rank):
    """Its PID, its finished steps, and whether it is ready."""
    path = Path(f"progress.{rank}")
    data = path.read_bytes() if path.exists() else b""
    return struct.unpack("3q", data) if len(data) == 24 else (0, 0, 0)


def await_ready(ranks):
    wait_until(lambda: all(progress(rank)[2] for rank in range(ranks)))
    return [progress(rank)[0] for rank in range(ranks)]


def await_steps(steps):
    wait_until(lambda: progress(0)[1] >= steps, pause=0.001)


def send_signal(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def await_death(ranks):
    def is_dead(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] == "Z"
        except OSError:
            return True

    wait_until(lambda: all(is_dead(progress(rank)[0]) for rank in range(ranks)))


def with_mounts(script):
    """A command that runs `script` where its mounts are its own."""
    private = ["unshare", "--mount"] + (["--map-root-user"] if os.geteuid() else [])
    if run(*private, "mount", "-t", "tmpfs", "none", ".", status=None).returncode:
        pytest.skip("mount namespaces are not allowed here")
    return [*private, "sh", "-ec", script]


def on_a_network_file_system(script):
    """ramfs, in net/, stands in for NFS or Lustre. The buffers then go to the node's /dev/shm,
    which is lost when the script ends."""
    return with_mounts(
        f"mkdir net; mount -t ramfs none net; mount -t tmpfs none /dev/shm; {script}"
    )
