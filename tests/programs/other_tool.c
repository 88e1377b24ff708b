/* Another PMPI tool, which makes calls of its own too. */
#include <mpi.h>
#include <stdio.h>

int MPI_Send(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm)
{
    int size;
    PMPI_Type_size(type, &size);
    puts("the other tool saw a send");
    return PMPI_Send(data, count, type, peer, tag, comm);
}
