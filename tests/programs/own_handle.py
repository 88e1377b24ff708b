"""Calls MPI through the library's own handle, as Julia does. Arguments: LIBRARY PREFIX."""

import ctypes
import sys

library, prefix = sys.argv[1:]
mpi = ctypes.CDLL(library)
found = (ctypes.c_char_p * 4)()
assert ctypes.CDLL("libc.so.6").dladdr(mpi[prefix + "Init"], found)
mpi = ctypes.CDLL(found[0].decode())
is_open_mpi = hasattr(mpi, "ompi_mpi_comm_world")
world = mpi.ompi_mpi_comm_world if is_open_mpi else 0x44000000
mpi[prefix + "Init"](None, None)
for _ in range(3):
    mpi[prefix + "Barrier"](world)
mpi[prefix + "Finalize"]()
