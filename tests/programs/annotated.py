"""The same as annotated.c."""

import time

import mpi4py
import sysprof_mpi as sysprof

mpi4py.rc.initialize = False
from mpi4py import MPI  # noqa: E402


@sysprof.region("step")
def step(number):
    MPI.COMM_WORLD.Barrier()
    sysprof.counter("residual", 0.5**number)


with sysprof.region("whole"):
    with sysprof.region('set "up"'):
        time.sleep(0.02)
    MPI.Init()
    for number in range(3):
        step(number)
    sysprof.mark("solved")
    sysprof.pause()
    sysprof.mark("unseen")
    MPI.COMM_WORLD.Barrier()
    sysprof.resume()
    sysprof.next_counter_set()
    MPI.Finalize()
    with sysprof.region("clean up"):
        time.sleep(0.02)
        sysprof.mark("files", 2.5)
print("done\n", end="")
