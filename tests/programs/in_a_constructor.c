/* A library whose constructor is a whole job. */
#include <mpi.h>
#include <stddef.h>

__attribute__((constructor)) static void run_a_job(void)
{
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
