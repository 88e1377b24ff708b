import array

from mpi4py import MPI

world = MPI.COMM_WORLD
if world.rank == 0:
    for number in range(10):
        world.send({"number": number}, dest=1, tag=number)
    world.Send(array.array("d", [1.0] * 100), dest=1, tag=50)
else:
    assert [world.recv()["number"] for _ in range(10)] == list(range(10))
    world.Recv(array.array("d", [0.0] * 200), source=0, tag=50)
world.Barrier()
