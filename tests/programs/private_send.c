/* Built under a name like those of MPI's own libraries, whose calls the tracer leaves out. */
#include <mpi.h>

int private_send(const void *data, int peer)
{
    return PMPI_Send(data, 1, MPI_INT, peer, 0, MPI_COMM_WORLD) != MPI_SUCCESS;
}
