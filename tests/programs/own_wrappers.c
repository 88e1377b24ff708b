/* PMPI wrappers, to be linked into a program. Some do not call the function that they wrap. */
#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    *provided = required;
    return PMPI_Init(argc, argv);
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm)
{
    sends++;
    return PMPI_Send(data, count, type, peer, tag, comm);
}

int MPI_Finalize(void)
{
    printf("the wrapper saw %d sends\n", sends);
    return PMPI_Finalize();
}
