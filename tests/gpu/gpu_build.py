"""Builds the CUDA example, and the stand-in for a GPU, with the toolkit that configure found."""

import re
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent


class Toolkit:
    def __init__(self, build):
        self.build = build
        made = dict(re.findall(r"^(CUPTI_\w+) = ?(.*)", (build / "Makefile").read_text(), re.M))
        self.flags = made["CUPTI_CFLAGS"].split()
        self.libraries = Path(made["CUPTI_LIBDIR"]) if made["CUPTI_LIBDIR"] else None
        roots = self.libraries.parents if self.libraries else []
        self.nvcc = next(filter(None, (shutil.which(root / "bin/nvcc") for root in roots)), None)

    def compile_phases(self, directory, mpicc):
        command = [mpicc, "-g", "-O1", *self.flags, "-c", HERE / "phases.c"]
        subprocess.run(command, cwd=directory, check=True)

    def build_phases(self, directory):
        """With PTX for the oldest GPU that can be sampled, which any later driver compiles."""
        self.compile_phases(directory, "mpicc.openmpi")
        link = subprocess.check_output(["mpicc.openmpi", "--showme:link"], text=True).split()
        command = [self.nvcc, "-arch=compute_75", HERE / "kernels.cu", "phases.o"]
        command += [word for word in link if word[:2] in ("-L", "-l")]
        subprocess.run([*command, "-o", "phases"], cwd=directory, check=True)
        return directory / "phases"

    def build_stand_in(self, directory):
        """Put `directory` on LD_LIBRARY_PATH. Returns the example, linked to the stand-in."""
        cupti = min(self.libraries.glob("libcupti.so.*"), key=lambda path: len(path.name))
        (directory / "versions").write_text(f"{cupti.name} {{ global: cupti*; }};")
        command = ["gcc", "-g", "-O1", "-D_GNU_SOURCE", "-shared", "-fPIC", *self.flags]
        command += [f"-I{self.build}/generated/cupti", f'-DREAL_CUPTI="{cupti}"']
        command += [*sorted(HERE.glob("stand_in/*.c")), "-Wl,--version-script=versions"]
        subprocess.run([*command, "-o", "libstand_in.so"], cwd=directory, check=True)
        for name in "libcuda.so.1", "libnvidia-ml.so.1", cupti.name:
            (directory / name).symlink_to("libstand_in.so")
        self.compile_phases(directory, "mpicc.mpich")
        command = ["mpicc.mpich", "phases.o", "-L.", "-lstand_in", "-o", "phases"]
        subprocess.run(command, cwd=directory, check=True)
        return directory / "phases"
