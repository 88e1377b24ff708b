"""Runs jobs as root, and as a user without privileges."""

import os
import shutil
from pathlib import Path

from harness import PREFIX, Trace, run

NOBODY = 65534


class User:
    """`home` must be open to all. A checkout may not be, so the job gets copies."""

    def __init__(self, mpi, home, is_root):
        self.mpi, self.is_root = mpi, is_root
        self.prefix, self.become = PREFIX, []
        if not is_root and os.geteuid() == 0:
            self.prefix = shutil.copytree(PREFIX, home / "prefix")
            self.become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

    def command(self, name):
        return [*self.become, self.prefix / "bin" / name]

    def trace(self, ranks, source, *arguments, before=(), **options):
        program = Path(shutil.copy(self.mpi.build(source), ".")).resolve()
        job = [self.prefix / "bin/sysprof-run", "-o", "trace", program, *arguments]
        trace = Trace("trace")
        trace.run = run(*before, *self.become, *self.mpi.command(ranks, *job), **options)
        return trace
