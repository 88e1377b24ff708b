/* Preloaded after sysprof, it makes one MPI_Iprobe in a long loop take 0.3 s. */
#include <mpi.h>
#include <unistd.h>

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    static long count;
    if (++count == 90001)
        usleep(300000);
    return PMPI_Iprobe(source, tag, comm, flag, status);
}
